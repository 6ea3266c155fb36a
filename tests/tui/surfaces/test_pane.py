import asyncio
from contextlib import asynccontextmanager

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len
from textual.events import Key

from berry_tui.base.failure import Failure
from berry_tui.base.text import printable
from berry_tui.protocol.surfaces.publish import press, publish
from berry_tui.tui.surfaces.layout import draw
from berry_tui.tui.surfaces.live import LiveSurface
from berry_tui.tui.surfaces.pane import SurfacePane
from tests.support.surface_app import ACTIONS, Stage, click
from tests.support.surfaces import (
    AWKWARD,
    ESCAPES,
    WIDE,
    at,
    button,
    call,
    column,
    inputs,
    items,
    nest,
    nested,
    part,
    surface,
    todo_list,
    update,
)

OPTIONS = [{"label": name, "value": name.lower()} for name in ("Red", "Green", "Blue")]


async def show(pilot, published, session="first"):
    pane = pilot.app.widget
    pane.show({published.surface: published}, session)
    await pilot.pause()
    async with asyncio.timeout(30):
        while not ((live := pane.surfaces.get(published.surface)) and live.published is published):
            await pilot.pause()
    return published


@asynccontextmanager
async def showing(published, size=(50, 20)):
    async with Stage(SurfacePane()).run_test(size=size) as pilot:
        await show(pilot, published)
        yield pilot


def sent(pilot, published):
    """The context of each press, as the host resolves it."""
    return [
        press(published, version=one.version, component=one.component, data=one.data, scope=one.scope).context
        for one in pilot.app.messages
    ]


def every_input():
    return surface(
        part("name", "TextField", label="Name", value=at("/form/name")),
        part("price", "TextField", label="Price", variant="number", value=at("/form/price")),
        part("agree", "CheckBox", label="Agree", value=at("/form/agree")),
        part("colour", "ChoicePicker", options=OPTIONS, variant="multipleSelection", value=at("/form/colours")),
        part("size", "Slider", label="Size", max=10, value=at("/form/size")),
        part("day", "DateTimeInput", label="Day", enableDate=True, value=at("/form/day")),
        *button("go", "Send", context={"form": at("/form")}),
    )


async def test_every_input_works_by_keyboard():
    async with showing(published := every_input()) as pilot:
        await pilot.press("tab", *"ac", "left", "b", "enter", *"1.50", "tab", "space", "tab", "space", "down", "down")
        await pilot.press("enter", "tab", "right", "right", "tab", *"2027-01-02", "tab", "enter", "tab", "x")
        form = {"name": "abc", "price": 1.5, "agree": True, "colours": ["red", "blue"], "size": 2, "day": "2027-01-02"}
        assert sent(pilot, published) == [{"form": form}]
        assert "1.50" in pilot.app.text
        assert pilot.app.query_one("Input").value == "x"


async def test_inputs_work_by_mouse_and_a_double_click_is_one_press():
    async with showing(published := every_input()) as pilot:
        await click(pilot, "Name", along=12)
        await pilot.press(*"held")
        await click(pilot, "held", along=2)
        await pilot.press("r", "a")
        for words in ("Agree", "Green"):
            await click(pilot, words)
        await click(pilot, "─  0")
        await click(pilot, "Send", times=2)
        assert sent(pilot, published) == [{"form": {"name": "herald", "agree": True, "colours": ["green"], "size": 10}}]


async def test_it_never_takes_the_focus():
    async with showing(surface(part("t", "Text", text="Wait"))) as pilot:
        await pilot.press("y")
        await show(pilot, surface(*button("go", "Wipe"), name="new"))
        await pilot.press("e", "s", "enter")
        assert (pilot.app.query_one("Input").value, pilot.app.messages) == ("yes", [])


async def test_updates_keep_focus_scroll_and_half_typed_text():
    parts = [part("log", "Text", text="line\n" * 40), part("n", "Text", text=at("/n"))]
    parts.append(part("name", "TextField", label="Name", value=at("/name")))
    async with showing(published := surface(*parts)) as pilot:
        await pilot.press("tab", "tab", *"bery", "left")
        scrolled = pilot.app.widget.scroll_y
        published = await show(pilot, update(published, data={"name": "other"}))
        await show(pilot, update(published, components=column(*parts, part("more", "Divider"))))
        assert pilot.app.widget.scroll_y == scrolled > 0
        await pilot.press("r")
        assert "berry" in pilot.app.text


async def test_text_and_focus_follow_their_item():
    async with showing(published := todo_list("tea", "milk"), (60, 20)) as pilot:
        await pilot.press("tab", "tab", "tab", "o")
        published = await show(pilot, update(published, data=items("eggs", "tea", "milk")))
        await pilot.press("a", "t", "tab", "enter")
        assert sent(pilot, published) == [{"name": "milk", "note": "oat"}]


@pytest.mark.parametrize(
    ("steps", "left"),
    [
        ("taken", "tea"),
        ("taken update", ""),
        ("update taken", ""),
        ("update update", "tea"),
        ("type update taken", "teas"),
    ],
)
async def test_sent_text_gives_way_once_the_press_is_taken_and_an_update_has_come(steps, left):
    go = button("go", "Add", context={"text": at("/draft")})
    async with showing(published := surface(part("draft", "TextField", label="New", value=at("/draft")), *go)) as pilot:
        pilot.app.takes_presses = False
        await pilot.press("tab", *"tea", "enter", "enter")
        for step in steps.split():
            if step == "taken":
                pilot.app.messages[0].on_taken()
            elif step == "type":
                await pilot.press("shift+tab", "s")
            else:
                published = await show(pilot, update(published, data={"draft": "", "at": published.version}))
        assert pilot.app.lines[1].split() == ["New", *left.split()]


@pytest.mark.parametrize(
    ("context", "kept"),
    [({"limit": 4200}, True), ({"count": at("/n")}, False), ({"say": call("formatString", value="${/n} cups")}, False)],
)
async def test_only_text_that_a_press_carried_gives_way(context, kept):
    field = part("n", "TextField", label="Cups", variant="number", value=at("/n"))
    async with showing(published := surface(field, *button("go", "Go", context=context))) as pilot:
        await pilot.press("tab", *"42", "enter", "enter")
        await show(pilot, update(published, data={"other": 1}))
        assert ("42" in pilot.app.text) is kept


async def test_a_field_that_a_press_has_emptied_is_not_at_fault():
    checks = [{"condition": call("required", value=at("/draft"))}]
    field = part("draft", "TextField", label="New", value=at("/draft"), checks=checks)
    async with showing(published := surface(field, *button("go", "Add", context={"text": at("/draft")}))) as pilot:
        await pilot.press("tab", "x", "enter", "enter")
        await show(pilot, update(published, data={"added": 1}))
        assert pilot.app.lines[1].strip() == "New"
        assert "Required" not in pilot.app.text


async def test_a_choice_that_is_not_bound_holds_until_its_value_is_changed():
    async with showing(published := surface(part("s", "Slider", max=10, value=2))) as pilot:
        await pilot.press("tab", "right")
        published = await show(pilot, update(published, data={"other": 1}))
        assert pilot.app.lines[1].endswith(" 3")
        await show(pilot, update(published, components=column(part("s", "Slider", max=10, value=7))))
        assert pilot.app.lines[1].endswith(" 7")


async def test_typed_text_stays_with_its_session():
    async with showing(published := every_input()) as pilot:
        await pilot.press("tab", *"xy")
        await show(pilot, every_input(), "second")
        assert "xy" not in pilot.app.text
        await show(pilot, published, "first")
        assert "xy" in pilot.app.text


def test_items_that_come_and_go_are_not_kept():
    live = LiveSurface(todo_list("first"))
    for number in range(200):
        live.update(update(live.published, data=items(str(number))))
        draw(live, live.tree.root, 60).line(0)
    assert len(live._drawn) + len(live._editors) < 30


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("one **two**, three", ["one", "two,", "three"]),
        ("a 漢字漢字", ["a 漢字", "漢字"]),
        ("*a*\n\n- b c d e", ["a", "", "• b c d", "  e"]),
    ],
)
def test_text_wraps_by_whole_words_across_styles(text, lines):
    live = LiveSurface(surface(part("t", "Text", text=text)))
    drawing = draw(live, live.tree.root, 7)
    assert ["".join(span.text for span in drawing.line(y)) for y in range(drawing.height)] == lines


@pytest.mark.parametrize(("text", "height"), [("# Title", 2), ("# Title\nWords", 5)])
def test_only_a_bare_heading_is_set_close_to_what_follows(text, height):
    live = LiveSurface(surface(part("t", "Text", text=text), part("d", "Diff", diff="+a")))
    assert draw(live, live.tree.root, 40).height == height


async def test_enter_does_nothing_on_a_button_that_has_just_changed_its_job():
    async with showing(published := surface(*button("go", "Keep"))) as pilot:
        await pilot.press("tab")
        await show(pilot, update(published, components=column(*button("go", "Delete", "other"))))
        await pilot.press("enter")
        assert pilot.app.messages == []
        await pilot.press("tab", "enter")
        assert [message.version for message in pilot.app.messages] == [2]


async def test_failing_checks_stop_a_press_and_lead_to_the_field():
    checks = [{"condition": call("required", value=at("/to")), "message": "Say who [/"}]
    published = surface(
        *button("go", "Send", checks=checks), part("to", "TextField", label="To", value=at("/to"), checks=checks)
    )
    async with showing(published) as pilot:
        assert "Say who" not in pilot.app.text
        await pilot.press("tab", "enter")
        assert "✗ Say who [/" in pilot.app.text
        await pilot.press("a", "shift+tab", "enter")
        assert [message.data for message in pilot.app.messages] == [{"to": "a"}]


async def test_tabs_and_modals_open_in_place():
    published = surface(
        part("tabs", "Tabs", tabs=[{"title": "One", "child": "first"}, {"title": "Two", "child": "modal"}]),
        part("first", "Text", text="First page"),
        part("modal", "Modal", trigger="more", content="inside"),
        part("more", "Text", text="More"),
        part("inside", "Text", text=at("/inside")),
    )
    async with showing(published) as pilot:
        await pilot.press("tab", "right", "tab", "enter")
        await show(pilot, update(published, data={"inside": "Hidden depths"}))
        assert "Hidden depths" in pilot.app.text
        await click(pilot, "One")
        assert "First page" in pilot.app.text
        assert "Hidden" not in pilot.app.text


async def test_only_web_addresses_are_links_and_they_show_their_host():
    text = "**Bold** [bank.example](https://bank.example@other.example/x) [run](ssh://host)"
    published = surface(part("t", "Text", text=text), part("i", "Image", url="file:///a", description="Local"))
    async with showing(published) as pilot:
        assert "Bold bank.example (other.example) run" in pilot.app.text
        for words in ("run", "Local", "bank"):
            await click(pilot, words)
        assert pilot.app.urls == ["https://bank.example@other.example/x"]


async def test_a_thumbnail_shows_where_it_leads_before_it_can_be_opened():
    row = nest("Row", nest("Image", url="https://pictures.example/a"), "A caption that needs the room")
    async with showing(nested(row), (40, 20)) as pilot:
        assert pilot.app.lines[1] == " ▣ A caption that needs the room"
        await click(pilot, "▣", times=2)
        assert ("(pictures.example)" in pilot.app.text, pilot.app.urls) == (True, [])
        await pilot.press("enter")
        assert pilot.app.urls == ["https://pictures.example/a"]


async def test_a_check_box_without_a_label_can_be_focused_and_ticked():
    async with showing(nested(nest("CheckBox", label="", value=at("/done")))) as pilot:
        await pilot.press("tab", "space")
        assert pilot.app.lines[1] == " [✓]"
        assert any(span.style.reverse for span in pilot.app.widget.render_line(1) if "✓" in span.text)


@pytest.mark.parametrize(("text", "shown"), [(AWKWARD, AWKWARD), (ESCAPES, "abc"), ("Release [/b] notes",) * 2])
async def test_outside_text_is_only_text(text, shown):
    published = surface(
        part("t", "Text", text=text),
        part("m", "Text", text=f"*So* {text}"),
        part("c", "CheckBox", label=text, value=False),
        part("f", "TextField", label="F", value=text),
        part("table", "Table", columns=[text], rows=[[text]]),
        part("d", "Diff", diff=text),
        *button("go", text),
    )
    async with showing(published, (70, 20)) as pilot:
        assert pilot.app.text.count(shown) == 8
        assert printable(pilot.app.text) == pilot.app.text


async def test_wide_characters_keep_borders_straight_at_any_width():
    async with showing(surface(part("card", "Card", child="t"), part("t", "Text", text=WIDE)), (40, 20)) as pilot:
        assert len({cell_len(line) for line in pilot.app.lines if line}) == 1
        assert pilot.app.text.count("漢") == 30
        assert "👩\u200d🔬" in pilot.app.text
        await pilot.resize_terminal(8, 30)
        await pilot.pause()
        assert pilot.app.text.count("漢") == 30


async def test_figures():
    published = surface(
        part("p", "Progress", label="Done", value=3, max=6),
        part("s", "Chart", variant="sparkline", label="Load", values=[0, 7, 3]),
        part("b", "Chart", variant="bar", values=[2, -1], labels=["up", "down"]),
        part("l", "Chart", values=[1, 2]),
        part("t", "Table", columns=["name", {"key": "n", "label": "Size"}], rows=[{"name": "a", "n": 10}]),
    )
    async with showing(published, (30, 20)) as pilot:
        lines = [line[1:] for line in pilot.app.lines if line]
    assert lines[1:5] == [
        "Done  ████████░░░░░░░░░  3/6",
        "Load  ▁█▄ 3",
        "up          ■■■■■■■■■■■■■ 2",
        "down  ■■■■■■ -1",
    ]
    assert (lines[5][:3], lines[5][-1], lines[9][:4]) == ("2 ┤", "⠉", "1 ┤⣀")
    assert lines[10:] == ["name                    Size", "─" * 28, "a                         10"]


async def test_a_huge_surface_can_be_scrolled_and_used():
    table = part("t", "Table", columns=["n"], rows=at("/rows"))
    options = [{"label": f"Choice {n}", "value": str(n)} for n in range(500)]
    picker = part("p", "ChoicePicker", options=options, filterable=True, value=at("/p"))
    published = surface(
        table, picker, *button("go", "x" * 10_000, context={"p": at("/p")}), data={"rows": list(range(20_000))}
    )
    async with showing(published) as pilot:
        await pilot.press("tab", "down", "down")
        assert pilot.app.widget.scroll_y == 2
        await pilot.press("tab", *"e 499", "enter", "enter", "tab", "enter")
        assert "19999" in pilot.app.text
        assert sent(pilot, published) == [{"p": ["499"]}]


async def test_an_update_repaints_only_its_line(monkeypatch):
    published = surface(part("t", "Text", text="one\ntwo"), part("n", "Progress", value=at("/n")), *button("go", "Go"))
    async with showing(published) as pilot:
        await pilot.pause()
        painted, render_line = set(), pilot.app.widget.render_line
        monkeypatch.setattr(pilot.app.widget, "render_line", lambda y: painted.add(y) or render_line(y))
        await show(pilot, update(published, data={"n": 50}))
        assert "50%" in pilot.app.text
        assert painted == {3}


@settings(max_examples=200)
@given(inputs(), st.integers(1, 90))
def test_any_surface_that_is_accepted_draws(input, width):
    try:
        live = LiveSurface(publish(None, input, tools=[]))
    except Failure:
        return
    drawing = draw(live, live.tree.root, width)
    for y in range(drawing.height):
        text = "".join(span.text for span in drawing.line(y))
        assert printable(text) == text
        assert not set(text) & {"\n", "\t"}
        assert cell_len(text) <= width or width == 1
    assert all(0 <= y < drawing.height for y, _ in drawing.stops())


KEYS = ["tab", "tab", "shift+tab", "enter", "space", "up", "down", "left", "right", "1", "backspace", "ctrl+w"]


@settings(max_examples=5)
@given(st.lists(inputs(), min_size=3, max_size=3), st.lists(st.sampled_from(KEYS), min_size=20, max_size=20))
def test_any_keys_on_any_updates_send_only_presses_that_hold(updates, keys):
    async def use():
        async with showing(published := surface(name="any")) as pilot:
            for input in updates:
                try:
                    published = await show(pilot, publish(published, input, tools=[]))
                except Failure:
                    continue
                pilot.app.widget.focus()
                for key in keys:
                    pilot.app.widget.take_key(Key(key, {"1": "1", "space": " "}.get(key)), ACTIONS.get(key, ""))
                await pilot.pause()
                assert len(sent(pilot, published)) <= len(keys)
                pilot.app.messages.clear()

    asyncio.run(use())
