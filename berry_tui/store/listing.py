"""Finding sessions."""

from berry_tui.base.failure import Failure
from berry_tui.protocol.commands import SessionInfo
from berry_tui.store.database import Database


async def list_sessions(database: Database, *, folder: str, limit: int) -> list[SessionInfo]:
    rows = await database.read(
        "SELECT id, title, agent, folder, updated, busy, runs, requests FROM sessions"
        " WHERE ? IN ('', folder) ORDER BY updated DESC LIMIT ?",
        folder,
        limit,
    )
    return [SessionInfo(*row[:5], bool(row[5]), *row[6:]) for row in rows]  # type: ignore[call-arg]


async def latest_chat(database: Database, folder: str) -> str | None:
    rows = await database.read(
        "SELECT id FROM sessions WHERE folder = ? AND chat ORDER BY updated DESC LIMIT 1", folder
    )
    return rows[0][0] if rows else None


async def find_session(database: Database, start: str) -> str:
    """The session of this id, or else the only one whose id starts so."""
    rows = await database.read("SELECT id FROM sessions WHERE id >= ? ORDER BY id LIMIT 2", start)
    found: list[str] = [session for (session,) in rows if session.startswith(start)]
    if not found:
        raise Failure("no_session", f"There is no session {start!r}. Run 'berry sessions' to list them.")
    if len(found) > 1 and found[0] != start:
        raise Failure("usage", f"Several sessions start with {start!r}, such as {found[0]}. Give more of the id.")
    return found[0]


async def hosted_sessions(database: Database) -> list[str]:
    """Those with runs that the background host left unfinished."""
    return [session for (session,) in await database.read("SELECT id FROM sessions WHERE hosted")]
