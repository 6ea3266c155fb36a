"""The time, as sessions see it. Tests and rehearsals bring a clock of their own."""

import asyncio
import time
from typing import Protocol

LONGEST_SLEEP_SECONDS = 60


class Clock(Protocol):
    def now(self) -> float: ...

    async def sleep_until(self, moment: float) -> None:
        """Sleep until `moment`. A clock that is set back meanwhile does not make the sleep longer."""


class SystemClock:
    now = staticmethod(time.time)

    async def sleep_until(self, moment: float) -> None:
        # The loop's timers stand still while the machine is suspended, so a long sleep looks at the clock again.
        elapsed_at = time.monotonic() + moment - time.time()
        while (left := min(moment - time.time(), elapsed_at - time.monotonic())) > 0:
            await asyncio.sleep(min(left, LONGEST_SLEEP_SECONDS))
