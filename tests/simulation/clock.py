"""A clock on which long waits cost nothing."""

import asyncio

BEGINNING = 1_800_000_000.0
TICK_SECONDS = 1e-5
BRIEF_SECONDS = 0.1
"""A sleep this short is really slept, so that it races with other work."""
HORIZON_SECONDS = 3600
"""A longer sleep never ends."""


class Clock:
    """Apart from brief sleeps, time passes only when the person calls `jump`."""

    def __init__(self, now):
        self.on_sleep = lambda: None
        self._now = now
        self._sleepers = {}

    def now(self):
        self._now += TICK_SECONDS
        return self._now

    async def sleep_until(self, moment):
        if (left := moment - self._now) <= BRIEF_SECONDS:
            await asyncio.sleep(left)
            self._now = max(self._now, moment)
            return
        woken = asyncio.Event()
        self._sleepers[woken] = moment
        self.on_sleep()
        try:
            await woken.wait()
        finally:
            del self._sleepers[woken]

    @property
    def ahead(self):
        """The moments within the horizon that something sleeps for."""
        moments = (moment for woken, moment in self._sleepers.items() if not woken.is_set())
        return [moment for moment in moments if moment - self._now < HORIZON_SECONDS]

    def jump(self):
        self._now = max(self._now, min(self.ahead, default=0))
        for woken, moment in self._sleepers.items():
            if moment <= self._now:
                woken.set()
