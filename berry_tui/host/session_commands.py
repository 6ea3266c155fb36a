"""Carrying out the commands that address one session."""

import asyncio
from typing import Any

from berry_tui.base.failure import Failure
from berry_tui.base.limits import Limits
from berry_tui.base.text import one_line
from berry_tui.language.inputs import input_from_text
from berry_tui.protocol import commands
from berry_tui.protocol.events import Dismissed, Posted, Titled
from berry_tui.protocol.values import Settings
from berry_tui.runtime import requests, schedules, snippets, starting
from berry_tui.runtime.access import permissions
from berry_tui.runtime.session import Session
from berry_tui.runtime.shell import run_line
from berry_tui.runtime.talking import effort
from berry_tui.runtime.undo import undo


async def carry_out(session: Session, command: commands.SessionCommand[Any]) -> Any:
    match command:
        case commands.Send():
            session.agent.post(Posted(command.content, "user", command.to, command.key, command.queued))
        case commands.Withdraw():
            session.agent.withdraw(command.mail)
        case commands.Answer():
            await requests.answer(session, command)
        case commands.Press():
            await starting.press(session, command)
        case commands.Interrupt():
            if session.state.busy and (run := session.state.main_run) and run.id not in session.runs:
                # Or the turn would go on all the same, once it is restored.
                await starting.restore(session, [run.id], checked=False)
            session.agent.interrupt()
        case commands.Cancel():
            await session.agent.cancel(command.call)
        case commands.Retry():
            await session.agent.retry()
        case commands.Dismiss():
            session.record(Dismissed(command.call))
        case commands.Rename():
            session.record(Titled(one_line(command.title) or "Untitled"))
        case commands.Shell():
            run_line(session, command)
        case commands.Undo():
            return await undo(session, command.since)
        case commands.ChangeSchedule():
            if command.change == "resume":
                await session.services.reach_scheduler()
            schedules.change(session, command.schedule, command.change)
        case commands.SetMode():
            permissions.set_mode(session, command)
        case commands.SetEffort():
            await effort.set_effort(session, command.effort)
        case commands.ListGrants():
            return await permissions.list_grants(session)
        case commands.AddGrant():
            permissions.add_grant(session, command.grant)
        case commands.Revoke():
            await permissions.revoke(session, command.grant)
        case commands.Trust():
            permissions.set_trust(session, command.trusted)
        case commands.Compact():
            await session.agent.compact()
        case commands.ListSnippets():
            return await snippets.list_snippets(session)
        case commands.ExpandSnippet():
            return await snippets.expand(session, command.name, command.text)
        case commands.Start():
            return await _start(session, command)
        case commands.Resume():
            return await _resume(session, command)
        case commands.ListAgents():
            return [commands.AgentInfo(*agent) for agent in session.services.sources(session.state.settings).agents()]
        case commands.ChooseAgent():
            session.builds.current(command.name)
            session.configure(Settings(agent=command.name))
            session.agent.get_ready()
        case commands.ListModels():
            session.setup.refresh()
            return await session.setup.catalog.offers()
        case commands.ChooseModel():
            # In a task of the session's own, so that a download goes on when its client leaves.
            await asyncio.wait([choosing := session.activity.work_on(_choose_model(session, command.name))])
            if choosing.cancelled():
                raise Failure("cancelled", "The session was closed before the model was ready. Choose it again.")
            choosing.result()
        case _:
            raise Failure("usage", f"This host cannot carry out {type(command).__name__}. Please report it.")
    return None


async def _start(session: Session, command: commands.Start) -> str:
    session.setup.refresh()
    linked = session.builds.current(command.entry)
    input = command.input if command.text is None else input_from_text(linked.entry, command.text)
    if not session.state.settings.agent and not session.state.chat:
        session.configure(Settings(agent=command.entry))
    return await starting.start(session, linked, input)


async def _resume(session: Session, command: commands.Resume) -> str:
    state = session.state
    if not state.runs:
        raise Failure("usage", f"Session {session.id} has no unfinished run. See 'berry trace {session.id}'.")
    run = state.main_run or next(iter(state.runs.values()))
    await restore_stopped(session, command.limits)
    return run.id


async def restore_stopped(session: Session, limits: Limits | None = None) -> None:
    if stopped := [run for run in session.state.runs if run not in session.runs]:
        session.setup.refresh()
        session.activity.count_active(1)  # Or it would pass for stalled while its journal is read.
        try:
            await starting.restore(session, stopped, limits=limits)
        finally:
            session.activity.count_active(-1)


async def _choose_model(session: Session, name: str) -> None:
    session.setup.refresh()
    await session.setup.catalog.choose(name)
    session.configure(Settings(model=name))
    session.agent.get_ready()
