"""Listing sessions, with whether a process owns each. This needs the store, and nothing of the runtime."""

from berry_tui.base.home import Home
from berry_tui.base.locks import FileLock
from berry_tui.protocol.overview import SessionInfo
from berry_tui.store.database import Database
from berry_tui.store.listing import list_sessions, unfinished_sessions


def session_lock(home: Home, session: str) -> FileLock:
    return FileLock(home.folder("locks") / f"{session}.lock")


async def sessions_now(home: Home, database: Database, *, folder: str, limit: int) -> list[SessionInfo]:
    await database.flush()
    # Locks are looked at first. A session whose work ends meanwhile is then not taken for one that was cut off.
    owners = {one: bool(session_lock(home, one).holder()) for one in await unfinished_sessions(database)}
    return await list_sessions(database, folder=folder, limit=limit, owners=owners)
