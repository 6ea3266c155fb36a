"""A time limit that does not count the time for which this process was suspended."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

_TICK_SECONDS = 0.5
_LATE_SECONDS = 0.25
"""A tick that comes later than this shows that the process has not been running."""


@asynccontextmanager
async def awake_timeout(seconds: float, paused: Callable[[], bool] = lambda: False) -> AsyncIterator[None]:
    """Like `asyncio.timeout`. After a suspension, what has finished meanwhile is noticed before the limit is.

    Nor does it count the time for which `paused` is true.
    """
    loop = asyncio.get_running_loop()
    timer: asyncio.TimerHandle

    def tick(left: float) -> asyncio.TimerHandle:
        step = min(left, _TICK_SECONDS)
        return loop.call_later(step, ticked, left, step, loop.time() + step)

    def ticked(left: float, step: float, due: float) -> None:
        nonlocal timer
        if (late := loop.time() - due) <= _LATE_SECONDS and not paused():
            left -= step + late
        if left > 0:
            timer = tick(left)
        else:
            limit.reschedule(loop.time())

    async with asyncio.timeout(None) as limit:
        timer = tick(seconds)
        try:
            yield
        finally:
            timer.cancel()
