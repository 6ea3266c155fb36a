"""A program's hold on one session of a host in its own process."""

import asyncio
import os
from collections.abc import Callable
from typing import Any, cast

from berry_tui.base.failure import Failure
from berry_tui.base.problem import Problem
from berry_tui.host.host import Host
from berry_tui.host.ownership import OwnedElsewhere
from berry_tui.host.watching import Peer
from berry_tui.protocol import commands
from berry_tui.protocol.events import AnyEvent
from berry_tui.protocol.frames import AnyFrame, Delta, Ready, Snapshot, Stalled, Update
from berry_tui.runtime.session import Session

CLOSED = Problem("closed", "The runtime was closed. Open another, and resume the session there.")


class Attachment:
    """It reads the session's own state instead of folding a copy, so that a step costs next to nothing more."""

    live: Session

    def __init__(self, host: Host) -> None:
        self.host = host
        self.peer = Peer(self._hear, os.environ)
        self.seq = 0
        """The last event that is on disk."""
        self.problem: Problem | None = None
        self.on_event: Callable[[AnyEvent], None] = lambda event: None
        self.on_text: Callable[[str], object] | None = None
        self.changed = asyncio.Event()
        self._stalled_at = -1

    @property
    def stalled(self) -> bool:
        return self._stalled_at == self.live.state.seq and self.live.activity.quiet

    async def open(self, opening: commands.Open) -> None:
        self.host.join(self.peer)
        await self.request(opening)
        if not self.peer.session:
            raise Failure.of(self.problem or CLOSED)

    async def request(self, command: commands.Command[commands.Result]) -> commands.Result:
        if self.problem is CLOSED:
            raise Failure.of(CLOSED)
        return cast(commands.Result, await self.host.handle(self.peer, command))

    async def until(self, condition: Callable[[], Any]) -> None:
        while not condition():
            if self.problem:
                raise Failure.of(self.problem)
            self.changed.clear()
            await self.changed.wait()

    def leave(self) -> None:
        self.host.leave(self.peer)

    def close(self) -> None:
        self.problem = CLOSED
        self.changed.set()

    def _hear(self, frame: AnyFrame) -> None:
        match frame:
            case Delta():
                if self.on_text and frame.text:
                    # Later, so that a fault in the program's callback cannot fail the model's request.
                    asyncio.get_running_loop().call_soon(self.on_text, frame.text)
                return
            case Update():
                for event in frame.events:
                    self.on_event(event)
                self.seq = frame.events[-1].seq
            case Snapshot():
                # After a failure of the disk, the host shows the session afresh.
                self.seq = frame.state.seq
                if self.peer.session:
                    self.live = self.peer.session
                if frame.owner:
                    self.problem = OwnedElsewhere(frame.state.id, frame.owner).problem
            case Stalled():
                self._stalled_at = frame.seq
            case Ready() if self.problem is not CLOSED:
                self.problem = frame.problem
        self.changed.set()
