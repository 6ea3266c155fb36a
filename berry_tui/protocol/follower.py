"""What a client knows of the session that it has open. Every front end has its frames folded here, and only here."""

import asyncio
from collections.abc import Callable, Iterator
from typing import Any

from berry_tui.base.failure import Failure
from berry_tui.base.problem import Problem
from berry_tui.protocol import events
from berry_tui.protocol.client import Client
from berry_tui.protocol.commands import Command, Open, Result
from berry_tui.protocol.frames import (
    AnyFrame,
    Delta,
    Inbox,
    Link,
    Printed,
    Progress,
    Ready,
    Snapshot,
    Stalled,
    Update,
    Waiting,
)
from berry_tui.protocol.state import SessionState
from berry_tui.protocol.values import Settings

REMEMBERED_RESULTS = 256


class Follower:
    def __init__(
        self, client: Client, on_frame: Callable[[AnyFrame], None], on_batch: Callable[[], None] = lambda: None
    ) -> None:
        """`on_frame` is called once a frame has been folded, and `on_batch` after those that came together."""
        self.client = client
        self.on_frame = on_frame
        self.on_batch = on_batch
        self.opening = Open()
        """What the first session was opened with."""
        self.state = SessionState("")
        self.ready: Ready | None = None
        self.problem: Problem | None = None
        """What keeps the session from going on."""
        self.link: Link | None = None
        """Set while the host is out of reach."""
        self.owner = 0
        """The id of another process that owns the session."""
        self.progress = Progress()
        self.stored = False
        """The session has had a message, and so can be opened again."""
        self.results: dict[str, events.Ended] = {}
        """How the latest runs ended."""
        self.last_run = ""
        self.tails: dict[str, str] = {}
        """The last lines that each running tool has printed."""
        self.inbox: list[Waiting] = []
        self._stalled_at = -1
        self._changed = asyncio.Event()
        self._pump: asyncio.Task[None] | None = None

    @property
    def id(self) -> str:
        return self.state.id

    @property
    def readiness(self) -> Ready:
        """`ready`, or an empty one until that comes."""
        return self.ready or Ready()

    @property
    def stalled(self) -> bool:
        """Nothing will happen until the person writes or answers."""
        return self._stalled_at == self.state.seq

    @property
    def live(self) -> bool:
        """The state is that of now, and this client will hear of changes."""
        return self.link is None and not self.owner

    def requests_in_turn(self) -> Iterator[events.Requested]:
        """The requests that the turn itself waits for, as opposed to its tasks."""
        for request in self.state.requests.values():
            in_task = any(work.task for work in self.state.lineage(request.call))
            if not in_task and self.state.is_main(events.run_of(request.call)):
                yield request

    def listen(self) -> asyncio.Task[None]:
        """Fold frames as they come, in a task that ends only if a listener fails."""
        self._pump = self._pump or asyncio.create_task(self._pump_frames())
        return self._pump

    async def open(self, opening: Open) -> None:
        self.opening = opening
        self.listen()
        await self.request(opening)

    async def switch(self, session: str, settings: Settings | None = None) -> None:
        """Follow another session instead, or a new one with these settings."""
        first = self.opening
        opening = Open(settings or Settings(), session, attended=first.attended, trace=first.trace)
        opening.usual_mode = first.usual_mode
        await self.request(opening)

    async def request(self, command: Command[Result], *, mends: bool = False) -> Result:
        """Carry out a command, and fold what it led to.

        One that `mends` makes the host get the agent ready again, so the last problem is forgotten until it is retold.
        """
        if mends:
            self.problem = None
        result = await self.client.request(command)
        self.catch_up()
        return result

    async def close(self) -> None:
        if self._pump:
            self._pump.cancel()
        await self.client.close()

    def catch_up(self) -> None:
        self._fold_all(self.client.take())

    async def until(self, condition: Callable[[], Any]) -> None:
        """Wait for a condition, or raise what keeps the session from meeting it."""
        self.catch_up()
        while not condition():
            if self.problem:
                raise Failure.of(self.problem)
            await self.next_change()

    async def next_change(self) -> None:
        if (pump := self.listen()).done():
            pump.result()
        self._changed.clear()
        await self._changed.wait()

    async def _pump_frames(self) -> None:
        try:
            while True:
                self._fold_all(await self.client.receive())
        finally:
            self._changed.set()

    def _fold_all(self, frames: list[AnyFrame]) -> None:
        for frame in frames:
            self._fold(frame)
            self.on_frame(frame)
        if frames:
            self.on_batch()
            self._changed.set()

    def _fold(self, frame: AnyFrame) -> None:
        match frame:
            case Delta():
                self.state.add_delta(frame.call, frame.text, frame.reasoning)
            case Update():
                for event in frame.events:
                    self.state.apply(event)
                    self._note(event)
            case Snapshot():
                self._start_from(frame)
            case Ready():
                self.ready, self.problem = frame, frame.problem
            case Progress():
                self.progress = frame
            case Printed() if frame.call in self.state.work:
                self.tails[frame.call] = frame.tail
            case Inbox():
                self.inbox = frame.waiting
            case Link():
                self.link, self.problem = frame, frame.problem or self.problem
            case Stalled():
                self._stalled_at = frame.seq

    def _start_from(self, snapshot: Snapshot) -> None:
        state = snapshot.state
        if state.id != self.id:
            self.ready, self.problem, self.results, self._stalled_at = None, None, {}, -1
        self.state, self.owner, self.link, self.progress, self.tails = state, snapshot.owner, None, Progress(), {}
        for event in snapshot.page.events:
            self._note(event)
        self.last_run = state.main_run.id if state.main_run else ""
        self.stored = bool(snapshot.page.events or state.mail or state.runs or state.keys)
        if snapshot.owner:
            self.problem = Problem(
                "owned", f"Session {state.id} is in use by process {snapshot.owner}. Wait for it, or stop it."
            )

    def _note(self, event: events.Event) -> None:
        self.stored = self.stored or event.shown or isinstance(event, events.Posted)
        if isinstance(event, events.RunStarted) and event.shown:
            self.last_run = event.call
        elif isinstance(event, events.Ended):
            self.tails.pop(event.call, None)
            if "." not in event.call:
                self.results[event.call] = event
                if len(self.results) > REMEMBERED_RESULTS:
                    del self.results[next(iter(self.results))]
