import asyncio
import random
import subprocess

import pytest
from rich.cells import cell_len
from textual import events

from berry_tui.base.failure import Failure
from berry_tui.protocol import commands
from berry_tui.protocol.overview import SessionInfo
from tests.support.authors import code
from tests.support.harness import command_line
from tests.tui.scenes import listed
from tests.tui.screen import SLOW, asks, call

CHOICES = [{"id": "red", "label": "Red"}, {"id": "blue", "label": "Blue"}]
BOARD = {
    "surface": "board",
    "actions": {"go": {"send": True}},
    "components": [
        {"id": "root", "component": "Column", "children": ["wide", "go"]},
        {"id": "wide", "component": "Text", "text": "word " * 24 + "end"},
        {"id": "go", "component": "Button", "child": "label", "action": {"event": {"name": "go"}}},
        {"id": "label", "component": "Text", "text": "Go on"},
    ],
}
WHOLE_LINE = BOARD["components"][1]["text"]
sizes = pytest.mark.parametrize("size", [(80, 24), (150, 45)], ids=["narrow", "wide"])


async def leave_running(screen, message, shown):
    await screen.type(f"{message}\n")
    await screen.shows(shown)
    await screen.type("/new\n")
    await screen.shows("Agents that stay")


async def rows(screen):
    return {info.title: info for info in (await screen.chat.session.request(commands.AwaitRows())).rows}


@sizes
async def test_another_sessions_request_is_answered_and_then_it_is_written_to(berry, size):
    replies = [{"text": "Varnished.", "when": "varnish"}, asks("Colour?", choices=CHOICES), {"text": "Painted."}]
    async with berry(size, lead=replies) as screen:
        await leave_running(screen, "paint", "Colour?")
        own = screen.chat.session.id
        await screen.shows("? 1 elsewhere")
        await screen.type("my draft")
        await screen.press("ctrl+n")
        await screen.shows("? 1 needs you", "❯ ? paint", "tab to answer")
        await screen.type("\t2\n")
        await screen.shows("❯ ✓ paint •", "↳ Blue", "Painted.")
        await screen.type("\tand varnish\n")
        await screen.shows("› and varnish", "Varnished.")
        await screen.press("escape", "escape")
        await screen.shows("Agents that stay")
        assert (screen.chat.session.id, screen.draft) == (own, "my draft")
        await screen.press("ctrl+s")
        await screen.shows("❯ ✓ paint •")
        await screen.press("enter")
        await screen.shows("Since you left", "You left off here")
        assert not (await rows(screen))["paint"].unread


async def test_a_permission_is_shown_whole_and_typing_in_the_list_answers_nothing(berry, workspace):
    async with berry(lead=[call("files.write", {"path": "a.txt", "content": "new\n"}), {"text": "Wrote."}]) as screen:
        await leave_running(screen, "write 1", "PERMISSION")
        await screen.type("/inbox\n")
        await screen.shows("PERMISSION", "+new")
        await screen.type("1")
        await screen.shows("/ 1▏", "PERMISSION")
        assert not (workspace / "a.txt").exists()
        await screen.type("\t1")
        await screen.shows("Wrote.")
        assert (workspace / "a.txt").read_text() == "new\n"


async def test_work_is_stopped_after_a_second_key_and_a_failure_is_tried_again(berry, script):
    async with berry(lead=[{**SLOW, "when": "slow"}, {"error": "overloaded", "when": "bad"}]) as screen:
        await leave_running(screen, "slow", "Thinking")
        await leave_running(screen, "bad", "overloaded")
        await screen.press("ctrl+s")
        await screen.shows("❯ ✗ bad", "● slow")
        script(lead=[{"text": "Better."}] * 2)
        await screen.press("ctrl+r")
        await screen.shows("❯ ✓ bad", "Better.")
        await screen.press("up", "ctrl+k", "x")
        await screen.shows("❯ ● slow")
        assert (await rows(screen))["slow"].state == "working"
        await screen.press("ctrl+k", "ctrl+k")
        await screen.shows("❯ ✓ slow", "Stopped its work.")


@sizes
async def test_a_job_is_started_without_leaving(berry, workspace, size):
    (workspace / "notes.txt").write_text("plums")
    async with berry(size, lead=[{"text": "Counted.", "when": "plums"}]) as screen:
        own = screen.chat.session.id
        await screen.press("ctrl+s")
        await screen.shows("There are no sessions yet")
        await screen.type("+count @notes.txt")
        await screen.shows("new job for lead", "❯ lead")
        for change in (events.AppBlur(), events.AppFocus()):
            screen.chat.post_message(change)
            await screen.pilot.pause()
            screen.chat.redraw()
        await screen.press("enter")
        await screen.shows("❯ ✓ count", "Counted.")
        (info,) = (await rows(screen)).values()
        assert (info.folder, info.agent, screen.chat.session.id) == (str(workspace), "lead", own)


async def test_a_killed_run_has_failed_and_goes_on_from_the_overview(berry, workspace):
    code("nap", "await context.sleep(3600)", folder=workspace)
    with subprocess.Popen(command_line("run", "nap.md", "--session", "nap"), cwd=workspace) as process:
        async with berry() as screen:
            try:
                await screen.press("ctrl+s")
                await screen.shows("❯ ◷ nap", "Sleeping")
            finally:
                process.kill()
            await screen.shows("❯ ✗ nap", "It was interrupted")
            assert (await rows(screen))["nap"].next is None
            await screen.press("ctrl+r")
            await screen.shows("❯ ◷ nap", "Its unfinished work goes on.")


async def test_edited_source_is_pointed_out_and_a_restart_moves_to_it(berry, tmp_path):
    async with berry(lead=[asks("Name?")]) as screen:
        await leave_running(screen, "tea", "Name?")
        with (tmp_path / "agents/lead.md").open("a") as source:
            source.write("Be brief.\n")
        await screen.press("ctrl+s")
        await screen.shows("Its source has been edited")
        await screen.press("ctrl+r", "ctrl+r")
        await screen.shows("Restarted lead")
        await screen.hides("Its source has been edited")


async def test_a_draft_stays_with_the_session_that_it_was_written_for(berry):
    async with berry(lead=[{**asks("Name?"), "when": "tea"}, {"text": "Jam.", "when": "jam"}]) as screen:
        await leave_running(screen, "tea", "Name?")
        await leave_running(screen, "jam", "Jam.")
        await screen.press("ctrl+s")
        await screen.shows("tab to answer")
        await screen.type("\thalf an answer")
        await screen.press("escape", "down")
        await screen.type("\tfor jam")
        await screen.shows("› for jam")
        assert "half an answer" not in screen.text
        await screen.press("escape", "up")
        await screen.shows("› half an answer")
        await screen.press("down", "enter")
        await screen.until(lambda: screen.draft == "for jam")


async def test_a_refused_message_comes_back_to_its_own_session(played, host):
    listed(host)
    host.answers[commands.Send] = refusal = asyncio.get_running_loop().create_future()
    async with played((150, 45)) as screen:
        await screen.press("ctrl+s")
        await screen.shows("tab to answer")
        await screen.type("\t\t/undo\n")
        await screen.shows("Open the session to use /undo", "› /undo")
        await screen.press("ctrl+u")
        await screen.type("/clear\n")
        await screen.shows("Open the session to use /clear", "› /clear")
        await screen.press("ctrl+u")
        await screen.type("hello\n")
        await screen.press("escape", "down")
        refusal.set_result(Failure("full", "Its mailbox is full."))
        await screen.shows("Not sent. Its mailbox is full.")
        assert "hello" not in screen.text
        await screen.press("up")
        await screen.shows("› hello")
        assert [(sent.session, sent.content) for sent in host.sent(commands.Send)] == [("b", "hello")]


async def test_what_happens_under_the_overview_is_unread_until_it_closes(berry):
    async with berry(lead=[{"text": "One."}, {"text": "Two."}]) as screen:
        await screen.type("tea\n")
        await screen.shows("One.")
        await screen.press("ctrl+s")
        await screen.shows("❯ ✓ tea")
        await screen.type("\tmore\n")
        await screen.shows("❯ ✓ tea •", "Two.")
        await screen.press("escape", "escape")
        await screen.shows("● lead", "Two.")
        assert not (await rows(screen))["tea"].unread


async def test_a_surface_takes_the_whole_screen_in_the_chat_and_in_the_overview(berry):
    replies = [call("runtime.ui.publish", BOARD), {"text": "Published."}, {"text": "Pressed."}]
    async with berry((150, 45), lead=replies) as screen:
        await screen.type("show\n")
        await screen.shows("Published.", "Go on", "ctrl+t full screen")
        assert WHOLE_LINE not in screen.text
        await screen.press("ctrl+t")
        await screen.shows(WHOLE_LINE)
        assert "Published." not in screen.text and "Write a message" not in screen.text
        await screen.type("typing on")
        await screen.shows("› typing on", WHOLE_LINE)
        await screen.press("escape")
        await screen.shows("Published.")
        await screen.press("ctrl+s")
        await screen.shows("Overview", "Go on")
        await screen.press("ctrl+t")
        await screen.shows(WHOLE_LINE)
        await screen.click("Go on")
        await screen.press("escape")
        await screen.shows("Pressed.", "Type to search")


@sizes
async def test_the_selected_row_is_in_view_wherever_it_is(played, host, size):
    states = ["needs_you", "failed", "working", "waiting", "done"]
    host.rows = [SessionInfo(f"s{n}", f"T{n}.", "a", "/p", 0, state=states[n // 7], unread=True) for n in range(35)]
    async with played(size) as screen:
        await screen.press("ctrl+s")
        await screen.shows("1 of 35")
        for number in range(1, 35):
            await screen.burst("down")
            await screen.until(lambda n=number: any(line[:1] == "❯" and f"T{n}." in line[:12] for line in screen.lines))


@pytest.mark.parametrize("seed", range(3))
async def test_any_keys_at_any_size_keep_the_screen_whole(played, host, seed):
    dice = random.Random(seed)
    keys = "up down tab tab shift+tab escape enter pagedown end ctrl+s ctrl+n ctrl+t ctrl+k ctrl+r ctrl+e ctrl+x"
    listed(host)
    host.rows[3].title = host.rows[3].folder = host.rows[3].doing = "漢字" * 40
    host.answers |= {commands.Halt: "Stopped.", commands.Revive: "Again.", commands.ListAgents: []}
    async with played() as screen:
        await screen.shows("qwen3")
        for _ in range(12):
            width, height = dice.choice([(40, 14), (30, 8), (69, 20), (80, 24), (110, 14), (150, 45)])
            await screen.pilot.resize_terminal(width, height)
            await screen.burst(*["ctrl+s"] * (not screen.chat.parts.overview), *dice.choices(keys.split(), k=5))
            await screen.type(dice.choice(["", "+", "1", "漢", "?", "\t1\n"]))
            assert {cell_len(line) for line in screen.lines} == {width}
