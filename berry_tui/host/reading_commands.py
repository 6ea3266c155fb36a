"""Carrying out the commands that only read a session, and so need not own it."""

import asyncio
import os
from collections import deque
from typing import Any

from berry_tui.base.failure import Failure
from berry_tui.base.problem import Problem
from berry_tui.base.text import one_line
from berry_tui.base.values import JsonObject
from berry_tui.host.export import as_json, as_markdown
from berry_tui.host.ownership import lock_session
from berry_tui.host.watching import page_of_call
from berry_tui.language.build import Build
from berry_tui.protocol import commands, events
from berry_tui.protocol.content import OBSCURED, subject_line, typed_text
from berry_tui.protocol.events import run_of
from berry_tui.runtime.services import Services
from berry_tui.runtime.trace import Tracer
from berry_tui.store.copying import fork
from berry_tui.store.database import Database
from berry_tui.store.history import PERSONS_MESSAGE, History, field
from berry_tui.store.listing import session_info
from berry_tui.store.records import kept_build

LISTED = 200
TRACE_LINES = 2000
LARGEST_EXPORT_BYTES = 1 << 27


def new_session_id() -> str:
    return os.urandom(4).hex()


async def read(services: Services, command: commands.ReadingCommand[Any]) -> Any:
    database = services.database
    history = History(database, command.session)
    match command:
        case commands.Older() if command.call:
            return await page_of_call(history, command.call, command.before)
        case commands.Older():
            return await history.page(command.before)
        case commands.ListRuns():
            return await _runs(history)
        case commands.ListMessages() if info := await session_info(database, command.session):
            messages = history.newest_first(LISTED, PERSONS_MESSAGE)
            return [commands.Hit(info, one.seq, typed_text(getattr(one, one.BULK))) async for one in messages]
        case commands.LastResult():
            run = await history.last_main_run()
            return await history.last_of_run(run.call, events.Ended, f"{field('call')} = ?", run.call) if run else None
        case commands.Trace():
            return await _trace(database, command.session, command.call)
        case commands.Export():
            return await _export(history, command)
        case commands.Fork():
            return await fork_session(services, command.session, command.before)
        case commands.ListChanges() | commands.ReadDiff() | commands.PreviewUndo():
            return await _review(services, history, command)
    return []


async def _runs(history: History) -> list[commands.RunInfo]:
    runs = {
        run.call: commands.RunInfo(run.call, run.name, OBSCURED if run.obscured else subject_line(run.input), run.at)
        async for run in history.newest_first(LISTED, "kind = 'runstarted'")
        if isinstance(run, events.RunStarted)
    }
    failed = f"kind = 'ended' AND {field('error')} NOT NULL AND {field('call')} NOT GLOB '*.*'"
    async for ended in history.since(min(map(int, runs), default=0), failed):
        if isinstance(ended, events.Ended) and ended.error and ended.call in runs:
            runs[ended.call].error = Problem(ended.error.code, one_line(ended.error.message))
    return list(runs.values())


async def _review(
    services: Services, history: History, command: commands.ListChanges | commands.ReadDiff | commands.PreviewUndo
) -> Any:
    from berry_tui.runtime.commands.reviewing import Reviewer

    path = command.selection.path if isinstance(command, commands.ReadDiff) else ""
    reviewer = await Reviewer(services.tracking, history, await history.state()).load(for_diff_of=path)
    if isinstance(command, commands.ListChanges):
        return await asyncio.to_thread(reviewer.review)
    if isinstance(command, commands.ReadDiff):
        return await asyncio.to_thread(reviewer.diffs, command.selection)
    return await reviewer.preview(command.selection)


async def _export(history: History, command: commands.Export) -> str:
    parts, size = [], 0
    async for part in (as_json if command.format == "json" else as_markdown)(history):
        parts.append(part)
        if (size := size + len(part.encode())) > LARGEST_EXPORT_BYTES:
            line = f"berry export {command.session}{' --json' * (command.format == 'json')} > FILE"
            raise Failure(
                "too_large", f"A chat exports up to {LARGEST_EXPORT_BYTES >> 20} MiB. For this session, run '{line}'."
            )
    return "".join(parts)


async def fork_session(services: Services, origin: str, before: int) -> str:
    copy = new_session_id()
    while await session_info(services.database, copy):
        copy = new_session_id()
    lock = lock_session(services.home, copy)
    try:
        await fork(services.database, origin, copy, before, services.clock.now)
        if forked := await History(services.database, copy).last(events.Forked):
            await asyncio.to_thread(services.tracking.copy, origin, copy, forked.seq)
    finally:
        lock.release()
    return copy


async def _trace(database: Database, session: str, call: str) -> list[JsonObject]:
    """An `enter` line also has its routine's `kind`."""
    kinds: dict[str, str] = {}
    history = History(database, session)
    tracer, lines = Tracer((await history.state()).passwords), deque[JsonObject](maxlen=TRACE_LINES)
    async for event in history.of_runs([run_of(call)]):
        if isinstance(event, events.RunStarted) and event.call == run_of(call):
            routines = Build.load(await kept_build(database, session, event.revision)).routines
            kinds = {key: routine.kind for key, routine in routines.items()}
        if f"{getattr(event, 'call', '')}.".startswith(f"{call}."):
            lines.extend(tracer.apply(event))
            if isinstance(event, events.Entered):
                lines[-1]["kind"] = kinds.get(event.routine, "")
            if isinstance(event, events.Ended) and event.call == call:
                break
    return list(lines)
