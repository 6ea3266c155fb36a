"""A session's schedules: their lifecycle, and their occurrences. A trigger is one that has no times."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from msgspec.structs import replace

from berry_tui.base.failure import Failure
from berry_tui.base.limits import COST_PER_DAY
from berry_tui.base.problem import Problem
from berry_tui.base.values import Json
from berry_tui.language.routine import Routine
from berry_tui.protocol.events import Ended, Noted, Posted, Purpose, Scheduled
from berry_tui.protocol.state import SessionState
from berry_tui.protocol.values import Allowance, Schedule
from berry_tui.runtime.builds import Builds
from berry_tui.runtime.contracts import check_input
from berry_tui.runtime.ledger import Ledger
from berry_tui.runtime.linking import Linked
from berry_tui.runtime.revisions import NO_SOURCE
from berry_tui.runtime.runs import Runs
from berry_tui.runtime.side.timing import advanced, corrected, following, starting_at
from berry_tui.runtime.steps.run import Run
from berry_tui.store.deliveries import Queue
from berry_tui.store.listing import schedule_ids

MOST_SCHEDULES = 1000
FAILURES_IN_A_ROW = 5
STOPPED = "schedule_failed"
"""The code of the note that a schedule has ended without doing its work. The person is notified of it."""
KEPT = "delivery_failed"
"""The code of the note that a delivery has failed, after one that did not."""
CHANGES = {
    "pause": ({"active", "paused", "failed"}, "paused"),
    "resume": ({"active", "paused", "failed"}, "active"),
    "delete": ({"active", "paused", "failed", "done"}, "deleted"),
}
"""The states that each change starts from, and the one that it leads to."""


def allowance_of(schedule: Schedule) -> Allowance:
    trigger = schedule.trigger
    outside, watch = (trigger.origin, trigger.queue if trigger.files else "") if trigger else ("", "")
    return Allowance(schedule.id, schedule.limits.get(COST_PER_DAY, 0), outside=outside, watch=watch)


class Schedules:
    def __init__(
        self,
        journal: Ledger,
        runs: Runs,
        builds: Builds,
        now: Callable[[], float],
        reach_scheduler: Callable[[], Awaitable[None]],
        first_notice: Callable[[], str],
    ) -> None:
        self._journal = journal
        self._state = journal.state
        self._runs = runs
        self._builds = builds
        self._now = now
        self._reach_scheduler = reach_scheduler
        self._first_notice = first_notice
        self._ended = asyncio.Event()

    def find(self, schedule_id: str) -> Schedule:
        if schedule_id not in self._state.schedules:
            known = ", ".join(self._state.schedules) or "none"
            raise Failure("no_schedule", f"This session has no schedule {schedule_id!r}. It has: {known}.")
        return self._state.schedules[schedule_id]

    async def create(self, schedule: Schedule) -> Schedule:
        """Give a schedule an id and record it. It replaces one that has the same `claim`."""
        await self._reach_scheduler()
        standing = self._state.schedules
        for done in [one for one in standing.values() if one.status == "done"]:
            self.update(done, status="deleted")
        if old := next((one for one in standing.values() if schedule.claim and one.claim == schedule.claim), None):
            schedule = replace(schedule, id=old.id, version=old.version + 1, running=old.running, retrying=old.retrying)
            if old.trigger and not schedule.trigger:
                self._queue(old).drop()
        elif len(standing) >= MOST_SCHEDULES:
            raise Failure("too_large", f"A session holds up to {MOST_SCHEDULES} schedules. Delete some.")
        else:
            schedule = replace(schedule, id=os.urandom(4).hex())
        self._journal.record(Scheduled(schedule, created=True), synced=True)
        self.retry_on_new_source(schedule)
        if text := self._first_notice():
            self._journal.notice(text)
        return schedule

    def update(self, schedule: Schedule, **changes: Any) -> Schedule:
        schedule = replace(schedule, **changes)
        self._journal.record(Scheduled(schedule))
        return schedule

    def _queue(self, schedule: Schedule) -> Queue:
        assert schedule.trigger
        return Queue(self._journal.database, schedule.trigger.queue, self._state.id)

    def retry_on_new_source(self, schedule: Schedule) -> None:
        """Give a trigger the deliveries that have failed on another revision than the one that it has now."""
        if schedule.trigger:
            self._queue(schedule).retry_failed(but_on=schedule.revision)

    def keep_failed(self, trigger: Schedule, input: Json, revision: str, *, unknown: bool = False) -> None:
        """Call it before `settle`. The delivery is not tried again unasked, since its work may have had effects.

        With `unknown`, a crash has cut one of those short. Then new source is no reason to try again either.
        """
        assert trigger.trigger
        self._queue(trigger).keep_failed(input, "" if unknown else revision, self._now())
        if not (trigger.failures or trigger.retrying):
            resume = f"'berry schedules resume {trigger.id}'"
            check = f"One of its steps may have taken effect. Check that first, since {resume} does it all again."
            fix = check if unknown else f"Fix the cause, then run {resume} to run it again."
            text = f"A delivery of {trigger.trigger.origin} has failed, and is kept. {fix}"
            self._journal.record(Noted(text, code=KEPT, shown=True))

    async def change(self, schedule_id: str, what: str, *, by: str = "") -> Schedule:
        """`by` is the schedule whose own work asks for the change, if any."""
        retries = False
        if what == "resume":
            await self._reach_scheduler()
            # Work that fails after it has resumed its own trigger would go round for ever.
            if (found := self.find(schedule_id)).trigger and by != schedule_id:
                await self._journal.flush()
                retries = await self._queue(found).has_failed()
            if (found := self.find(schedule_id)).status == "failed" or retries:
                await self._take_fix(found)
        schedule, (sources, status) = self.find(schedule_id), CHANGES[what]
        if schedule.status not in sources:
            raise Failure("invalid_input", f"Cannot {what} schedule {schedule_id}: it is {schedule.status}.")
        if status == "active" and schedule.status != status and not schedule.trigger:
            schedule = corrected(schedule, now := self._now())
            if schedule.next is None or schedule.next <= now:
                # What it would have done while paused is not made up for, unless it has only one start.
                schedule = starting_at(schedule, following(schedule, now) or now, now)
        if retries and schedule.trigger:
            self._queue(schedule).retry_failed()
        return self.update(schedule, status=status, failures=0, version=schedule.version + 1)

    async def _take_fix(self, schedule: Schedule) -> None:
        """Move a schedule that has failed to the current source. If that is gone, the cause may have been elsewhere."""
        if not schedule.revision:
            return
        try:
            successor = await self._builds.successor(schedule.revision, schedule.routine)
        except Failure as failure:
            if failure.code != NO_SOURCE:
                raise
        else:
            if self.find(schedule.id) is schedule and (moved := self.moved(schedule, *successor)) is not schedule:
                self.update(moved)

    def moved(self, schedule: Schedule, linked: Linked, routine: Routine) -> Schedule:
        """A schedule as it would be on another revision, to be recorded with `update`."""
        if linked.revision == schedule.revision:
            return schedule
        try:
            if not schedule.trigger:
                check_input(routine, schedule.input)
        except Failure as failure:
            fix = f"Change it back, or delete the schedule {schedule.id} and make it again."
            raise Failure(failure.code, f"{failure.message.removesuffix('.')}. {fix}") from None
        self._builds.keep(linked)
        return replace(schedule, revision=linked.revision, routine=routine.id, version=schedule.version + 1)

    def follow_clock(self, schedule_id: str, reached: float = 0) -> None:
        """Move the next start, if the clock has been set back or has returned."""
        schedule = self._state.schedules.get(schedule_id)
        if schedule and (moved := corrected(schedule, self._now(), reached)) != schedule:
            self.update(moved)

    async def drop_replaced(self) -> None:
        """Forget the schedules whose keys other sessions have taken since."""
        if keyed := [schedule.id for schedule in self._state.schedules.values() if schedule.claim]:
            await self._journal.flush()
            standing = await schedule_ids(self._journal.database, self._state.id)
            for schedule in (self._state.schedules.get(one) for one in keyed if one not in standing):
                if schedule:
                    self.update(schedule, status="deleted")

    async def start_occurrence(self, schedule: Schedule) -> None:
        """Start a run of a due schedule, even if a key or a file is missing: the step that needs it waits."""
        try:
            linked = await self._builds.stored(schedule.revision)
            # It may have been replaced meanwhile, by one of another revision.
            if not (due := self._due(schedule.id)) or due.revision != schedule.revision:
                return
            self.launch(advanced(due, self._now()), linked, due.input)
        except Failure as failure:
            self.skip_occurrence(schedule.id, failure.problem)

    def launch(self, due: Schedule, linked: Linked, input: Json) -> None:
        started = self._runs.opening(Purpose.OCCURRENCE, linked, input)
        started.origin = due.trigger.origin if due.trigger else ""
        started.name, started.routine, started.schedule, started.read_only = (
            due.name,
            due.routine,
            due.id,
            due.read_only,
        )
        started.limits = {name: limit for name, limit in due.limits.items() if name != COST_PER_DAY}
        started.allowance = allowance_of(due)
        self.update(due, running=self._runs.launch(linked, started))

    def send_occurrence(self, schedule_id: str, target: SessionState, post: Callable[[Posted], None]) -> None:
        """Send a due timer's message. It commits with the schedule's next start, also across two sessions.

        While the target's turn waits for something to pass, the schedule stays due, and fires once afterwards.
        """
        turn_waits = any(not call or target.is_main(call) for call in target.delays)
        if turn_waits or not (due := self._due(schedule_id)):
            return
        due = advanced(due, self._now())
        if target.busy and not (due.skipping and due.next):
            code = "skipped" if due.next else STOPPED
            self._journal.record(Noted(f"Skipped {due.name}: the session was busy.", code=code, shown=True))
        elif not target.busy:
            try:
                post(Posted(due.input, "timer", schedule=due.id, allowance=allowance_of(due)))
            except Failure as failure:
                self.skip_occurrence(schedule_id, failure.problem)
                return
        self.settle(replace(due, skipping=target.busy), None)

    def skip_occurrence(self, schedule_id: str, problem: Problem) -> None:
        if due := self._due(schedule_id):
            text = f"{due.name} could not start: {problem.message}"
            self._journal.record(Noted(text, "error", problem.code, shown=True))
            try:
                due = advanced(due, self._now())
            except Failure:  # Its time zone is gone from this machine, so it stops now.
                due = replace(due, failures=FAILURES_IN_A_ROW)
            self.settle(due, problem)

    def occurrence_ended(self, run: Run, ended: Ended) -> None:
        if schedule := self._state.schedules.get(run.started.schedule):
            error = None if ended.error and ended.error.code == "cancelled" else ended.error
            if error and schedule.trigger and run.started.origin:
                unknown = error.code == "outcome_unknown"
                self.keep_failed(schedule, run.started.input, run.linked.revision, unknown=unknown)
            self.settle(schedule, error)
        self._ended.set()
        self._ended = asyncio.Event()

    def next_end(self) -> Coroutine[Any, Any, Any]:
        """Waits for the end of any occurrence, from this call on."""
        return self._ended.wait()

    def alert(self, text: str) -> None:
        """Tell the person, wherever they are, that a schedule does not do its work."""
        self._journal.record(Noted(text, "error", STOPPED, shown=True))

    def stop(self, schedule: Schedule, news: str) -> None:
        self.alert(f"{news} Then run 'berry schedules resume {schedule.id}'.")
        self.update(schedule, status="failed")

    def _due(self, schedule_id: str) -> Schedule | None:
        schedule = self._state.schedules.get(schedule_id)
        ready = schedule and schedule.status == "active" and not (schedule.running or schedule.trigger)
        return schedule if schedule and ready and (schedule.next or 0) <= self._now() else None

    def settle(self, schedule: Schedule, error: Problem | None) -> None:
        failures, status, news = schedule.failures + (not schedule.retrying) if error else 0, schedule.status, ""
        if error and failures >= FAILURES_IN_A_ROW:
            status = "failed"
            news = (
                f"The {schedule.noun} {schedule.name} failed {failures} times in a row and has stopped. "
                f"Fix the cause, then run 'berry schedules resume {schedule.id}'."
            )
        elif schedule.next is None and not schedule.trigger:
            # The agent that a timer has just woken may still give it another start.
            status = "done" if schedule.session and not error else "deleted"
            news = f"{schedule.name} was to run once, and failed. It is not tried again." if error else ""
        if news:
            self.alert(news)
        self.update(schedule, running="", retrying=False, failures=failures, status=status)
