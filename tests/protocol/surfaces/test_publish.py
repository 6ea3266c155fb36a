import itertools
import json
import re
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from berry_tui.base.failure import Failure
from berry_tui.base.text import printable
from berry_tui.protocol.surfaces.catalog import CATALOG_ID
from berry_tui.protocol.surfaces.publish import PUBLISH_DESCRIPTION, press, publish
from berry_tui.protocol.surfaces.text import buttons, enter, fields, surface_lines
from berry_tui.protocol.surfaces.tree import expand
from tests.support.surfaces import (
    at,
    button,
    call,
    column,
    inputs,
    items,
    json_values,
    part,
    surface,
    todo_list,
    update,
)


def refusal(components, **input):
    with pytest.raises(Failure) as raised:
        publish(None, {"surface": "s", "components": components, **input}, tools=["ship"])
    assert raised.value.code == "invalid_surface"
    return raised.value.message


def pressing(published, component="go", *, version=None, data=None, scope=""):
    return press(published, version=version or published.version, component=component, data=data, scope=scope)


def stale(published, component="go", **arguments):
    with pytest.raises(Failure) as raised:
        pressing(published, component, **arguments)
    assert raised.value.code == "stale_action"
    return raised.value.message


def test_data_alone_merges_by_top_level_key():
    first = surface(part("t", "Text", text=at("/a/x")), data={"a": {"x": 1, "y": 2}, "b": 2, "c": 3})
    second = update(first, data={"a": {"x": True}, "c": None})
    assert (second.version, second.bound, second.data) == (2, 1, {"a": {"x": True}, "b": 2})
    assert (surface_lines(first), surface_lines(second)) == (["1"], ["true"])


def test_a_routine_without_the_bound_tool_may_update_data_but_not_the_buttons():
    first = surface(*button("go", "Ship", "other"))
    assert publish(first, {"surface": "board", "data": {"n": 1}}, tools=[]).data == {"n": 1}
    with pytest.raises(Failure, match='calls "ship"'):
        publish(first, {"surface": "board", "components": column(*button("go", "Cancel", "other"))}, tools=[])


def test_a_removed_surface_takes_no_press_even_when_it_comes_back():
    first = surface(*button("go", "Go"))
    removed = update(first, remove=True)
    assert "removed" in stale(removed)
    with pytest.raises(Failure, match="Give `components`"):
        update(removed, data={})
    stale(update(removed, components=first.components, actions=first.actions), version=1)


def test_every_problem_is_named_with_its_fix():
    message = refusal(
        [
            part("root", "Column", children=["a", "b", "go", "lost"]),
            part("a", "Txt", text="x"),
            part("b", "Text", text={"path": "/name"}, varient="caption"),
            *button("go", "Go", "wipe_disk"),
        ],
        actions={"x": {"call": "shell.run"}, "y": {"send": 1}},
    )
    for words in ('mean "Text"', '{"@path": "/name"}', 'mean "variant"', '"lost"', "wipe_disk", "shell.run", '"y"'):
        assert words in message


def test_a_property_with_an_at_sign_works_as_the_one_without():
    checks = [{"condition": call("required", value=at("/to")), "message": "Say who."}]
    common = {"@catalogId": CATALOG_ID, "@metadata": {"extensions": {"a": 1}}, "@accessibility": {"label": "To"}}
    field = part("to", "TextField", label="", value=at("/to"), **common, **{"@checks": checks})
    published = surface(field, *button("go", "Send", **{"@checks": checks}))
    assert surface_lines(published) == ["To: ____ (to) ! Say who.", "[ Send ] /press go ! Say who."]
    assert "Say who." in stale(published)
    again = update(published, components=column(field, *button("go", "Send", checks=checks)))
    assert pressing(again, version=1, data={"to": "Ann"}).name == "go"
    assert 'has both "@checks" and "checks"' in refusal(column(field | {"checks": []}))
    assert 'no property "@checks"' in refusal([part("root", "Text", text="a", **{"@checks": checks})])
    assert "root.@checks[0] needs" in refusal([field | {"id": "root", "@checks": [{}]}])


def test_components_that_nothing_refers_to_are_dropped():
    left = [*button("old", "Old", "unbound"), part("box", "Card", child="gone"), part("loop", "Card", child="loop")]
    first = surface(*button("go", "Go"))
    second = update(first, components=[part("root", "Text", text="Done"), *first.components[1:], *left])
    assert (surface_lines(second), buttons(second)) == (["Done"], [])
    assert "changed before the press" in stale(second, version=1)
    assert "no button" in stale(second)
    assert surface_lines(update(second, actions={})) == ["Done"]


def test_what_else_the_schema_allows_is_accepted():
    smile = {"condition": call("regex", value=at("/face"), pattern=r"^[\u{1F600}-\u{1F64F}]\\u{2}$")}
    published = surface(*button("1st-go", "Go", context={"@type": "Order"}, checks=[smile]), data={"face": "😀\\uu"})
    assert surface_lines(published) == ["[ Go ] /press 1st-go"]
    assert pressing(published, "1st-go").context == {"@type": "Order"}


@pytest.mark.parametrize(("severity", "stops"), [("error", True), (None, True), ("warning", False), ("info", False)])
def test_only_an_error_stops_a_press(severity, stops):
    result = {"valid": False, "message": "Nearly full.", "severity": severity}
    published = surface(*button("go", "Go", checks=[{"condition": at("/room")}]), data={"room": result})
    assert surface_lines(published) == [f"[ Go ] /press go {'! ' * stops}Nearly full."]
    assert "Nearly full." in stale(published) if stops else pressing(published).name == "go"


@pytest.mark.parametrize(("value", "mark"), [(call("email", value="a"), " "), (at("/no"), " "), (at("/yes"), "x")])
def test_a_check_box_reads_a_verdict_or_a_word_as_a_boolean(value, mark):
    published = surface(part("box", "CheckBox", label="Ok", value=value), data={"no": "False", "yes": "true"})
    assert surface_lines(published)[0].startswith(f"[{mark}] Ok")


def nested(depth):
    return [nested(depth - 1)] if depth else []


def chain(length, copies):
    names = ["root", *(f"c{n}" for n in range(length))]
    links = [part(name, "Column", children=[child] * copies) for name, child in itertools.pairwise(names)]
    return [*links, part(names[-1], "Text", text="x")]


def repeated(text):
    return [part("root", "List", children={"path": "/a", "componentId": "t"}), part("t", "Text", text=text)]


@pytest.mark.parametrize(
    ("components", "data", "words"),
    [
        (chain(1500, 1), {}, "nested over 32"),
        (chain(2001, 1), {}, "2,000 components"),
        (chain(30, 2), {}, "5,000 components"),
        (repeated("x"), {"a": [0] * 5000}, "5,000 components"),
        (repeated(at("/b")), {"a": [0] * 11, "b": "x" * 40_000}, "400,000 in Text"),
        (repeated(at("/b")), {"a": [0], "b": "x" * 60_000}, "50,000 characters"),
        (repeated("x"), {"b": "x" * 1_100_000}, "1,000,000 bytes"),
        (repeated("x"), {"b": nested(200)}, "nested over 32"),
        (repeated("x"), {"b": "\ud800"}, "valid JSON"),
        (repeated(call("formatString", value=at("/b"))), {"a": [0], "b": "${formatString(value: /b)}"}, "itself"),
        (repeated(call("regex", value="", pattern="((a{999}){999}){999}")), {}, "too large"),
        (repeated(call("regex", value="", pattern="(")), {}, "not a regular expression"),
        (column(*button("go", "Go", context={"tag": {"path": "/tag"}})), {}, '{"@path": "/tag"}'),
    ],
)
def test_limits(components, data, words):
    assert words in refusal(components, data=data)


def test_data_alone_cannot_pass_a_limit():
    with pytest.raises(Failure, match="5,000 components"):
        update(todo_list("a"), data=items(*map(str, range(1200))))


def test_a_pattern_that_never_ends_fails_its_check():
    check = {"condition": call("regex", value="a" * 60 + "!", pattern="^(a|aa)+$")}
    assert "expected form" in stale(surface(*button("go", "Go", checks=[check])))


def test_a_press_gives_the_binding_and_the_resolved_context():
    pressed = pressing(
        surface(*button("go", "Ship", "other", {"path": "a.txt", "to": [at("/tag")]}), data={"tag": "v7"})
    )
    assert (pressed.action, pressed.name, pressed.label) == ({"call": "ship"}, "other", "Ship")
    assert pressed.context == {"path": "a.txt", "to": ["v7"]}


def test_only_a_button_with_an_event_can_be_pressed():
    published = todo_list("a")
    for component, scope in [("name", "/items/0"), ("nothing", ""), ("drop", ""), ("drop", "/items/1")]:
        assert "no button" in stale(published, component, scope=scope)


@pytest.mark.parametrize(
    "change",
    [
        {"actions": {"go": {"call": "ship"}}},
        {"components": column(*button("go", "Start", "other"))},
        {"components": column(*button("go", "Start", context={"force": True}))},
        {"components": column(*button("go", "Stop"))},
    ],
)
def test_a_press_is_refused_when_its_button_has_another_job(change):
    second = update(surface(*button("go", "Start")), **change)
    assert "changed before the press" in stale(second, version=1)
    assert pressing(second).name in ("go", "other")


def test_a_press_is_refused_when_words_deep_inside_its_button_change():
    def parts(words):
        go = part("go", "Button", child="face", action={"event": {"name": "go"}})
        return go, part("face", "Row", children=["words"]), part("words", "Text", text=words)

    stale(update(surface(*parts("Start")), components=column(*parts("Stop"))), version=1)


def test_a_press_outlives_changes_that_leave_its_button_alone():
    go = button("go", "Go", context={"tag": at("/tag")})
    first = surface(*go, data={"tag": "v7"})
    later = update(first, components=column(part("t", "Text", text="New"), *go), data={"n": 1}, actions=first.actions)
    assert pressing(later, version=1, data=first.data).context == {"tag": "v7"}
    for data in (first.data, None):
        stale(update(later, data={"tag": "v8"}), version=1, data=data)


def test_a_press_never_lands_on_another_item():
    first = todo_list("a", "b")
    for data in (first.data, None):
        stale(update(first, data=items("b")), "drop", version=1, data=data, scope="/items/0")
    longer = update(first, data=items("a", "b", "c"))
    assert pressing(longer, "drop", version=1, data=first.data, scope="/items/1").context["name"] == "b"


def test_entered_data_reaches_only_what_inputs_are_bound_to():
    published = surface(
        part("name", "TextField", label="Name", value=at("/form/name")),
        part("size", "ChoicePicker", options=[{"label": "Small", "value": "s"}], value=at("/size")),
        part("count", "Slider", max=5, value=at("/count")),
        *button("go", "Go", context={"form": at("/form")}),
        data={"form": {"price": 9}},
    )
    assert pressing(published, data={"form": {"name": "x", "price": 0}}).context == {"form": {"name": "x", "price": 9}}
    for data in ({"form": {"name": {"a": 1}}}, {"size": ["xl"]}, {"count": 6}):
        stale(published, data=data)


def test_checks_see_what_was_entered():
    checks = [{"condition": call("email", value=at("/to")), "message": "Give an address."}]
    published = surface(part("to", "TextField", label="To", value=at("/to")), *button("go", "Send", checks=checks))
    assert "Give an address." in stale(published)
    assert pressing(published, data=enter(published, None, "to", "a@b.example")).name == "go"


def test_the_examples_for_models_and_authors_are_valid():
    manual = (Path(__file__).parents[3] / "docs" / "surfaces.md").read_text()
    examples = [json.loads(PUBLISH_DESCRIPTION.partition("Example: ")[2])]
    examples += map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL))
    shown = {}
    for example in examples:
        shown[example["surface"]] = publish(shown.get(example["surface"]), example, tools=["ship"])
    assert list(shown) == ["job", "release", "todo"]
    assert "\n".join(surface_lines(shown["release"])) in manual


@settings(max_examples=200)
@given(inputs() | json_values, json_values)
def test_any_input_is_refused_or_can_be_read_and_pressed(input, entered):
    try:
        published = publish(None, input, tools=[])
    except Failure as failure:
        assert failure.code == "invalid_surface"
        assert printable(failure.message) == failure.message
        return
    assert all(printable(line) == line and "\n" not in line for line in surface_lines(published))
    for control in buttons(published) + fields(published):
        try:
            data = enter(published, None, control.id, str(entered)) if control in fields(published) else entered
            assert pressing(published, control.component, data=data, scope=control.scope).name == "go"
        except Failure as failure:
            assert failure.code in ("stale_action", "invalid_input")


def test_true_in_place_of_one_is_a_change():
    first, second = (column(part("t", "Table", columns=["a"], rows=[[value]])) for value in (1, True))
    assert shown(expand(second, {}, expand(first, {})).root) == shown(expand(second, {}).root)


def shown(node):
    return node.key, node.scope, json.dumps(node.properties), node.pointer, node.faults, list(map(shown, node.children))


@settings(max_examples=200)
@given(inputs(), st.lists(st.tuples(st.sampled_from("ab"), st.lists(json_values, max_size=3)), max_size=3))
def test_an_update_in_place_shows_the_same_as_a_fresh_start(input, changes):
    try:
        published = publish(None, input, tools=[])
    except Failure:
        return
    tree = expand(published.components, published.data)
    for key, value in changes:
        published = update(published, data={key: value})
        tree = expand(published.components, published.data, tree)
        assert shown(tree.root) == shown(expand(published.components, published.data).root)
