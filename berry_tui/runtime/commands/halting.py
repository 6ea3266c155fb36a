"""Stopping all that a session does, and starting it again."""

from berry_tui.protocol.events import Dismissed
from berry_tui.runtime.commands.restarting import restart
from berry_tui.runtime.commands.starting import restore_stopped
from berry_tui.runtime.session import Session


async def halt(session: Session) -> str:
    """Its conversation, State and surfaces stay, and so do the deliveries that wait for its triggers."""
    state = session.state
    schedules = [one.id for one in state.schedules.values() if one.status in ("active", "failed")]
    for schedule in schedules:
        await session.schedules.change(schedule, "pause")
    had_work = bool(state.runs or state.mail)
    # The end of a run can post a message, and a message that waits would start another.
    session.journal.withdraw_mail()
    while state.runs:
        await session.runs.cancel(next(iter(state.runs)))
        session.journal.withdraw_mail()
    await session.activity.unwound()
    if state.seq:
        session.journal.record(Dismissed(""))
        session.journal.listing.mark_seen()
    paused = f" Paused {len(schedules)} of its schedules and triggers." * bool(schedules)
    return f"{'Stopped its work.' if had_work else 'It is marked as done.'}{paused}"


async def revive(session: Session) -> str:
    state = session.state
    failed = state.failed and not state.busy
    stopped = [one.id for one in state.schedules.values() if one.status in ("paused", "failed")]
    for schedule in stopped:
        await session.schedules.change(schedule, "resume")
    said = [await restart(session, quiet=True)]
    said.append(f"Resumed {len(stopped)} of its schedules and triggers." * bool(stopped))
    if session.runs.stopped:
        await restore_stopped(session)
        said.append("Its unfinished work goes on.")
    elif failed and state.failed:
        await session.agent.retry()
        said.append("Its last turn is tried again.")
    return " ".join(filter(None, said)) or "It has nothing to start again."
