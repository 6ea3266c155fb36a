import asyncio
import json

from berry_tui.base.failure import Failure
from berry_tui.protocol.commands import Fork, Older, Open, Rename, Send
from berry_tui.protocol.events import Noted
from berry_tui.protocol.frames import Page, Snapshot
from berry_tui.protocol.state import SessionState
from berry_tui.tui.writing.drafts import Draft, DraftFile
from tests.support.harness import run_command
from tests.tui.screen import SLOW, call

TWO = [{"text": "About tea.", "when": "tea"}, {"text": "About jam.", "when": "jam"}]


async def say(screen, text, reply):
    await screen.type(f"{text}\n")
    await screen.shows(reply)
    await screen.until(lambda: not screen.chat.session.state.busy)


async def test_a_message_is_edited_in_a_fork(berry):
    async with berry(lead=[{"text": "First."}, {"text": "Second."}]) as screen:
        await say(screen, "one", "First.")
        await say(screen, "two", "Second.")
        original = screen.chat.session.id
        await screen.type("/edit\n")
        await screen.shows("❯ two")
        await screen.press("enter")
        await screen.shows("This is a fork", "First.")
        assert (screen.draft, "Second." in screen.text, screen.chat.session.id == original) == ("two", False, False)


async def test_the_trace_of_a_fork_ends_what_the_original_left_open(berry):
    async with berry(lead=[{"text": "Started.", **call("worker", "go")}, {"text": "On."}], worker=[SLOW]) as screen:
        await say(screen, "one", "On.")
        await say(screen, "/fork", "This is a fork")
        await screen.type("!echo $((6*7))\n")
        await screen.shows("42")
        await screen.hides("│ 42")
        drawn = (await asyncio.to_thread(run_command, "trace", screen.chat.session.id)).stdout
        assert drawn.index("lead unfinished") < drawn.index("echo")


async def test_a_rewind_undoes_an_edit_and_says_so(berry, workspace):
    (workspace / "a.txt").write_text("old\n")
    async with berry(lead=[call("files.write", {"path": "b.txt", "content": "new\n"}), {"text": "Done."}]) as screen:
        await screen.press("ctrl+p")
        await screen.shows("accept-edits ─")
        await say(screen, "write", "Done.")
        await screen.shows("+new")
        await screen.type("/rewind\n")
        await screen.shows("❯ write")
        await screen.press("enter")
        await screen.shows("b.txt", "This is a fork")
        assert (screen.draft, [file.name for file in workspace.iterdir()]) == ("write", ["a.txt"])


async def test_a_search_opens_the_message(berry):
    long = "\n\n".join(["A needle here.", *["Hay."] * 60, "The end."])
    async with berry(lead=[{"text": long}]) as screen:
        await say(screen, "hi", "The end.")
        await screen.type("/new\n/sessions needl\n")
        await screen.shows("❯ ↳ hi")
        await screen.press("enter")
        await screen.shows("A needle here.", "more below")


async def test_a_hit_and_a_find_reach_into_older_pages(played, host):
    notes = [Noted(f"Note {n}.", seq=n, shown=True) for n in range(1, 400)]
    host.answers[Older] = Page(notes[:200])
    async with played() as screen:
        await screen.shows("● assistant")
        for reach in (
            lambda: screen.chat.parts.body.transcript.reveal(7, "note"),
            lambda: screen.chat.command("/find Note 7."),
        ):
            host.deliver(Snapshot(SessionState("played", 400), Page(notes[200:], more=True)))
            await screen.shows("Note 399.")
            reach()
            await screen.shows("· Note 7.")
        await screen.hides("searching")
        assert "not found" not in screen.text


async def test_the_overview_is_live_and_renames(berry):
    async with berry(lead=TWO) as screen:
        await say(screen, "tea", "About tea.")
        await screen.press("ctrl+s")
        await screen.shows("❯ ✓ tea")
        await screen.chat.session.client.request(Rename(screen.chat.session.id, "From afar"))
        await screen.shows("❯ ✓ From afar")
        await screen.press("ctrl+e", "ctrl+w")
        await screen.type(" here\n")
        await screen.shows("❯ ✓ From here")


async def test_deleting_asks_first_and_leaves_no_text_on_disk(berry, home):
    async with berry(lead=TWO) as screen:
        await say(screen, "tea of zanzibar", "About tea.")
        first = screen.chat.session.id
        await screen.type("/new\n")
        await screen.hides("About tea.")
        left = DraftFile(home, first)
        left.save(Draft("zanzibar draft"))
        left.release()
        await say(screen, "jam", "About jam.")
        await screen.press("up", "up")
        assert screen.draft == "tea of zanzibar"
        await screen.press("down", "down", "ctrl+s")
        await screen.shows("tea of zanzibar")
        await screen.press("down", "ctrl+x")
        await screen.shows("for good?")
        await screen.press("enter", "ctrl+x", "ctrl+x")
        await screen.shows("Deleted.")
        await screen.hides("zanzibar")
        assert not [file for file in home.data.rglob("*") if file.is_file() and b"zanzibar" in file.read_bytes()]
        await screen.press("escape")
        await screen.type("/delete\n")
        await screen.press("down", "enter")
        await screen.hides("About jam.")


async def test_an_export_never_overwrites(berry, workspace):
    (workspace / "tea.md").write_text("mine")
    async with berry(size=(200, 24), lead=TWO) as screen:
        await say(screen, "tea", "About tea.")
        await say(screen, "/export", "tea-2.md")
        await say(screen, "/export all.json", "all.json")
        await say(screen, "/export no/such.md", "Cannot write")
    assert (workspace / "tea.md").read_text() == "mine"
    assert "About tea." in (workspace / "tea-2.md").read_text()
    assert json.loads((workspace / "all.json").read_text())["title"] == "tea"
    assert {(workspace / name).stat().st_mode & 0o777 for name in ("tea-2.md", "all.json")} == {0o600}


async def test_a_shell_line_shows_its_output_as_it_comes(berry, workspace):
    async with berry() as screen:
        await screen.type("!echo $((6*7)); until [ -e go ]; do sleep 0.02; done; echo $((7*7))\n")
        await screen.shows("› !echo", "│ 42")
        (workspace / "go").touch()
        await screen.shows("49")
        await screen.hides("│ 42")


async def test_a_session_that_will_not_open_leaves_this_one(berry):
    async with berry(lead=TWO) as screen:
        await say(screen, "tea", "About tea.")
        await screen.type("kept")
        screen.chat.parts.outbox.open("nowhere")
        await screen.until(lambda: screen.draft == "kept" and "nowhere" in screen.text)
        assert "About tea." in screen.text


async def test_what_is_written_while_a_fork_is_made_goes_to_the_fork(played, host):
    host.answers[Fork] = copied = asyncio.get_running_loop().create_future()
    async with played() as screen:
        await screen.shows("qwen3")
        host.tell(Noted("Stored.", shown=True))
        await screen.shows("Stored.")
        await screen.type("/fork\nin the copy\nand more")
        copied.set_result("copy")
        await screen.shows("This is a fork")
        await screen.until(lambda: host.sent(Send))
        assert (host.sent(Send)[0].session, screen.draft) == ("copy", "and more")


async def test_a_message_for_a_session_that_will_not_open_is_not_sent_to_this_one(played, host):
    async with played() as screen:
        await screen.shows("qwen3")
        host.answers[Open] = refusal = asyncio.get_running_loop().create_future()
        await screen.type("/new nobody\nfor the new one\n")
        refusal.set_result(Failure("usage", "There is no such agent."))
        await screen.shows("Not sent. There is no such agent.")
        assert (host.sent(Send), screen.draft) == ([], "for the new one")
