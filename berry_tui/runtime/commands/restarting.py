"""Moving a session's live work to the current source: its resident's run, its schedules and triggers, its buttons."""

from contextlib import suppress

from msgspec.structs import replace

from berry_tui.base.failure import Failure
from berry_tui.protocol.events import Noted, Purpose, parent_of
from berry_tui.runtime.contracts import check_input
from berry_tui.runtime.linking import Linked
from berry_tui.runtime.preparing import prepare
from berry_tui.runtime.session import Session


async def restart(session: Session, *, quiet: bool = False) -> str:
    """Gives what the person is told. If any of the current source cannot run, nothing changes.

    A `quiet` one says nothing if there was nothing to move.
    """
    state, builds = session.state, session.builds
    session.setup.refresh()
    while True:
        standing = [one for one in state.schedules.values() if one.revision and one.status != "done"]
        before = {one.id: one.revision for one in standing}
        moves = [await builds.successor(one.revision, one.routine) for one in standing]
        is_resident = state.main_run and state.main_run.purpose is Purpose.CHAT
        linked = builds.current(session.agent.name) if is_resident or not before else None
        for one in {one.revision: one for one in (linked, *(move[0] for move in moves)) if one}.values():
            await prepare(one, session.setup, session.mcp)
        if is_resident and state.main_run and state.main_run.id in session.runs.stopped:
            await session.runs.restore([state.main_run.id])
        if before == {one: state.schedules[one].revision for one in before if one in state.schedules}:
            break  # Otherwise one of them has ended or been replaced meanwhile.
    moved = [session.schedules.moved(state.schedules[one], *move) for one, move in zip(before, moves, strict=True)]
    changed = [schedule for schedule in moved if schedule.revision != before[schedule.id]]
    lines = [_replace_run(session, linked)] if linked else []
    for schedule in changed:
        session.schedules.retry_on_new_source(session.schedules.update(schedule))
    if changed:
        lines.append(f"Moved to the current source: {', '.join(f'{one.name} ({one.id})' for one in changed)}.")
    if failed := [one.id for one in moved if one.status == "failed"]:
        lines.append(f"To start what has failed again, run 'berry schedules resume {failed[0]}'.")
    text = " ".join(filter(None, lines)) or f"{state.id} is on the current source." * (not quiet)
    if state.seq and text:
        session.journal.record(Noted(text, code="restarted", shown=True), synced=True)
    await _move_buttons(session)
    if linked:
        session.agent.get_ready()
    return text


def _replace_run(session: Session, linked: Linked) -> str:
    """End the resident's run, and start another if it was in the middle of something that can be taken up."""
    state, root, entry = session.state, session.runs.main, linked.entry
    if not (root and root.run.purpose is Purpose.CHAT):
        return ""
    first, work, talks = root.run.started, state.work[root.id], root.routine.kind == "generator"
    busy = state.busy or any(parent_of(call) == root.id for call in state.work)
    started = session.runs.opening(Purpose.CHAT, linked, first.input)
    started.source, started.origin, started.allowance = first.source, first.origin, work.allowance
    again = busy and work.messages <= 1 and (not talks or root.has_unread_opening)
    goes_on = not again and talks and state.busy and root.routine.name == entry.name and entry.port.input
    if again or goes_on:
        check_input(entry, first.input)
    root.retire()
    if again:
        session.runs.launch(linked, started)
        return f"Restarted {entry.name} on the current source, with the message that started it."
    if goes_on:
        started.source, started.origin = "runtime", ""  # Its conversation has the message already.
        session.runs.launch(linked, started)
        return f"Restarted {entry.name} on the current source. Its calls were stopped, and its turn goes on."
    stopped = " What it was doing has been stopped." * busy
    return f"Restarted {entry.name}: its next message finds the current source.{stopped}"


async def _move_buttons(session: Session) -> None:
    for surface in list(session.state.surfaces.values()):
        with suppress(Failure):  # Its buttons go on working as they did.
            linked, routine = await session.builds.successor(surface.revision, surface.routine)
            called = {action["call"] for action in surface.actions.values() if "call" in action}
            fits = called <= {use.name for use in routine.tools} and linked.revision != surface.revision
            if fits and session.state.surfaces.get(surface.surface) is surface:
                session.builds.keep(linked)
                session.journal.record(replace(surface, routine=routine.id, revision=linked.revision, shown=False))
