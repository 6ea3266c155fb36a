"""Listing sessions, with whether a process owns each. This needs the store, and nothing of the runtime."""

from berry_tui.base.home import Home
from berry_tui.base.locks import FileLock
from berry_tui.protocol.commands import SessionInfo
from berry_tui.store.database import Database
from berry_tui.store.listing import list_sessions


def session_lock(home: Home, session: str) -> FileLock:
    return FileLock(home.folder("locks") / f"{session}.lock")


async def sessions_now(home: Home, database: Database, *, folder: str, limit: int) -> list[SessionInfo]:
    await database.flush()
    found = await list_sessions(database, folder=folder, limit=limit)
    for info in found:
        info.live = bool(info.runs and session_lock(home, info.id).holder())
    return found
