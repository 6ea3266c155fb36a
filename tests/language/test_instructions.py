import pytest

from berry_tui.base.failure import Failure
from berry_tui.language.instructions import render
from berry_tui.language.routine import Selection


def tool_names(routine):
    return [tool.name for tool in routine.tools]


def test_an_inclusion_stands_alone_on_its_line(folder):
    folder.content("tone", "Be kind.\n{{style.brief}}")
    folder.content("style.brief", "Be brief.")
    folder.generator("desk", body="Start.\n  {{ tone }} \xa0\nNot {{tone}} here.")
    desk = folder.routine("desk")
    assert desk.body == ("Start.\nBe kind.\nBe brief.\nNot {{tone}} here.",)
    assert (desk.tools, desk.references) == ((), {})


def test_a_reference_is_an_exact_address_and_brings_load(folder):
    folder.content("rates", "Old.")
    folder.generator("desk", body="See [[rates]].")
    desk = folder.routine("desk")
    [(address, id)] = desk.references.items()
    assert address.startswith("berry://rates@")
    assert (desk.body, tool_names(desk), desk.model.tools) == ((f"See {address}.",), ["load"], True)
    assert folder.build("desk").routines[id].body == ("Old.",)
    folder.content("rates", "New.")
    assert address not in folder.routine("desk").references


def test_references_reach_through_content_only(folder):
    folder.generator("desk", "tools: [helper]", "{{intro}}\n[[helper]]")
    folder.generator("helper", body="[[private]]")
    folder.content("private")
    folder.content("intro", "[[index]]")
    folder.content("index", "[[page]]")
    folder.content("page")
    assert sorted(folder.routine("desk").references.values()) == ["helper", "index", "page"]


def test_ref_gives_the_same_address_as_data(folder):
    folder.content("rates")
    folder.generator("desk", "next: {to: load, input: {from: !ref rates, also: {$literal: [!ref rates]}}}", "[[rates]]")
    folder.classifier("pick", "output: {properties: {from: {const: {$ref: !ref rates}}}}\nnext: load")
    desk, pick = folder.routine("desk"), folder.routine("pick")
    [address] = desk.body
    assert pick.output == {"properties": {"from": {"const": {"$ref": address}}}}
    assert (pick.references, pick.next.to, pick.tools) == ({address: "rates"}, "load", ())
    assert desk.next.input == {"from": {"$literal": address}, "also": {"$literal": [address]}}


def test_ref_where_a_name_belongs_is_that_name(folder):
    folder.generator("desk", "tools: [!ref desk]\nnext: !ref desk")
    desk = folder.routine("desk")
    assert (tool_names(desk), desk.next.to, desk.references) == (["desk"], "desk", {})


@pytest.mark.parametrize(
    ("tools", "offered"),
    [
        ("[helper, runtime.notify]", ["helper", "runtime.notify"]),
        ("[files.read]", ["files.read", "load"]),
        ("[mcp.notes.*]", ["mcp.notes.*", "load"]),
        ("[weather]", ["weather", "load"]),
        ("[load, web.fetch]", ["load", "web.fetch"]),
        ("[{helper: {deferred: true}}]", ["helper", "load"]),
    ],
)
def test_what_brings_load(folder, tools, offered):
    folder.host_tools.add("weather")
    folder.code("helper", "tools: [files.read]")
    folder.generator("desk", f"tools: {tools}")
    assert tool_names(folder.routine("desk")) == offered
    assert tool_names(folder.routine("helper")) == ["files.read"]


def test_deferred_tools_have_addresses(folder):
    folder.generator("desk", "tools: [{desk: {deferred: true}}, {web.fetch: {deferred: true}}]")
    desk = folder.routine("desk")
    assert desk.references == {desk.tools[0].address: "desk"}
    assert desk.tools[1].address.startswith("berry://web.fetch@")


@pytest.mark.parametrize(
    "body",
    [
        "`[[gone]]` and ``a ` [[gone]]``",
        "`across\n{{gone}}\nlines`",
        "```\n{{gone}}\n\n[[gone]]\n```",
        "````md\n```\n[[gone]]\n```\n[[gone]]\n````",
        "- item\n  ~~~\n  {{gone}}\n  ~~~",
        "> ```\n>\n> [[gone]]\n> ```",
        "```\nnever closed\n\n[[gone]]",
        "[[1.5]], [[ -f x ]] and {{two words}}",
    ],
)
def test_text_that_stays_literal(folder, body):
    folder.generator("desk", body=body)
    assert folder.routine("desk").body == (body,)


@pytest.mark.parametrize(
    "body", ["```\nx\n```\n[[gone]]", "a ` b\n\n[[gone]] `", "- a `\n- [[gone]] `", "```x``` [[gone]]", "\\`[[gone]]`"]
)
def test_text_that_only_looks_like_code(folder, body):
    folder.generator("desk", body=body)
    assert "no routine named 'gone'" in folder.errors()[0]


def test_nothing_applies_to_javascript(folder):
    body = "export default () => [[a]]\n{{b}}\n// {{$.input}} \\{{"
    folder.code("count", body=body)
    assert folder.routine("count").body == (body,)


def test_selections_are_filled_once_and_everywhere(folder):
    folder.content("plan", "{{$.session.state.plan.value}} \\{{$.input}}")
    folder.generator(
        "desk",
        "tools: [runtime.state.read, runtime.session.state.read, runtime.context.read]",
        "`{{$.input.a}}` {{ $.parent.input }} {{$.state['a b'].version}} {\"x\": {{$.context.input}}}\n{{plan}}",
    )
    desk = folder.routine("desk")
    assert [part for part in desk.body if isinstance(part, Selection)][2:] == [
        Selection("$.state['a b'].version", "state", "a b"),
        Selection("$.context.input", "context"),
        Selection("$.session.state.plan.value", "session_state", "plan"),
    ]
    root = {
        "input": {"a": "{{$.parent.input}}"},
        "parent": {"input": ["é", None]},
        "state": {"a b": {"value": 0, "version": 3}},
        "session": {"state": {"plan": {"value": "Go", "version": 1}}},
        "context": {"input": True},
    }
    assert render(desk, root) == '`{{$.parent.input}}` ["é",null] 3 {"x": true}\nGo {{$.input}}'
    with pytest.raises(Failure, match=r"\$\.input\.a"):
        render(desk, root | {"input": {}})


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("a\n{{$.state.k.value}}", "desk.md:8: $.state.k.value needs runtime.state.read"),
        ("{{$.context.input}}", "desk.md:7: $.context.input needs runtime.context.read"),
        ("a\n\n{{plan}}", "desk.md:9: $.session.state.plan.value needs runtime.session.state.read"),
        ("{{$.output}}", "desk.md:7: instructions cannot select $.output"),
        ("{{$.state.k.text}}", "desk.md:7: instructions cannot select"),
        ("{{$.input[*]}}", "desk.md:7: $.input[*] can select several values"),
        ("{{other}}", "desk.md:7: only content can be included"),
        ("[[desk]]", "desk.md:7: inclusions and references form a cycle, desk → desk"),
    ],
)
def test_faulty_forms(folder, body, error):
    folder.content("plan", "{{$.session.state.plan.value}}")
    folder.generator("other")
    folder.generator("desk", body=body)
    [line] = folder.errors()
    assert line.startswith(error)


def test_calls_may_form_a_cycle_but_text_may_not(folder):
    folder.generator("ping", "tools: [pong]\nnext: pong")
    folder.generator("pong", "tools: [ping, pong]\nnext: ping")
    assert set(folder.build("ping").routines) == {"ping", "pong"}
    folder.content("east", "{{west}}")
    folder.content("west", "[[east]]")
    assert "east → west → east" in folder.errors()[0]


def test_inclusions_cannot_multiply_without_bound(folder):
    for level in range(40):
        folder.content(f"part{level}", f"{{{{part{level + 1}}}}}\n" * 10)
    folder.content("part40")
    assert "inclusions make this longer than" in folder.errors()[0]


def test_a_long_chain_of_inclusions(folder):
    for level in range(1100):
        folder.content(f"part{level}", f"{{{{part{level + 1}}}}}")
    folder.content("part1100", "End.")
    assert folder.build().routines["part0"].body == ("End.",)
