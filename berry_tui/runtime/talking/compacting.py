"""Summarising a resident's conversation because the person asks. It is a side run, which the agent waits for."""

from typing import TYPE_CHECKING

from berry_tui.base.failure import Failure
from berry_tui.language.build import Build, revision_of
from berry_tui.language.routine import Routine
from berry_tui.protocol.events import RunStarted, Summarised
from berry_tui.runtime.linking import Linked
from berry_tui.runtime.session import Session
from berry_tui.runtime.talking.dialogue import Dialogue

if TYPE_CHECKING:
    from berry_tui.runtime.call import Call
    from berry_tui.runtime.run import Run


def is_compaction(started: RunStarted) -> bool:
    return started.mode == "side" and started.source == "runtime"


def compaction_of(session: Session) -> "Run | None":
    return next((run for run in session.runs.values() if is_compaction(run.started)), None)


async def summariser(session: Session) -> Linked:
    """A build of one routine, with the name and the model of the resident that spoke last."""
    session.setup.refresh()
    await session.flush()
    last = next(iter(await session.history.latest(1, "thread IS NOT NULL")), None)
    if session.state.busy:
        raise Failure("busy", "The agent is in the middle of a turn. Wait for it or interrupt it, then /compact.")
    if compaction_of(session):
        raise Failure("busy", "The conversation is being summarised already.")
    routines = session.builds.current(session.agent.name).build.routines.values()
    resident = next((one for one in routines if last and one.name == last.thread and one.model), None)
    if not resident or isinstance(last, Summarised):
        raise Failure("usage", "There is nothing new in the agent's conversation to summarise.")
    routine = Routine("compact", resident.name, "", "generator", resident.file, resident.scope, model=resident.model)
    built = {routine.id: routine}
    return Linked(Build(built, routine.id, revision_of(built, routine.id)), session.services.tools)


async def compact(call: "Call") -> None:
    """It works on a copy, since the agent's own conversation may be in use by a run that waits for its tasks."""
    session, thread = call.session, call.routine.name
    assert call.entered and call.routine.model
    conversation = await session.conversations.stored(thread, before=call.entered.seq)
    summary = await Dialogue(call, thread, conversation).summarise(call.routine.model, before=call.entered.seq)
    session.conversations.extend(summary)


async def wait_for_compaction(call: "Call") -> None:
    if call.is_main and not call.peek_past():
        await call.wait_until(lambda: not compaction_of(call.session))
