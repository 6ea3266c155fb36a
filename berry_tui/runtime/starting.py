"""Starting runs, and restoring those that a process left unfinished."""

from berry_tui.base.failure import Failure
from berry_tui.base.limits import DEFAULT_LIMITS, Limits
from berry_tui.base.masking import masked
from berry_tui.base.values import Json
from berry_tui.protocol.commands import Press
from berry_tui.protocol.events import Limited, Noted, Posted, Replied, RunMode, RunStarted, Titled
from berry_tui.runtime.abandon import stop_leftovers
from berry_tui.runtime.contracts import check_input
from berry_tui.runtime.linking import Linked
from berry_tui.runtime.past import PastReader
from berry_tui.runtime.preparing import prepare
from berry_tui.runtime.run import Run
from berry_tui.runtime.session import Session


def new_run(session: Session, linked: Linked, mode: RunMode, input: Json) -> RunStarted:
    limits = DEFAULT_LIMITS | session.setup.config.limits | session.state.settings.limits
    entry, given, input = linked.entry, input, masked(input)
    if mode == "side" and input != given:
        # An action would do something else with a mask in place of the key.
        raise Failure("usage", "That holds a key, and Berry records no key. Have it read from a file instead.")
    return RunStarted("", entry.name, entry.id, linked.revision, mode, limits, input, hosted=session.services.hosted)


def launch(session: Session, linked: Linked, started: RunStarted) -> str:
    state = session.state
    if started.mode != "side" and state.agent == started.name and state.revision != linked.revision:
        session.record(Noted(f"The source of {started.name} has changed; this run takes the new one.", shown=True))
    if not state.title:
        session.record(Titled(started.name))
    session.builds.keep(linked)
    started.call = str(state.seq + 1)
    run = session.runs[started.call] = Run(session, linked, started)
    run.root.begin()
    return run.id


async def start(session: Session, linked: Linked, input: Json) -> str:
    """One run, by command."""
    check_input(linked.entry, input)
    await prepare(linked, session)
    if session.state.main_run:
        raise Failure(
            "usage", f"Session {session.id} has a run that has not ended. Finish it with 'berry resume {session.id}'."
        )
    started = new_run(session, linked, "run", input)
    started.shown = True
    return launch(session, linked, started)


async def press(session: Session, command: Press) -> None:
    """Do what a published button is bound to."""
    from berry_tui.protocol.surfaces.publish import press as resolve

    surface = session.state.surfaces.get(command.surface)
    if surface is None:
        raise Failure("stale_action", f"The surface {command.surface!r} has been removed.")
    pressed = resolve(
        surface, version=command.version, component=command.component, data=command.data, scope=command.scope
    )
    if tool := pressed.action.get("call"):
        linked = await session.builds.stored(surface.revision)
        started = new_run(session, linked, "side", pressed.context)
        started.name, started.routine, started.tool, started.source = tool, surface.routine, tool, "action"
        started.key, started.shown, started.label = command.key, True, pressed.label
        if command.key not in session.state.keys:
            launch(session, linked, started)
    else:
        event = {"surface": command.surface, "name": pressed.name, "context": pressed.context, "label": pressed.label}
        session.agent.post(Posted(event, "action", key=command.key))


async def restore(session: Session, runs: list[str], *, checked: bool = True, limits: Limits | None = None) -> None:
    """Go on with runs from the journal, on the revisions that they were accepted with.

    Runs that are restored only to be stopped need not be `checked`.
    """
    linked = {run: await session.builds.stored(session.state.runs[run].revision) for run in runs}
    reader, first = PastReader(), min(map(int, runs))
    seq = await _read_on(session, reader, first)
    # Before anything can fail: a process that a crash left must not live on because a key is missing.
    for run in runs:
        if run in reader.runs and run not in session.runs:
            stop_leftovers(session, reader.runs[run])
    if checked:
        for one in linked.values():
            await prepare(one, session)
    if script := session.setup.script:
        # A chat has one script for all its runs, and each `berry run` has its own.
        async for event in session.history.since(1 if session.state.chat else first, "kind = 'replied'"):
            assert isinstance(event, Replied)
            script.skip(event.opaque)
    await _read_on(session, reader, seq)
    for run in runs:
        past = reader.runs.get(run)
        if past and isinstance(past.opening, RunStarted) and run not in session.runs:
            if limits:
                session.record(Limited(run, limits))
            session.runs[run] = Run(session, linked[run], past.opening, past)
            session.runs[run].root.begin()


async def _read_on(session: Session, reader: PastReader, seq: int) -> int:
    """Answers may be accepted while the journal is being read, so this reads until it has nothing more."""
    while seq <= session.state.seq:
        await session.flush()
        async for event in session.history.since(seq):
            reader.apply(event)
            seq = event.seq + 1
    return seq
