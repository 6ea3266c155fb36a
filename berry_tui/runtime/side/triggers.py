"""Turning a trigger's deliveries into runs and messages. A trigger is a schedule that has no times of its own.

A delivery leaves its queue in the same commit as the run or the message that it becomes, so it is handled once.
"""

import asyncio
from collections.abc import Awaitable, Callable

import msgspec
from msgspec.structs import replace

from berry_tui.base.failure import Failure
from berry_tui.base.masking import masked
from berry_tui.base.paused import PAUSED
from berry_tui.base.text import one_line
from berry_tui.base.values import as_text
from berry_tui.protocol.events import Noted, Posted
from berry_tui.protocol.values import Schedule
from berry_tui.runtime.activity import Activity
from berry_tui.runtime.builds import Builds
from berry_tui.runtime.ledger import Ledger
from berry_tui.runtime.side.schedules import Schedules, allowance_of
from berry_tui.store.deliveries import Queue

Post = Callable[[Posted], None]


class Webhooks(msgspec.Struct, frozen=True):
    """How a session reaches whoever serves webhooks. A rehearsal has nobody."""

    listen: Callable[[], Awaitable[int]] | None
    """Has them served, and gives the port."""


class Deliveries:
    def __init__(self, journal: Ledger, activity: Activity, builds: Builds, schedules: Schedules) -> None:
        self._journal = journal
        self._activity = activity
        self._builds = builds
        self._schedules = schedules

    def standing(self, trigger: Schedule) -> Schedule | None:
        """The trigger as it is now, unless it has been paused, stopped, replaced or deleted."""
        now = self._journal.state.schedules.get(trigger.id)
        return now if now and (now.version, now.status) == (trigger.version, "active") else None

    async def run_all(self, trigger: Schedule, queue: Queue, is_paused: Callable[[], bool]) -> None:
        """Run the entry for each delivery, one at a time. It returns once the last run has ended."""
        await self._until_free(trigger)
        linked = None
        while deliveries := await queue.oldest():
            try:
                linked = linked or await self._builds.stored(trigger.revision)
            except Failure as failure:
                if failure.code == "storage":
                    raise
                return self.stop(trigger, failure.message)
            for delivery in deliveries:
                if not (now := self.standing(trigger)):
                    return None
                if is_paused():  # A run that began now would keep the old source through a restart.
                    raise Failure("paused", PAUSED)
                self._schedules.launch(replace(now, retrying=delivery.retried), linked, masked(delivery.input))
                queue.take(delivery)
                await self._until_free(trigger)
            await self._journal.flush()
        return None

    async def _until_free(self, trigger: Schedule) -> None:
        journal = self._journal
        while (now := journal.state.schedules.get(trigger.id)) and now.running and not journal.closed:
            # In a task of the session's own, which ends if the session is closed.
            await asyncio.wait([self._activity.spawn(self._schedules.next_end())])
        if journal.closed:
            await journal.flush()

    async def send_all(self, trigger: Schedule, queue: Queue, post: Post, read: Callable[[], Awaitable[None]]) -> None:
        """Send each delivery once the one before has been `read`, so that pausing holds back all the rest."""
        await read()
        while deliveries := await queue.oldest():
            for delivery in deliveries:
                if not (now := self.standing(trigger)):
                    return
                assert now.trigger
                message = Posted(delivery.input, "outside", queued=True, allowance=allowance_of(now))
                message.origin, problem = now.trigger.origin, None
                try:
                    post(message)
                except Failure as failure:
                    if failure.code == "port_limit":
                        self._journal.notice(f"The deliveries of {message.origin} wait. {failure.message}")
                    if failure.code in ("port_limit", "storage"):
                        raise
                    problem, start = failure.problem, one_line(as_text(delivery.input), 500)
                    text = f"A delivery of {message.origin} was not taken: {failure.message} It was: {start}"
                    self._journal.record(Noted(text, "error", failure.code, shown=True))
                    now = replace(now, retrying=delivery.retried)
                    self._schedules.keep_failed(now, delivery.input, now.revision)
                queue.take(delivery)
                if problem or now.failures:
                    self._schedules.settle(now, problem)
                await read()
            await self._journal.flush()

    def stop(self, trigger: Schedule, why: str) -> None:
        """Stop a trigger that cannot go on, and tell the person. Its deliveries stay."""
        if now := self.standing(trigger):
            self._schedules.stop(now, f"The trigger {now.name} has stopped. {why}")
