"""Marking, in lists, the residents and schedules that are on old source. It needs no host."""

from collections.abc import Iterable
from functools import cache, lru_cache, partial

from berry_tui.base.home import Home
from berry_tui.protocol.commands import ScheduleInfo
from berry_tui.protocol.overview import SessionInfo
from berry_tui.store.database import Database
from berry_tui.store.history import History

_KEPT_BUILDS = 16


async def mark_sessions(home: Home, database: Database, sessions: list[SessionInfo]) -> list[SessionInfo]:
    scheduling = {session for (session,) in await database.read("SELECT DISTINCT session FROM schedules")}
    old = await _on_old_source(home, database, [one.id for one in sessions if one.runs or one.id in scheduling])
    for info in sessions:
        info.old_source = bool(old.get(info.id))
    return sessions


async def mark_schedules(home: Home, database: Database, schedules: list[ScheduleInfo]) -> list[ScheduleInfo]:
    old = await _on_old_source(home, database, {info.session for info in schedules})
    for info in schedules:
        info.old_source = info.schedule.id in old[info.session]
    return schedules


async def _on_old_source(home: Home, database: Database, sessions: Iterable[str]) -> dict[str, set[str]]:
    if not sessions:
        return {}
    from berry_tui.language.build import Build
    from berry_tui.runtime.builtin.registry import ALL_TOOLS
    from berry_tui.runtime.revisions import on_old_source
    from berry_tui.runtime.services import open_sources, routine_folders
    from berry_tui.store.records import kept_build

    async def stored(session: str, revision: str) -> Build:
        return load(await kept_build(database, session, revision))

    load = lru_cache(_KEPT_BUILDS)(Build.load)  # Many sessions have the same one.
    sources, found = cache(partial(open_sources, home, tools=ALL_TOOLS)), {}
    for session in sessions:
        state = await History(database, session).state()
        own = sources(routine_folders(home, state.settings))
        found[session] = await on_old_source(state, own, partial(stored, session))
    return found
