from textual import events

from berry_tui.protocol.frames import Page
from tests.tui.transcript.rig import cell_of, lines, replied, said, screen, showing, strips, style_of, until

PARAGRAPH = "One **long** paragraph that has to wrap over several rows of this narrow pane."
CODE = "all:\n\tcc -o a-program-with-a-long-name main.c\n\ttouch done"


async def drag(pilot, first, last):
    transcript = pilot.app.transcript
    start, (x, y) = cell_of(transcript, first), cell_of(transcript, last)
    await pilot.mouse_down(transcript, start)
    await pilot.hover(transcript, (x + len(last) - 1, y))
    await pilot.mouse_up(transcript, (x + len(last) - 1, y))
    return pilot.app.screen.get_selected_text()


def current_row(transcript):
    return next(strip.text.strip() for strip in strips(transcript) if any(part.style.reverse for part in strip))


async def test_a_drag_copies_the_source_without_wrapping_or_gutters():
    source = f"{PARAGRAPH}\n\n```make\n{CODE}\n```\n\n| a | b |\n|---|---|\n| 1 | `2` |\n\n- End"
    async with showing(said("A message that also has to wrap here"), replied(source), size=(30, 30)) as (view, pilot):
        plain = style_of(view, "several")
        assert await drag(pilot, "One", "End") == source
        assert style_of(view, "several").bgcolor != plain.bgcolor
        assert await drag(pilot, "message", "here") == "message that also has to wrap here"
        assert await drag(pilot, "paragraph", "narrow") == "paragraph that has to wrap over several rows of this narrow"
        assert await drag(pilot, "make", "done") == CODE
        assert await drag(pilot, "cc", "touch") == "cc -o a-program-with-a-long-name main.c\n\ttouch"
        await pilot.click(view, (1, 28))
        assert pilot.app.screen.get_selected_text() is None
        assert style_of(view, "cc").bgcolor != style_of(view, "several").bgcolor == plain.bgcolor


async def test_a_line_of_many_blocks_is_copied_as_one():
    source = "start " + "word " * 2000 + "finish"
    async with showing(replied(source), size=(200, 70)) as (_, pilot):
        assert await drag(pilot, "start", "finish") == source


async def test_a_drag_held_past_the_edge_scrolls():
    source = "\n".join(f"line {number}." for number in range(20))
    async with showing(replied(source), size=(30, 18)) as (transcript, pilot):
        transcript.styles.padding = (2, 0, 0, 0)
        await pilot.pause()
        await pilot.mouse_down(transcript, (20, 16))
        await pilot.hover(transcript, (0, 0))
        await until(pilot, lambda: pilot.app.screen.get_selected_text() == source)


async def test_a_double_click_selects_a_word():
    async with showing(replied("漢字 see `src/main.py`, then")) as (transcript, pilot):
        x, y = cell_of(transcript, "main")
        await pilot.double_click(transcript, (x + 2, y))
        assert pilot.app.screen.get_selected_text() == "src/main.py"


async def test_a_click_opens_a_link():
    async with showing(replied("See [the guide](https://example.com/guide) now")) as (transcript, pilot):
        assert style_of(transcript, "guide").link == "https://example.com/guide"
        await pilot.click(transcript, cell_of(transcript, "now"))
        await pilot.click(transcript, cell_of(transcript, "guide"))
        assert pilot.app.opened == ["https://example.com/guide"]


async def test_the_wheel_scrolls_and_the_hint_returns():
    async with showing(replied("\n".join(f"line {number}" for number in range(99)))) as (transcript, pilot):
        before = lines(transcript)
        transcript.post_message(events.MouseScrollUp(transcript, 1, 1, 0, 0, 0, False, False, False))
        await until(pilot, lambda: lines(transcript)[3] == before[0])
        await pilot.click(transcript, cell_of(transcript, "more below"))
        assert lines(transcript) == before


async def test_search_steps_through_matches_and_goes_round():
    replies = [replied(f"{number} " + ("a **Needed** word" if number % 20 == 5 else "hay")) for number in range(50)]
    async with showing(*replies, size=(40, 10)) as (transcript, _):
        seen = []
        for backwards in (True, True, True, True, False):
            assert transcript.search("a needed word", backwards=backwards)
            seen.append(current_row(transcript).split()[0])
        assert seen == ["45", "25", "5", "45", "5"]
        assert not transcript.search("absent", backwards=True)
        assert not transcript.search("", backwards=True)
        assert not style_of(transcript, "Needed").reverse


async def test_search_finds_a_phrase_that_wraps():
    async with showing(replied(PARAGRAPH), size=(30, 10)) as (transcript, _):
        assert "long paragraph that has to wrap" not in screen(transcript)
        assert transcript.search("long paragraph that has to wrap")
        assert [style_of(transcript, word).reverse for word in ("One", "long", "wrap")] == [None, True, True]


async def test_search_goes_on_into_older_pages():
    async with showing(*(said("hay", seq) for seq in range(50, 99)), more=True) as (transcript, pilot):
        assert not transcript.search("needle", backwards=True)
        transcript.prepend(Page([said("hay", 49)], more=True), 50)
        transcript.prepend(Page([said("the needle", 1)]), 49)
        await until(pilot, lambda: pilot.app.found)
        assert (pilot.app.wanted, pilot.app.found) == ([50, 49], 1)
        assert current_row(transcript) == "› the needle"
