import time

import pytest
from rich.cells import cell_len

from berry_tui.base.failure import Failure
from berry_tui.base.problem import Problem
from berry_tui.protocol.commands import Open, SessionInfo
from berry_tui.protocol.events import Asked, Posted, Replied, Requested, RunStarted, Started, Titled
from berry_tui.protocol.frames import Link, Page, Progress, Ready, Snapshot
from berry_tui.protocol.state import SessionState
from berry_tui.protocol.values import Choice, Usage

RUN = ("r", "assistant", "a", "v", "chat", {})


def everywhere(host, text):
    host.deliver(Ready(text, text, text, why=text, problem=Problem("x", text)))
    host.deliver(Progress(text, 1, 2))
    host.tell(
        Titled(text),
        RunStarted(*RUN),
        Started("r.1", text, "t", task=True),
        Posted(text),
        Requested("r.2", text, text, choices=(Choice("a", text, text),)),
    )


@pytest.mark.parametrize(
    ("text", "shown"),
    [("end [/INST], [b]x [/", "end [/INST], [b]x [/"), ("q\x1b[?1049h\x1b[2J\x1b]0;title\x07z\x9b", "qz")],
)
async def test_outside_text_stays_text(played, host, text, shown):
    host.rows = [SessionInfo("s", text, text, text, 0, doing=text)]
    async with played((160, 50)) as screen:
        await screen.shows("qwen3")
        everywhere(host, text)
        await screen.shows(f"{shown} asks", f"1 {shown}", f"waiting  {shown}", f"✗ {shown}", f"↓ {shown}", f"· {shown}")
        await screen.press("ctrl+s")
        await screen.shows(f"❯ ✓ {shown}")
        assert all(line.isprintable() for line in screen.lines)


async def test_wide_characters_keep_the_borders_aligned(played, host):
    async with played((40, 30)) as screen:
        await screen.shows("qwen3")
        everywhere(host, "漢字" * 30 + "👩‍🔬 é")
        await screen.shows("tab to answer")
        for key in ("tab", "tab"):
            await screen.press(key)
            assert {cell_len(line) for line in screen.lines} == {40}
            assert all(line.endswith("│") for line in screen.lines if line.startswith("│"))
        await screen.pilot.resize_terminal(8, 30)
        await screen.shows("Enlarge")


async def test_a_tiny_window_says_the_size_needed_and_keeps_the_draft(played):
    async with played((20, 5)) as screen:
        await screen.type("kept")
        await screen.shows("40×14")
        await screen.pilot.resize_terminal(80, 24)
        await screen.shows("› kept")
        await screen.hides("Enlarge")


async def test_the_header_tells_model_context_and_cost(played, host):
    async with played() as screen:
        await screen.shows("qwen3")
        reply = Replied("r.1", "a", "m", "Hi", usage=Usage(3000, 840, cost=0.04), shown=True)
        host.tell(Titled("Release notes"), RunStarted(*RUN), Asked("r.1", "a", "m", shown=True), reply)
        await screen.shows("assistant · /project · Release notes", "qwen3 · 12% of context · $0.04")


async def test_a_lost_host_and_another_owner_are_told(played, host):
    async with played() as screen:
        await screen.shows("qwen3")
        host.deliver(Link())
        await screen.shows("Reaching it again")
        host.deliver(Link(Problem("host", "The host keeps stopping.")))
        await screen.shows("keeps stopping")
        host.deliver(Snapshot(SessionState("played"), Page(), owner=4242))
        await screen.shows("Read-only: process 4242")
        assert "keeps stopping" not in screen.text


async def test_why_the_agent_is_not_the_usual_one_is_shown(played, host):
    host.ready = Ready("chat", "Talks.", "tiny", why="tiny cannot call tools.")
    async with played() as screen:
        await screen.shows("tiny cannot call tools.")


async def test_a_refused_opening_ends_the_chat(played, host):
    host.answers[Open] = refusal = Failure("usage", "No such session.")
    async with played() as screen:
        await screen.until(lambda: screen.chat.return_value is refusal)


async def test_selecting_copies(berry):
    async with berry(lead=[{"text": "Copy these words."}]) as screen:
        await screen.type("hi\n")
        await screen.shows("Copy these words.")
        await screen.hides("esc to interrupt")
        y, line = next((y, line) for y, line in enumerate(screen.lines) if "these" in line)
        x = line.index("these")
        await screen.pilot.mouse_down(offset=(x, y))
        await screen.pilot.hover(offset=(x + 4, y))
        await screen.pilot.mouse_up(offset=(x + 4, y))
        await screen.shows("Copied")
        assert "these" in screen.chat.clipboard


async def test_each_session_has_its_own_clock(played, host):
    async with played() as screen:
        await screen.shows("qwen3")
        host.tell(RunStarted(*RUN), Asked("r.1", "a", "m", shown=True, at=time.time() - 7200))
        await screen.shows("Thinking  2:00:")
        other = SessionState("other")
        other.apply(RunStarted(*RUN, seq=1))
        host.deliver(Snapshot(other, Page()))
        await screen.shows("Working  0:")
