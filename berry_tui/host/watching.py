"""Following a session from a snapshot onwards, with no event missed or heard twice."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from berry_tui.base.failure import Failure
from berry_tui.base.values import JsonObject
from berry_tui.protocol import commands
from berry_tui.protocol.events import parent_of, run_of
from berry_tui.protocol.following import STEP_KINDS, seen_from
from berry_tui.protocol.frames import AnyFrame, Delta, Followed, Page, Snapshot, Update
from berry_tui.protocol.state import SessionState
from berry_tui.protocol.work import Stream
from berry_tui.runtime.session import Session
from berry_tui.runtime.trace import Tracer
from berry_tui.store.history import History, field

PRESENT_SECONDS = 600

_BY_HAND = (commands.Focus, commands.Send, commands.Answer, commands.Shell, commands.Press, commands.Interrupt)

Listener = Callable[[AnyFrame], None]


class Peer:
    """A client, as the host knows it."""

    def __init__(self, send: Listener, environment: Mapping[str, str]) -> None:
        self.send = send
        self.environment = environment
        self.pid = os.getpid()
        self.is_person = True
        """False for a program that Berry started. The host finds out when it joins."""
        self.session: Session | None = None
        self.listeners: list[Listener] = []
        self.following = ""
        self.watches_inbox = False
        self._branch: asyncio.Task[None] | None = None
        self._focused = True
        self._covered = False
        self._last_used = 0.0
        self.turn = asyncio.Lock()
        """Its commands reach their sessions in the order sent, and none overtakes an `Open`."""

    @property
    def present_until(self) -> float:
        """Until when the person counts as being at this client. A terminal keeps the focus when they walk away."""
        return self._last_used + PRESENT_SECONDS if self._focused and self.is_person and self.session else 0

    @property
    def reading(self) -> bool:
        """The person has this client's session in view."""
        return self.is_person and self._focused and not self._covered

    def note_use(self, command: commands.Command[Any]) -> None:
        if isinstance(command, commands.Focus):
            self._focused, self._covered = command.focused, command.covered
        opens = isinstance(command, commands.Open) and command.attended and not command.again
        self._covered &= not opens
        if opens or isinstance(command, _BY_HAND):
            self._last_used = time.time()

    def watch_branch(self, folder: str) -> None:
        """An empty folder ends the watch."""
        if self._branch:
            self._branch.cancel()
        if folder:
            from berry_tui.host.checkout import follow_branch

            self._branch = asyncio.create_task(follow_branch(Path(folder), self.send))

    def hear(self, frame: AnyFrame) -> None:
        if isinstance(frame, Delta):
            stream = self.session.state.streams.get(frame.call) if self.session else None
            if not (stream and (stream.shown or parent_of(frame.call) == self.following)):
                return
        self.send(frame)


async def page_of(history: History, seq: int, after: int) -> Page:
    return await (history.shown_between(after, seq) if after else history.page(seq + 1))


async def page_of_call(history: History, call: str, before: int) -> Page:
    step = f"kind IN {STEP_KINDS} AND rtrim({field('call')}, '0123456789') = ?"
    end = f"kind = 'ended' AND {field('call')} = ?"
    page = await history.page(before, f"seq >= ? AND ({step} OR {end})", int(run_of(call)), f"{call}.", call)
    return Page([seen for event in page.events if (seen := seen_from(call, event))], page.more)


async def watch(session: Session, peer: Peer, after: int) -> None:
    state = msgspec.json.decode(msgspec.json.encode(session.state), type=SessionState)

    async def catch_up() -> None:
        peer.send(Snapshot(state, await page_of(session.journal.history, state.seq, after)))

    await _join(session, peer, catch_up, peer.hear)


async def follow(session: Session, peer: Peer, call: str) -> None:
    peer.following, seq = "", session.state.seq
    if not call:
        return
    await session.journal.flush()
    page = await page_of_call(session.journal.history, call, seq + 1)
    streams = {
        step: Stream(stream.name, stream.started, True, list(stream.text), list(stream.reasoning))
        for step, stream in session.state.streams.items()
        if parent_of(step) == call
    }
    peer.following = call
    peer.send(Followed(call, seq, page, streams))


async def trace_to_file(session: Session, peer: Peer, path: Path) -> None:
    try:
        path.touch(0o600)
    except OSError as error:
        raise Failure("usage", f"Cannot write the trace to {path}: {error.strerror}. Name another file.") from error

    def append(lines: list[JsonObject]) -> None:
        with path.open("ab") as file:
            file.write(msgspec.json.Encoder().encode_lines(lines))

    await trace(session, peer, append)


async def trace(session: Session, peer: Peer, write: Callable[[list[JsonObject]], None], after: int = 0) -> None:
    """Pass on the trace of what happens from now on or, for a client that comes back, `after` an event."""
    tracer, last = Tracer(), session.state.seq

    async def catch_up() -> None:
        async for event in session.journal.history.since(1, "seq <= ?", last):
            if (lines := tracer.apply(event)) and 0 < after < event.seq:
                write(lines)

    def hear(frame: AnyFrame) -> None:
        if isinstance(frame, Update):
            write([line for event in frame.events for line in tracer.apply(event)])

    await _join(session, peer, catch_up, hear)


async def _join(session: Session, peer: Peer, catch_up: Callable[[], Awaitable[None]], listener: Listener) -> None:
    """Add a listener with no gap: `catch_up` covers the events up to now, and `listener` gets all that follow."""
    last, listeners = session.state.seq, session.journal.listeners
    held: list[AnyFrame] = []
    listeners.append(held.append)
    try:
        await session.journal.flush()
        await catch_up()
    finally:
        listeners.remove(held.append)
    for frame in held:
        if not isinstance(frame, Update):
            listener(frame)
        elif later := [event for event in frame.events if event.seq > last]:
            listener(Update(later))
    if peer.session is session:
        listeners.append(listener)
        peer.listeners.append(listener)
