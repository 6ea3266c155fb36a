"""Taking a session's changes to files back, and telling the person and the agent."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from berry_tui.base.failure import Failure
from berry_tui.protocol.events import Noted, Posted
from berry_tui.protocol.review import UNDONE, Selection, UndoPlan
from berry_tui.runtime.commands.reviewing import Reviewer
from berry_tui.runtime.session import Session
from berry_tui.tools.disk import to_its_end
from berry_tui.tools.tracking import planning, restoring

NOTED_LINES = 5
TOLD_LINES = 40


@asynccontextmanager
async def ready_to_undo(session: Session, selection: Selection, shown: str) -> AsyncIterator[Reviewer]:
    """The changes as they stand, while no other undo runs. Refuses a plan that is no longer the one `shown`."""
    journal = session.journal
    await session.runs.stop_leftovers()
    await journal.flush()
    async with session.changes.undoing:
        reviewer = await Reviewer(session.changes.tracking(), journal.history, session.state).load(for_good=True)
        if selection.redo and not reviewer.last_undo:
            raise Failure("usage", "There is no undo to take back.")
        if shown and (await reviewer.preview(selection)).id != shown:
            raise Failure("conflict", "Nothing was undone: the files have changed since that was shown. Look again.")
        yield reviewer


async def undo(session: Session, selection: Selection, *, unsure: bool, shown: str = "") -> UndoPlan:
    """`unsure` takes back what may be the person's own work too. `shown` is the id of the plan that they agreed to."""
    async with ready_to_undo(session, selection, shown) as reviewer:
        tasks, spared = await asyncio.to_thread(reviewer.plan, selection, unsure=unsure)
        if tasks and tasks[0].reverted.path != ".":  # Unless a step has removed the folder, it may only have moved.
            session.setup.check_folder(session.setup.scope().folder)
        what = reviewer.tracking, session.id, session.state.seq, reviewer.present, tasks
        await to_its_end(lambda: restoring.undo(*what, reviewer.last_undo * selection.redo))
    done = planning.described(tasks, spared, await reviewer.beyond_reach(selection))
    if done.acts:
        _tell(session, UndoPlan(done.id, [one for one in done.actions if one.verb != "leave"], []), selection.redo)
    return done


def _tell(session: Session, done: UndoPlan, is_redo: bool) -> None:
    def said(most: int) -> str:
        lines = done.lines(done=True)
        return " ".join(lines[:most]) + f" And {len(lines) - most:,} more." * (len(lines) > most)

    note = "Took back the last undo." if is_redo else "Undid edits."
    session.journal.record(Noted(f"{note} {said(NOTED_LINES)}", code=UNDONE, shown=True), synced=True)
    text = f"The person {'took back their last undo' if is_redo else 'undid your edits'}. {said(TOLD_LINES)}"
    if not session.state.main_run:
        session.agent.tell_idle("runtime", text)
    elif (root := session.runs.main) and root.routine.kind == "generator" and root.port.input:
        session.journal.record(Posted(text, "runtime", root.id))
        root.mail_arrived()
