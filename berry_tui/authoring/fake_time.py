"""Time that moves only when it is told to, and an event loop that says when nothing can run."""

import asyncio
import heapq
import itertools
import selectors
from collections.abc import Callable


class FakeClock:
    def __init__(self, start: float) -> None:
        self._now = start
        self._order = itertools.count()
        self._sleepers: list[tuple[float, int, asyncio.Future[None]]] = []

    def now(self) -> float:
        return self._now

    async def sleep_until(self, moment: float) -> None:
        if moment > self._now:
            woken = asyncio.get_running_loop().create_future()
            heapq.heappush(self._sleepers, (moment, next(self._order), woken))
            await woken

    async def sleep(self, seconds: float) -> None:
        await self.sleep_until(self._now + seconds)

    def wake_next(self, until: float | None = None) -> bool:
        """Wake the sleeper that is due first. With none due by `until`, move to that moment instead."""
        while self._sleepers and (until is None or self._sleepers[0][0] <= until):
            moment, _, woken = heapq.heappop(self._sleepers)
            if not woken.done():
                self._now = moment
                woken.set_result(None)
                return True
        self._now = self._now if until is None else until
        return False


class _Selector(selectors.DefaultSelector):
    waiting: tuple[Callable[[], bool], asyncio.Future[None]] | None = None

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        # The loop passes 0 while it has callbacks to run.
        if timeout != 0 and self.waiting and not self.waiting[1].done() and self.waiting[0]():
            self.waiting[1].set_result(None)
            timeout = 0
        return super().select(timeout)


class IdleLoop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        self.__selector = _Selector()  # Mangled, so that no attribute of asyncio's own can replace it.
        super().__init__(self.__selector)

    async def idle(self, condition: Callable[[], bool]) -> None:
        """Return once every other task is blocked and `condition` holds. One task at a time may wait."""
        self.__selector.waiting = condition, self.create_future()
        try:
            await self.__selector.waiting[1]
        finally:
            self.__selector.waiting = None
