"""A session's schedules: their lifecycle, and their occurrences."""

from typing import Any

from msgspec.structs import replace

from berry_tui.base.failure import Failure, Problem
from berry_tui.protocol.events import Noted, Posted, Scheduled
from berry_tui.protocol.values import Schedule
from berry_tui.runtime.session import Session
from berry_tui.runtime.starting import launch, new_run
from berry_tui.runtime.timing import advanced, corrected, following, starting_at
from berry_tui.store.listing import schedule_ids

FAILURES_IN_A_ROW = 5
CHANGES = {
    "pause": ({"active", "paused"}, "paused"),
    "resume": ({"active", "paused", "failed"}, "active"),
    "delete": ({"active", "paused", "failed", "done"}, "deleted"),
}
"""The states that each change starts from, and the one that it leads to."""


def update(session: Session, schedule: Schedule, **changes: Any) -> Schedule:
    schedule = replace(schedule, **changes)
    session.record(Scheduled(schedule))
    return schedule


def find(session: Session, schedule_id: str) -> Schedule:
    if schedule_id not in session.state.schedules:
        known = ", ".join(session.state.schedules) or "none"
        raise Failure("no_schedule", f"This session has no schedule {schedule_id!r}. It has: {known}.")
    return session.state.schedules[schedule_id]


def change(session: Session, schedule_id: str, what: str) -> Schedule:
    schedule, (sources, status) = find(session, schedule_id), CHANGES[what]
    if schedule.status not in sources:
        raise Failure("invalid_input", f"Cannot {what} schedule {schedule_id}: it is {schedule.status}.")
    if status == "active" and schedule.status != status:
        schedule = corrected(schedule, now := session.clock.now())
        if schedule.next is None or schedule.next <= now:
            # What it would have done while paused is not made up for, unless it has only one start.
            schedule = starting_at(schedule, following(schedule, now) or now, now)
    return update(session, schedule, status=status, failures=0, version=schedule.version + 1)


def follow_clock(session: Session, schedule_id: str, reached: float = 0) -> None:
    """Move the next start, if the clock has been set back or has returned."""
    schedule = session.state.schedules.get(schedule_id)
    if schedule and (moved := corrected(schedule, session.clock.now(), reached)) != schedule:
        update(session, moved)


async def drop_replaced(session: Session) -> None:
    """Forget the schedules whose keys other sessions have taken since."""
    if keyed := [schedule.id for schedule in session.state.schedules.values() if schedule.claim]:
        await session.flush()
        standing = await schedule_ids(session.services.database, session.id)
        for schedule in (session.state.schedules.get(one) for one in keyed if one not in standing):
            if schedule:
                update(session, schedule, status="deleted")


def _due(session: Session, schedule_id: str) -> Schedule | None:
    schedule = session.state.schedules.get(schedule_id)
    ready = schedule and schedule.status == "active" and not schedule.running
    return schedule if schedule and ready and (schedule.next or 0) <= session.clock.now() else None


async def start_occurrence(session: Session, schedule: Schedule) -> None:
    try:
        session.setup.refresh()
        linked = await session.builds.stored(schedule.revision)
        # It may have been replaced meanwhile, by one of another revision.
        if not (due := _due(session, schedule.id)) or due.revision != schedule.revision:
            return
        started, due = new_run(session, linked, "side", due.input), advanced(due, session.clock.now())
    except Failure as failure:
        skip_occurrence(session, schedule.id, failure.problem)
        return
    started.name, started.routine, started.source, started.schedule = due.name, due.routine, "timer", due.id
    started.limits = due.limits
    update(session, due, running=launch(session, linked, started))


def send_occurrence(home: Session, schedule_id: str, target: Session) -> None:
    """The message and the schedule's next start commit together, though they may be in two sessions."""
    if not (due := _due(home, schedule_id)):
        return
    due = advanced(due, home.clock.now())
    if target.state.busy:
        home.record(Noted(f"Skipped {due.name}: the session was busy.", code="skipped", shown=True))
    else:
        try:
            target.agent.post(Posted(due.input, "timer", schedule=due.id))
        except Failure as failure:
            skip_occurrence(home, schedule_id, failure.problem)
            return
    _settle(home, due, None)


def skip_occurrence(session: Session, schedule_id: str, problem: Problem) -> None:
    if due := _due(session, schedule_id):
        session.record(Noted(f"{due.name} could not start: {problem.message}", "error", problem.code, shown=True))
        try:
            due = advanced(due, session.clock.now())
        except Failure:  # Its time zone is gone from this machine, so it stops now.
            due = replace(due, failures=FAILURES_IN_A_ROW)
        _settle(session, due, problem)


def occurrence_ended(session: Session, schedule_id: str, error: Problem | None) -> None:
    if schedule := session.state.schedules.get(schedule_id):
        _settle(session, schedule, None if error and error.code == "cancelled" else error)


def _settle(session: Session, schedule: Schedule, error: Problem | None) -> None:
    failures, status = schedule.failures + 1 if error else 0, schedule.status
    if error and failures >= FAILURES_IN_A_ROW:
        status = "failed"
        text = (
            f"The schedule {schedule.name} failed {failures} times in a row and has stopped. "
            f"Fix the cause, then run 'berry schedules resume {schedule.id}'."
        )
        session.record(Noted(text, "error", "schedule_failed", shown=True))
    elif schedule.next is None:
        # The agent that a timer has just woken may still give it another start.
        status = "done" if schedule.session and not error else "deleted"
    update(session, schedule, running="", failures=failures, status=status)
