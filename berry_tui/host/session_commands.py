"""Carrying out the commands that address one session."""

import asyncio
from contextlib import suppress
from typing import Any

from berry_tui.base.failure import Failure
from berry_tui.base.masking import masked
from berry_tui.base.text import one_line
from berry_tui.host.reading_commands import fork_session
from berry_tui.protocol import commands
from berry_tui.protocol.events import Dismissed, Posted, Source, Titled, Withdrawn
from berry_tui.protocol.review import Selection
from berry_tui.protocol.values import Allowance
from berry_tui.runtime.commands import answering, context, permissions, rewinding, servers, settings, snippets, starting
from berry_tui.runtime.services import Services
from berry_tui.runtime.session import Session
from berry_tui.store.copying import boundary

_TYPED = commands.Send | commands.Start | commands.Shell | commands.Answer | commands.Press


async def learn_keys_for(session: Session, command: commands.SessionCommand[Any]) -> None:
    """Learn the keys that a person might type, before what they typed is stored.

    It waits only for the first run of an `api_key_cmd`, which the model's reply would wait for anyway.
    """
    if not isinstance(command, _TYPED):
        return
    with suppress(Failure):  # Whatever needs the key, or the source, says what is wrong.
        session.mcp.learn_keys(session.setup.scope())
        if any(provider.api_key_cmd for provider in session.setup.config.providers.values()):
            entry = command.entry if isinstance(command, commands.Start) else session.agent.name
            if any(routine.model for routine in session.builds.current(entry).build.routines.values()):
                await session.setup.catalog.learn_key()


def _message(command: commands.Send, person: bool) -> Posted:
    source: Source = "command" if not person else "outside" if command.source else "user"
    message = Posted(command.content, source, command.to, command.key, command.queued)
    if command.source:
        message.origin = one_line(masked(command.source), 100) or "outside"
        message.allowance = Allowance(outside=message.origin)
    return message


async def carry_out(services: Services, session: Session, command: commands.SessionCommand[Any], person: bool) -> Any:
    """`person` is false when the command comes from a program that Berry started."""
    journal, runs = session.journal, session.runs
    match command:
        case commands.Send():
            if not session.audience.watchers:
                await session.setup.go_on_with_script()
            session.agent.post(_message(command, person))
        case commands.Deliver():
            message = Posted(command.content, "session" if person else "command", key=command.key, queued=True)
            message.origin, message.allowance = command.origin, command.allowance
            session.agent.post(message)
        case commands.Restart():
            from berry_tui.runtime.commands.restarting import restart

            return await restart(session)
        case commands.Withdraw():
            if command.mail not in session.state.mail:
                raise Failure("too_late", "That message has been read already.")
            journal.record(Withdrawn(command.mail), synced=True)
        case commands.Answer():
            return await answering.answer(session, services.spending, command)
        case commands.Press():
            await starting.press(session, command)
        case commands.Interrupt():
            if session.state.busy and (run := session.state.main_run) and run.id not in runs:
                await runs.restore([run.id])  # Or the turn would go on all the same, once it is restored.
            session.agent.interrupt()
        case commands.Cancel():
            await runs.cancel(command.call)
        case commands.Background():
            return await session.processes.send_to_background(command.call)
        case commands.Halt() | commands.Revive():
            from berry_tui.runtime.commands.halting import halt, revive

            return await (halt if isinstance(command, commands.Halt) else revive)(session)
        case commands.Retry():
            await session.agent.retry()
        case commands.Dismiss():
            journal.record(Dismissed(command.call))
        case commands.Rename():
            journal.record(Titled(one_line(command.title) or "Untitled"))
        case commands.Shell():
            session.setup.check_folder(session.setup.scope().folder)
            session.shell.run(command.line, command.key)
        case commands.Undo():
            from berry_tui.runtime.commands.undoing import undo

            return await undo(session, command.selection, unsure=command.unsure, shown=command.plan)
        case commands.Rewind():
            return await _rewind(services, session, command)
        case commands.Move():
            settings.move(session, command.folder)
            if session.state.chat or session.agent.ready:
                session.agent.get_ready()
        case commands.ChangeSchedule():
            await session.schedules.change(command.schedule, command.change)
        case commands.SetMode():
            await settings.set_mode(session, command.mode)
        case commands.AddFolder():
            settings.add_folder(session, command.folder, remove=command.remove)
        case commands.StartPlanning():
            settings.start_planning(session)
        case commands.SetEffort():
            await settings.set_effort(session, command.effort)
        case commands.ListGrants():
            return await permissions.list_grants(session)
        case commands.AddGrant():
            permissions.add_grant(session, command.grant)
        case commands.Revoke():
            await permissions.revoke(session, command.grant)
        case commands.Trust():
            permissions.set_trust(session, command.trusted)
        case commands.Adopt():
            return permissions.adopt(session, command.adopt)
        case commands.Compact():
            session.setup.refresh()
            await session.compaction.start(session.agent.name, command.wishes)
        case commands.ListSnippets():
            return await snippets.list_snippets(session)
        case commands.ListServers():
            return await servers.list_servers(session)
        case commands.MeasureContext():
            return await context.measure(session)
        case commands.ExpandSnippet():
            return await snippets.expand(session, command.name, command.text)
        case commands.Start():
            return await starting.start(session, command, None if person else Allowance())
        case commands.Resume():
            return await starting.resume(session, command.limits)
        case commands.ListAgents():
            return [commands.AgentInfo(*agent) for agent in session.builds.agents().items()]
        case commands.ChooseAgent():
            settings.choose_agent(session, command.name)
        case commands.ListModels():
            session.setup.refresh()
            return await session.setup.catalog.offers()
        case commands.ChooseModel():
            # In a task of the session's own, so that a download goes on when its client leaves.
            await asyncio.wait([choosing := session.activity.work_on(settings.choose_model(session, command.name))])
            if choosing.cancelled():
                raise Failure("cancelled", "The session was closed before the model was ready. Choose it again.")
            choosing.result()
        case _:
            raise Failure("usage", f"This host cannot carry out {type(command).__name__}. Please report it.")
    return None


async def _rewind(services: Services, session: Session, command: commands.Rewind) -> commands.Rewound:
    from berry_tui.runtime.commands.undoing import TOLD_LINES, ready_to_undo, undo

    selection = Selection(since=command.before)
    await boundary(session.journal.history, session.state, command.before)  # Nothing is stopped for a wrong place.
    lines = await rewinding.stop_since(session, command.before, older_tasks=command.undo)
    if command.plan:  # Before the fork, so that a refusal leaves none behind.
        try:
            async with ready_to_undo(session, selection, command.plan):
                pass
        except Failure as failure:
            raise Failure(failure.code, " ".join([failure.message, *lines])) from failure
    copy = await fork_session(services, session.id, command.before)
    if command.undo:
        done = await undo(session, selection, unsure=command.unsure, shown=command.plan)
        lines += done.lines(done=True, most=TOLD_LINES, warn_first=True)
        if done.acts:
            await asyncio.to_thread(services.tracking.copy_undo, session.id, copy)
    return commands.Rewound(copy, lines)
