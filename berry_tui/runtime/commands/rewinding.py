"""Taking work back: stopping what has been going on since one of the person's messages."""

from berry_tui.base.text import one_line
from berry_tui.protocol.events import Interrupted, Purpose, Scheduled, Started, parent_of, run_of
from berry_tui.runtime.session import Session
from berry_tui.store.history import field


async def stop_since(session: Session, since: int, *, older_tasks: bool) -> list[str]:
    """Stop the agent's turn, and the tasks, runs and schedules that began at this event or later.

    With `older_tasks`, the agent's earlier tasks are stopped too, as they must be if their edits are undone.
    Gives a line about each thing that the person may not expect to have stopped, or to go on.
    """
    state, lines = session.state, []
    await session.journal.flush()
    created = session.journal.history.since(since, f"kind = 'scheduled' AND {field('created')}")
    new = {event.schedule.id async for event in created if isinstance(event, Scheduled) and event.schedule.version == 1}
    for schedule in list(state.schedules.values()):
        if schedule.id in new:
            session.schedules.update(schedule, status="deleted")
            lines.append(f"Deleted the schedule {one_line(schedule.name)}.")
        elif schedule.status == "active":
            lines.append(f"The schedule {one_line(schedule.name)} is older, and goes on in session {session.id}.")

    spared = [] if older_tasks else await _tasks_before(session, since)

    def taken_back() -> list[str]:
        older = {one.running for one in state.schedules.values()}
        runs = (run for run in state.runs.values() if int(run.id) >= since or (run.purpose.is_main and not spared))
        tasks = [task for task in _agents_tasks(session) if spared and task not in spared]
        return tasks + [run.id for run in runs if run.purpose is not Purpose.OCCURRENCE or run.id not in older]

    stopping = taken_back()
    for work in state.work.values():
        task = one_line(f"{work.name} {work.subject}", 80)
        if work.task and (work.id in stopping or run_of(work.id) in stopping):
            lines.append(f"Stopped {task}.")
        elif work.id in spared:
            lines.append(f"The task {task} is older, and goes on in session {session.id}.")
        elif work.id in state.runs and state.runs[work.id].purpose is Purpose.PROCESS:
            fate = "was stopped" if work.id in stopping else f"is older, and goes on in session {session.id}"
            lines.append(f"The process {one_line(work.name)} {fate}.")
    if spared and (stopping or state.busy):
        session.agent.interrupt()
        if not state.held:  # Or the end of a task would wake the agent, which might start it again.
            session.journal.record(Interrupted())
    # The end of a run can post a message, and a message that waits would start another.
    session.journal.withdraw_mail()
    while stopping := taken_back():
        await session.runs.cancel(stopping[0])
        session.journal.withdraw_mail()
    await session.activity.unwound()
    return lines


def _agents_tasks(session: Session) -> list[str]:
    state = session.state
    return [work.id for work in state.work.values() if work.task and state.is_main(parent_of(work.id))]


async def _tasks_before(session: Session, since: int) -> list[str]:
    tasks = _agents_tasks(session)
    await session.journal.flush()
    started = session.journal.history.since(since, f"kind = 'started' AND {field('task')}")
    newer = {event.call async for event in started if isinstance(event, Started)}
    return [task for task in tasks if task not in newer and task in session.state.work]
