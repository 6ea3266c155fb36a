"""Keeping up with one session, for front ends that wait for things instead of drawing them."""

import asyncio
from collections.abc import Callable
from typing import Any

from berry_tui.base.failure import Failure, Problem
from berry_tui.protocol.client import Client
from berry_tui.protocol.commands import Open
from berry_tui.protocol.events import Ended, Event
from berry_tui.protocol.frames import AnyFrame, Delta, Link, Ready, Snapshot, Stalled, Update
from berry_tui.protocol.state import SessionState

REMEMBERED_RESULTS = 256


class Follower:
    def __init__(self, client: Client, on_frame: Callable[[AnyFrame], None]) -> None:
        self.client = client
        self.state = SessionState("")
        self.ready: Ready | None = None
        self.problem: Problem | None = None
        """What keeps the session from going on."""
        self.results: dict[str, Ended] = {}
        """How the latest runs ended."""
        self._on_frame = on_frame
        self._stalled_at = -1
        self._changed = asyncio.Event()
        self._pump: asyncio.Task[None] | None = None

    @property
    def stalled(self) -> bool:
        return self._stalled_at == self.state.seq

    async def open(self, opening: Open) -> None:
        self._pump = asyncio.create_task(self._pump_frames())
        await self.client.request(opening)
        self.catch_up()

    async def close(self) -> None:
        if self._pump:
            self._pump.cancel()
        await self.client.close()

    def catch_up(self) -> None:
        for frame in self.client.take():
            self._apply(frame)

    async def until(self, condition: Callable[[], Any]) -> None:
        """Wait for a condition, or raise what keeps the session from meeting it."""
        self.catch_up()
        while not condition():
            if self.problem:
                raise Failure.of(self.problem)
            assert self._pump
            if self._pump.done():
                self._pump.result()
            self._changed.clear()
            await self._changed.wait()

    async def _pump_frames(self) -> None:
        try:
            while True:
                for frame in await self.client.receive():
                    self._apply(frame)
        finally:
            self._changed.set()

    def _apply(self, frame: AnyFrame) -> None:
        match frame:
            case Snapshot():
                self.state = frame.state
                self._note_results(*frame.page.events)
                if frame.owner:
                    self.problem = Problem(
                        "owned",
                        f"Session {frame.state.id} is in use by process {frame.owner}. Wait for it, or stop it.",
                    )
            case Update():
                for event in frame.events:
                    self.state.apply(event)
                    self._note_results(event)
            case Delta():
                self.state.add_delta(frame.call, frame.text, frame.reasoning)
            case Ready():
                self.ready, self.problem = frame, frame.problem
            case Link() if frame.problem:
                self.problem = frame.problem
            case Stalled():
                self._stalled_at = frame.seq
        self._on_frame(frame)
        self._changed.set()

    def _note_results(self, *events: Event) -> None:
        self.results |= {event.call: event for event in events if isinstance(event, Ended) and "." not in event.call}
        while len(self.results) > REMEMBERED_RESULTS:
            del self.results[next(iter(self.results))]
