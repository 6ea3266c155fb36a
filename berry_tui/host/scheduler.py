"""Firing schedules. None is held in memory: the database says which is due next."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress

from berry_tui.base.failure import Failure
from berry_tui.host.ownership import Owned, OwnedElsewhere
from berry_tui.runtime.clock import Clock
from berry_tui.runtime.session import Session
from berry_tui.store.database import Database
from berry_tui.store.listing import counted_after, listed_with_lost_schedule, next_due

BATCH = 64
RETRY_SECONDS = 2
"""How soon to look again at a schedule that is due, but whose session waits or is owned by another process."""
FAULT_SECONDS = 60
DRIFT_SECONDS = 1
"""A clock that is this little behind has not been set back."""

log = logging.getLogger(__name__)


class Scheduler:
    def __init__(self, database: Database, clock: Clock, owned: Owned, is_paused: Callable[[], bool]) -> None:
        self.waiting = True
        """Some schedule has a start ahead."""
        self._database = database
        self._clock = clock
        self._owned = owned
        self._is_paused = is_paused
        self._changed = asyncio.Event()
        self._put_off: dict[str, float] = {}
        self._reached = 0.0
        """The latest time that has come, by the clock as it was at the last look."""
        self._unchecked = True
        """The clock may have been set back under some schedule."""
        self._replaced = True
        """A schedule may have replaced that of a session which is closed."""
        self._task = asyncio.create_task(self._run())

    def wake(self, *, replaced: bool = False) -> None:
        self._replaced |= replaced
        self.waiting = True
        self._changed.set()

    def try_again(self) -> None:
        self._put_off.clear()
        self._unchecked = True
        self.wake()

    def close(self) -> None:
        self._task.cancel()

    async def _run(self) -> None:
        clock = self._clock
        while True:
            self._changed.clear()
            try:
                soonest = await self._fire_due()
            except Exception as error:  # noqa: BLE001 - Nothing may end the firing of schedules.
                report("Schedules wait", error)
                soonest = clock.now() + FAULT_SECONDS
            self.waiting = soonest is not None or self._changed.is_set()
            self._owned.on_change()
            alarm = asyncio.create_task(self._ring_at(soonest)) if soonest is not None else None
            try:
                await self._changed.wait()
            finally:
                if alarm:
                    alarm.cancel()

    async def _ring_at(self, moment: float) -> None:
        clock = self._clock
        if clock.now() >= self._reached - DRIFT_SECONDS:  # Or it was set back during the look.
            await clock.sleep_until(moment)
            self._reached = max(self._reached, moment)
        self._changed.set()

    async def _fire_due(self) -> float | None:
        """Fire what is due, and say when to look again."""
        database = self._database
        replaced, self._replaced = self._replaced, False
        await database.flush()
        if replaced:
            await self._drop_replaced()
        if self._is_paused():
            return None  # Whoever lets the work go on wakes the host. What is due by then fires once.
        now = self._clock.now()
        reached, self._reached = self._reached, now
        if self._unchecked or now < reached - DRIFT_SECONDS:
            await self._follow_clock(now, reached)
        # The upper bound matters once the clock has been set back.
        self._put_off = {one: until for one, until in self._put_off.items() if now < until <= now + FAULT_SECONDS}
        later = [*self._put_off.values(), *([now + FAULT_SECONDS] if self._unchecked else [])]
        for due, session, schedule in await next_due(database, BATCH + len(self._put_off)):
            if schedule in self._put_off:
                continue
            later.append(due)
            if due > now:
                break
            try:
                if not await self._fire(session, schedule):
                    self._put_off[schedule] = now + RETRY_SECONDS
            except OwnedElsewhere:
                self._put_off[schedule] = now + RETRY_SECONDS
            except Exception as error:  # noqa: BLE001 - It must not hold up the others.
                report(f"Schedule {schedule} waits", error)
                self._put_off[schedule] = now + FAULT_SECONDS
        # What cannot be stored stays due, and would be fired again at once.
        await database.flush()
        return min(later, default=None)

    async def _drop_replaced(self) -> None:
        """Otherwise lists would show such a session as waiting for its next start, until somebody opened it."""
        for session in await listed_with_lost_schedule(self._database):
            with suppress(Failure):  # Whoever next opens it drops them.
                async with self._owned.holding(session) as home:
                    await home.schedules.drop_replaced()

    async def _follow_clock(self, now: float, reached: float) -> None:
        self._unchecked, missed = True, False
        for session, schedule in await counted_after(self._database, now):
            try:
                async with self._owned.holding(session) as home:
                    home.schedules.follow_clock(schedule, reached)
            except Exception as error:  # noqa: BLE001 - It must not hold up the others.
                report(f"Schedule {schedule} is ahead of the clock", error)
                missed = True
        await self._database.flush()
        self._unchecked = missed

    async def _fire(self, session_id: str, schedule_id: str) -> bool:
        """Fire a schedule, and say whether that changed it. If not, its row is still due."""
        async with self._owned.holding(session_id) as home:
            before = home.state.schedules.get(schedule_id)
            await home.schedules.drop_replaced()
            home.schedules.follow_clock(schedule_id)
            schedule = home.state.schedules.get(schedule_id)
            if schedule and schedule.session:
                await self._send(home, schedule_id, schedule.session)
            elif schedule:
                await home.schedules.start_occurrence(schedule)
            return home.state.schedules.get(schedule_id) != before

    async def _send(self, home: Session, schedule_id: str, target_id: str) -> None:
        try:
            async with self._owned.holding(target_id) as target:
                home.schedules.send_occurrence(schedule_id, target.state, target.agent.post)
        except OwnedElsewhere:
            raise
        except Failure as failure:
            home.schedules.skip_occurrence(schedule_id, failure.problem)


def report(what: str, error: Exception) -> None:
    if isinstance(error, Failure):
        log.error("%s: %s", what, error.message)
    else:
        log.error("%s", what, exc_info=error)
