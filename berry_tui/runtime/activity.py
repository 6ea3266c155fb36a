"""A session's asyncio tasks, and whether any of its work can go on without the person."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from berry_tui.protocol.frames import Stalled
from berry_tui.runtime.clock import Clock
from berry_tui.store.journal import Journal

BREATH_SECONDS = 0.002


class Waiter(Protocol):
    """Something that can be parked until a condition holds. Whoever changes the condition wakes it."""

    async def wait_until(self, condition: Callable[[], object]) -> None: ...

    def wake(self) -> None: ...


class Sleeper:
    """A waiter outside any step."""

    def __init__(self) -> None:
        self._woken = asyncio.Event()

    async def wait_until(self, condition: Callable[[], object]) -> None:
        while not condition():
            self._woken.clear()
            await self._woken.wait()

    def wake(self) -> None:
        self._woken.set()


class Broadcast:
    """News that any number of waiters can listen for."""

    def __init__(self) -> None:
        self._sent = 0
        self._waiters: dict[object, Waiter] = {}

    def send(self) -> None:
        self._sent += 1
        for waiter in self._waiters.values():
            waiter.wake()

    @contextmanager
    def waking(self, waiter: Waiter) -> Iterator[Callable[[], bool]]:
        """Wake `waiter` at each `send` during the block. Gives a function that says whether there was one."""
        before, key = self._sent, object()
        self._waiters[key] = waiter
        try:
            yield lambda: self._sent != before
        finally:
            del self._waiters[key]


class Activity:
    def __init__(self, journal: Journal, clock: Clock) -> None:
        self._journal = journal
        self._clock = clock
        self.now = clock.now
        self.on_quiet: Callable[[], None] = lambda: None
        self._tasks: set[asyncio.Task[Any]] = set()
        self._active = 0
        self._breathed = 0.0
        self._cancelled = False

    @property
    def quiet(self) -> bool:
        """Whether no step is active, so that nothing will happen until the person acts."""
        return not self._active

    def count_active(self, change: int) -> None:
        self._active += change
        self.announce_if_quiet()

    @contextmanager
    def working(self) -> Iterator[None]:
        """Count the session as active during the block."""
        self.count_active(1)
        try:
            yield
        finally:
            self.count_active(-1)

    def announce_if_quiet(self) -> None:
        """Tell clients that the session is stalled. They must hear it again after each new event."""
        if self.quiet and not self._cancelled:
            self.spawn(self._announce_quiet())

    async def _announce_quiet(self) -> None:
        journal, seq = self._journal, -1
        while self.quiet and seq != journal.state.seq:
            seq = journal.state.seq
            await journal.flush()
        if self.quiet:
            journal.tell(Stalled(seq))
            self.on_quiet()

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def work_on(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Do something outside any step, during which the session is not quiet."""
        self.count_active(1)
        task = self.spawn(work)
        task.add_done_callback(lambda _: self.count_active(-1))
        return task

    async def until(self, condition: Callable[[], bool]) -> None:
        """Wait, outside any step, for a condition on the state. It fails if the session closes first."""
        if condition():
            return
        met = asyncio.Event()

        def hear(frame: object) -> None:
            if condition():
                met.set()

        async def wait() -> None:
            await met.wait()

        self._journal.listeners.append(hear)
        try:
            await asyncio.wait([self.spawn(wait())])
        finally:
            met.set()
            self._journal.listeners.remove(hear)
        await self._journal.flush()

    async def unwound(self) -> None:
        """Wait until the code of the steps that have been stopped has ended too."""
        if stopped := [task for task in self._tasks if task.cancelling()]:
            await asyncio.wait(stopped)

    def after(self, start: float, seconds: float) -> float:
        """When a wait that is on record ends. A clock that has been set back since its start makes it no longer."""
        return min(start, self.now()) + seconds

    @contextmanager
    def alarm(self, moment: float, ring: Callable[[], None]) -> Iterator[Callable[[], bool]]:
        """Call `ring` at `moment`, unless the block has ended. Gives a function that says whether it has rung."""
        rung = False

        async def wait() -> None:
            nonlocal rung
            await self._clock.sleep_until(moment)
            rung = True
            ring()

        task = self.work_on(wait())
        try:
            yield lambda: rung
        finally:
            task.cancel()

    async def breathe(self) -> None:
        """Let other work and the disk have their turn, if they have not had one lately."""
        if (now := time.monotonic()) - self._breathed > BREATH_SECONDS:
            self._breathed = now
            await asyncio.sleep(0)
            await self._journal.database.keep_up()

    def cancel(self) -> list[asyncio.Task[Any]]:
        """Cancel all the session's tasks, and return them for the caller to await."""
        self._cancelled = True
        for task in self._tasks:
            task.cancel()
        return list(self._tasks)
