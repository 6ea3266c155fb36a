import pytest
from rich.cells import cell_len
from rich.text import Text

from berry_tui.base.problem import Problem
from berry_tui.protocol import events
from berry_tui.protocol.frames import Page
from berry_tui.protocol.work import Stream
from berry_tui.tui.transcript import items
from tests.tui.transcript.rig import (
    asked,
    cell_of,
    ended,
    lines,
    replied,
    said,
    screen,
    showing,
    started,
    strips,
    style_of,
    until,
)

BROKEN = Problem("broken", "It broke.")


def everywhere(text):
    return [
        said(text),
        replied(text, reasoning=text),
        started(text, {"path": text}),
        ended(text, text, error=Problem("broken", text)),
        events.Answered("1.3", "answered", prompt=text, label=text, shown=True),
        events.Noted(text, shown=True),
        events.Noted(text, "error", shown=True),
    ]


async def test_a_turn_replaces_the_welcome():
    async with showing(size=(44, 14)) as (transcript, pilot):
        transcript.set_welcome([Text("Welcome [/"), Text(), Text("to Berry", "bold")])
        transcript.apply([asked(), events.Titled("Hidden"), replied("")])
        assert transcript.is_empty
        assert screen(transcript) == " Welcome [/\n\n to Berry"
        transcript.apply([said("Hello"), started("files.read", {"path": "NOTES.md"}), asked()])
        assert "running" in screen(transcript)
        transcript.add_delta("1.1", "It says **h", "")
        transcript.add_delta("1.1", "i**.", "")
        transcript.add_delta("9.9", "Not shown", "")
        await until(pilot, lambda: "It says hi." in screen(transcript))
        transcript.apply([ended("files.read", "hi"), replied("It says **hi**.")])
        assert lines(transcript)[1:7] == [
            " › Hello",
            " " + "▀" * 42,
            " ▸ files.read NOTES.md               4 ms ✓",
            "",
            "   It says hi.",
            "",
        ]
        assert transcript.last_reply() == "It says **hi**."


async def test_a_reply_in_progress_goes_on_after_loading():
    async with showing() as (transcript, pilot):
        streams = {"1.1": Stream("helper", 0, True, ["Half ", "a"]), "1.5": Stream("worker", 0, False, ["Hidden"])}
        transcript.load(Page([said("Hello")]), streams)
        transcript.add_delta("1.1", " reply", "")
        await until(pilot, lambda: screen(transcript).endswith("Half a reply"))
        transcript.apply([replied("Half a reply", error=Problem("interrupted", ""))])
        assert screen(transcript).endswith("Half a reply\n\n ■ Interrupted")


async def test_a_failed_request_takes_back_its_text_and_is_reported_once():
    async with showing(asked()) as (transcript, _):
        transcript.add_delta("1.1", "Lost", "")
        transcript.apply([replied("", error=BROKEN, retry_in=1), asked(), replied("", error=BROKEN)])
        transcript.apply([ended("helper", call="1", error=BROKEN)])
        assert screen(transcript) == " ↻ Trying again in 1.0 s: It broke.\n\n ✗ It broke."


async def test_details_unfold_by_click_or_all_at_once():
    edit = [started("files.edit", {"path": "a.py"}), ended("files.edit", {"diff": "-old\n+new", "note": "CRLF"})]
    async with showing(replied("Yes", reasoning="First.\n" * 12 + "Last."), *edit, size=(60, 40)) as (view, pilot):
        folded = screen(view)
        await pilot.click(view, cell_of(view, "files.edit"))
        assert "▾ files.edit a.py" in screen(view)
        assert "CRLF" in screen(view)
        assert "Last." not in screen(view)
        assert style_of(view, "-old").color != style_of(view, "+new").color
        view.toggle_details()
        assert "│ Last." in screen(view)
        view.toggle_details()
        assert screen(view) == folded


async def test_markup_is_text():
    text = "end with [/INST], see [/usr/lib], range [/"
    async with showing(*everywhere(text), size=(120, 40)) as (transcript, _):
        assert screen(transcript).count(text) == 10


async def test_escape_sequences_never_reach_the_screen():
    text = "a\x1b[?1049h\x1b[2J\x1b]0;title\x07b\rc"
    async with showing(*everywhere(text), asked("2.1"), size=(60, 60)) as (transcript, _):
        transcript.toggle_details()
        for character in text:
            transcript.add_delta("2.1", character, character)
            transcript.follow()
            assert all(line.isprintable() for line in lines(transcript))
        assert screen(transcript).endswith("│ ab\n   │ c\n\n   ab\n   c")
        assert transcript.last_reply() == "ab\nc"


@pytest.mark.parametrize("width", [40, 8, 3, 1])
async def test_wide_characters_fill_each_row_exactly(width):
    text = "漢字" * 30 + " 👩‍🔬 e\u0301 a\u200d\tb"
    nested = replied(f"> 1. - {text}\n\n```\n\t{text}\n```\n\na|b\n-|-\n{text}|{text}")
    async with showing(*everywhere(text), nested, size=(40, 200)) as (transcript, pilot):
        await pilot.resize_terminal(width, 200)
        await pilot.pause()
        assert {cell_len(strip.text) for strip in strips(transcript)} == {width}
        assert screen(transcript).count("👩") == screen(transcript).count("👩‍🔬") >= (width > 3)


async def test_a_stream_is_followed_only_from_the_bottom():
    async with showing(asked(), size=(40, 10)) as (transcript, pilot):
        transcript.add_delta("1.1", "".join(f"line {number}\n" for number in range(80)), "")
        await until(pilot, lambda: "line 79" in screen(transcript))
        transcript.page_up()
        still = lines(transcript)
        assert "↓ more below" in still[-1]
        for number in range(80, 300):
            transcript.add_delta("1.1", f"line {number}\n", "")
        transcript.apply([started("now", {})])
        assert lines(transcript) == still
        while not transcript.is_following:
            transcript.page_down()
        transcript.apply([said("Next")])
        assert "line 299" in screen(transcript)
        assert "Next" in screen(transcript)
        assert "more below" not in screen(transcript)


async def test_older_pages_are_asked_for_once_and_move_nothing():
    recent = [ended("files.read", "text", seq=50), *(said(f"new {seq}", seq) for seq in range(51, 80))]
    async with showing(*recent, more=True, size=(50, 10)) as (transcript, pilot):
        assert pilot.app.wanted == []
        for _ in range(20):
            transcript.page_up()
        await pilot.pause()
        assert pilot.app.wanted == [50]
        still = lines(transcript)
        transcript.prepend(Page([said("oldest", 1), started("files.read", {"path": "NOTES.md"}, seq=2)]), 50)
        assert lines(transcript)[1:] == still[1:]
        transcript.page_up()
        assert "oldest" in screen(transcript)
        assert screen(transcript).count("files.read") == screen(transcript).count("files.read NOTES.md") == 1


async def test_a_page_that_was_asked_for_before_a_reload_is_left_out():
    async with showing(said("newer", 60), more=True) as (transcript, _):
        transcript.load(Page([said("newest", 90)], more=True), {})
        transcript.prepend(Page([said("stale", 59)]), 60)
        transcript.prepend(Page([said("newer", 60)]), 90)
        assert [line for line in lines(transcript) if "›" in line] == [" › newer", " › newest"]


async def test_a_chat_that_stays_open_lets_old_entries_go_and_finds_them_again(monkeypatch):
    monkeypatch.setattr("berry_tui.tui.transcript.view._KEPT_ENTRIES", 10)
    recorded = [started("endless", {}, call="0.1")]
    for run in range(1, 60):
        calls = [f"{run}.1", f"{run}.2"]
        recorded += [started(f"tool{call}", {}, call) for call in calls] + [said(f"message {run}")]
        recorded += [ended(f"tool{call}", call=call) for call in calls]
    recorded.append(ended("endless", call="0.1"))
    for seq, event in enumerate(recorded, 1):
        event.seq = seq
    async with showing(size=(40, 6)) as (transcript, pilot):
        for event in recorded:
            transcript.apply([event])
        assert not transcript.search("message 1", backwards=True)
        await until(pilot, lambda: pilot.app.wanted)
        (before,) = pilot.app.wanted
        assert before > len(recorded) - 40
        transcript.prepend(Page(recorded[: before - 1]), before)
        await pilot.resize_terminal(40, 400)
        await until(pilot, lambda: screen(transcript).count("✓") == 2 * 59 + 1)
        assert screen(transcript).count("message") == 59
        assert "running" not in screen(transcript)


async def test_a_long_session_reads_only_what_is_in_view(monkeypatch):
    read, markdown = [], items.Markdown
    monkeypatch.setattr(items, "Markdown", lambda margin: read.append(1) or markdown(margin))
    async with showing(*(replied(f"reply {number}") for number in range(20_000))) as (transcript, pilot):
        transcript.page_up()
        top = screen(transcript).split()[1]
        await pilot.resize_terminal(30, 20)
        await pilot.pause()
        assert screen(transcript).split()[1] == top
        assert transcript.search("reply 7777", backwards=True) is True
        assert "reply 7777" in screen(transcript)
    assert len(read) < 100


async def test_colours_follow_the_theme():
    async with showing(replied("## Title\n\nplain `code`")) as (transcript, pilot):
        dark = [style_of(transcript, word) for word in ("Title", "plain", "code")]
        pilot.app.theme = "textual-light"
        await until(pilot, lambda: style_of(transcript, "plain").bgcolor != dark[1].bgcolor)
        light = [style_of(transcript, word) for word in ("Title", "plain", "code")]
        assert len({style.color for style in dark + light}) == 6
        pilot.app.theme = "ansi-dark"
        await until(pilot, lambda: style_of(transcript, "plain").bgcolor.is_default)
        assert style_of(transcript, "plain").color.is_default
        assert style_of(transcript, "Title").color.number == 4
        transcript.apply([replied("```text\nframed\n```")])
        assert screen(transcript).endswith(f"text {'─' * 50}\n    framed\n   {'─' * 56}")


@pytest.mark.parametrize("ansi_color", [None, True])
async def test_without_colour_a_match_still_stands_out(monkeypatch, ansi_color):
    monkeypatch.setenv("NO_COLOR", "1")
    async with showing(*everywhere("## Title `code`"), ansi_color=ansi_color) as (transcript, _):
        transcript.search("code")
        styles = [segment.style for strip in strips(transcript) for segment in strip]
        colours = [colour for style in styles for colour in (style.color, style.bgcolor)]
        assert all(colour.is_default or len(set(colour.triplet)) == 1 for colour in colours)
        assert style_of(transcript, "code").reverse
