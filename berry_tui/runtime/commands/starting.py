"""Starting work by command: a single run, going on with one, and a published button."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from berry_tui.base.failure import Failure
from berry_tui.base.limits import Limits
from berry_tui.language.inputs import input_from_text
from berry_tui.protocol import commands
from berry_tui.protocol.events import Posted, Purpose
from berry_tui.protocol.narration import given_up
from berry_tui.protocol.values import Allowance, Settings
from berry_tui.runtime.contracts import check_input
from berry_tui.runtime.linking import Linked
from berry_tui.runtime.preparing import check_restored, prepare
from berry_tui.runtime.session import Session


async def start(session: Session, command: commands.Start, allowance: Allowance | None) -> str:
    state = session.state
    session.setup.refresh()
    linked = session.builds.current(command.entry)
    input = command.input if command.text is None else input_from_text(linked.entry, command.text)
    if not state.settings.agent and not state.chat:
        session.setup.configure(Settings(agent=command.entry))
    check_input(linked.entry, input)
    await prepare(linked, session.setup, session.mcp)
    last = state.main_run
    if last and last.id in session.runs.stopped and given_up(state):
        # The last command gave up on it. A script that runs every night must not be locked out by one outage.
        await session.runs.cancel(last.id)
    if state.main_run:
        raise Failure(
            "usage", f"Session {session.id} has a run that has not ended. Finish it with 'berry resume {session.id}'."
        )
    started = session.runs.opening(Purpose.SINGLE_RUN, linked, input)
    started.shown, started.allowance = True, allowance
    return session.runs.launch(linked, started)


async def resume(session: Session, limits: Limits) -> str:
    state = session.state
    if not state.runs:
        raise Failure("usage", f"Session {session.id} has no unfinished run. See 'berry trace {session.id}'.")
    run = state.main_run or next(iter(state.runs.values()))
    # The person asks for a try now, and whoever waits for it has their whole patience again.
    session.delays.try_now()
    for call in list(state.delays):
        session.delays.end(call)
    if session.runs.stopped:
        session.setup.refresh()
        await _restore(session, partial(prepare, setup=session.setup, mcp=session.mcp, restored=True), limits)
    return run.id


async def restore_stopped(session: Session) -> None:
    """Go on after an answer. The answer has been taken, so a missing key or a broken file is waited for."""
    if session.runs.stopped:
        with suppress(Failure):
            session.setup.refresh()
        await _restore(session, partial(check_restored, setup=session.setup, mcp=session.mcp), None)


async def _restore(session: Session, check: Callable[[Linked], Awaitable[None]], limits: Limits | None) -> None:
    with session.activity.working():  # Or it would pass for stalled while its journal is read.
        await session.runs.restore(session.runs.stopped, check, limits)


async def press(session: Session, command: commands.Press) -> None:
    """Do what a published button is bound to."""
    from berry_tui.protocol.surfaces.publish import press as resolve

    surface = session.state.surfaces.get(command.surface)
    if surface is None:
        raise Failure("stale_action", f"The surface {command.surface!r} has been removed.")
    pressed = resolve(
        surface, version=command.version, component=command.component, data=command.data, scope=command.scope
    )
    session.journal.obscure(pressed.obscured)
    if tool := pressed.action.get("call"):
        linked = await session.builds.stored(surface.revision)
        started = session.runs.opening(Purpose.BUTTON, linked, pressed.context)
        started.name, started.routine, started.tool = tool, surface.routine, tool
        started.key, started.shown, started.label = command.key, True, pressed.label
        started.obscured = bool(pressed.obscured)
        if command.key not in session.state.keys:
            session.runs.launch(linked, started)
    else:
        event = {"surface": command.surface, "name": pressed.name, "context": pressed.context, "label": pressed.label}
        session.agent.post(Posted(event, "action", key=command.key))
