from contextlib import AsyncExitStack

import pytest
from textual import events

from berry_tui.protocol.commands import WatchInbox
from berry_tui.protocol.events import Noted, Requested, RunStarted, Titled, TurnEnded
from berry_tui.protocol.frames import Inbox, Waiting
from berry_tui.tui.requests import alerts
from tests.tui.screen import PlayedHost, open_chat


@pytest.fixture
def written(monkeypatch):
    """What goes straight to the terminal, where no desktop is in reach."""
    sequences = []
    monkeypatch.setattr(alerts, "write_to_terminal", lambda app, sequence: sequences.append(sequence))
    monkeypatch.delenv("BERRY_NOTIFY")
    monkeypatch.delenv("VTE_VERSION", raising=False)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("SSH_CONNECTION", "far")
    return sequences


def waiting(session, prompt):
    return Waiting(session, "Title", Requested("1.1", "watcher", prompt))


async def test_only_a_new_request_that_is_not_in_view_rings(played, host, written):
    async with played() as screen:
        await screen.until(lambda: host.sent(WatchInbox))
        old = [waiting("a", "Old"), waiting("played", "Here")]
        for inbox in (old[:1], old, [*old, waiting("b", "New\x1b]0;x\x07?")]):
            host.deliver(Inbox(inbox))
        await screen.until(lambda: "\x1b]9;Berry: watcher needs you: New?\x07" in written)
        assert written.count("\a") == 1
        host.tell(Titled("Tea\x07\x1b[2J"))
        await screen.until(lambda: written[-1] == "\x1b]2;✓ done · Tea · Berry\x07")


@pytest.mark.parametrize(("seconds", "focused", "rings"), [(60, False, 1), (2, False, 0), (60, True, 0)])
async def test_the_end_of_a_long_turn_rings_when_the_person_is_away(played, host, written, seconds, focused, rings):
    async with played() as screen:
        await screen.until(lambda: host.sent(WatchInbox))
        if not focused:
            screen.chat.post_message(events.AppBlur())
        host.tell(RunStarted("1", "a", "a", "v", "chat", {}, at=100))
        await screen.shows("Working")
        host.tell(TurnEnded(at=100 + seconds))
        await screen.hides("Working")
        host.tell(Noted("Last", code="notification"))
        await screen.until(lambda: "Last" in "".join(written))
        assert ("has finished" in "".join(written), written.count("\a")) == (rings, rings + 1)


async def test_a_notification_rings(played, host, written):
    async with played() as screen:
        await screen.until(lambda: host.sent(WatchInbox))
        host.tell(Noted("Tea is ready", code="notification", shown=True))
        await screen.until(lambda: "\x1b]9;Berry: assistant: Tea is ready\x07" in written)


async def test_of_several_windows_one_alerts_for_each_request(home, written):
    hosts = [PlayedHost() for _ in range(3)]
    first, again = waiting("far", "Go on?"), Waiting("far", "Title", Requested("1.1", "watcher", "Again?", seq=9))
    async with AsyncExitStack() as windows:
        for host in hosts:
            screen = await windows.enter_async_context(open_chat(host, host.opening, home))
            await screen.until(lambda host=host: host.sent(WatchInbox))
        for inbox, word in (([], ""), ([first], "Go on?"), ([again], "Again?")):
            for host in hosts:
                host.deliver(Inbox(inbox))
            await screen.until(lambda word=word: word in "".join(written))
        await screen.pilot.pause()
    assert written.count("\a") == 2
