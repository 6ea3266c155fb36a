"""Removing a session so that its text is nowhere in the database's files.

That takes many transactions, so that other sessions go on meanwhile. The first takes the session off every list and
names it in `discarded`; whoever finds that name and can take the session's lock does the rest, also after a crash.
"""

from berry_tui.store.database import Database
from berry_tui.store.history import History
from berry_tui.store.records import session_scope
from berry_tui.store.search import unindex

SLICE_EVENTS = 1000
_SLICE_PAGES = 200
_SMALL_TABLES = ("builds", "partials", "checkpoints", "requests", "schedules")
_DROP_BULK = f"DELETE FROM bulk WHERE rowid IN (SELECT rowid FROM bulk WHERE session = ? LIMIT {SLICE_EVENTS})"
# SQLite 3.40 adds a level to the index's structure record with each whole merge, and at 2,000 levels calls the index
# damaged. Long before that, it is filled afresh from its own words.
_WORN_INDEX_BYTES = 2000
_REFILL = (
    "CREATE VIRTUAL TABLE temp.indexed USING fts5vocab (main, search, instance)",
    "CREATE TABLE temp.kept AS SELECT doc, group_concat(term, ' ') AS words FROM temp.indexed GROUP BY doc",
    "INSERT INTO search (search) VALUES ('delete-all')",
    "INSERT INTO search (rowid, words) SELECT doc, words FROM temp.kept ORDER BY doc",
    "DROP TABLE temp.kept",
    "DROP TABLE temp.indexed",
)


async def discard(database: Database, session: str) -> None:
    async def unlist() -> None:
        database.write("discarded", "INSERT OR IGNORE INTO discarded VALUES (?)", (session,))
        for table in _SMALL_TABLES:
            database.write(table, f"DELETE FROM {table} WHERE session = ?", (session,))
        database.write("state", "DELETE FROM state WHERE scope = ?", (session_scope(session),))
        database.write("sessions", "DELETE FROM sessions WHERE id = ?", (session,))

    await database.exclusively(unlist)


def unmark(database: Database, session: str) -> None:
    database.write("discarded", "DELETE FROM discarded WHERE session = ?", (session,))


async def discarded(database: Database) -> list[str]:
    return [session for (session,) in await database.read("SELECT session FROM discarded")]


async def erase(database: Database, session: str) -> None:
    """Remove what is left of a session, if it was discarded. The caller holds its lock."""
    if session not in await discarded(database):
        return

    async def drop_events() -> bool:
        ((last,),) = await database.read("SELECT coalesce(max(seq), 0) FROM events WHERE session = ?", session)
        first = last - SLICE_EVENTS + 1
        for event in [event async for event in History(database, session).since(first, "shown")]:
            unindex(database, session, event)
        # Queued under the index's name so that it comes after its changes, which look up the events.
        database.write("search", "DELETE FROM events WHERE session = ? AND seq >= ?", (session, first))
        return bool(first > 1)

    async def drop_bulk() -> bool:
        return await database.change(_DROP_BULK, session) == SLICE_EVENTS

    await database.in_slices(drop_events)
    await database.in_slices(drop_bulk)
    await _rewrite_index(database)
    await database.empty_log()
    unmark(database, session)
    await database.flush()


async def _rewrite_index(database: Database) -> None:
    """It only marks words as removed until then. A negative count begins a merge of all of it."""
    pages = -_SLICE_PAGES

    async def merge() -> bool:
        nonlocal pages
        changes = await database.change("INSERT INTO search (search, rank) VALUES ('merge', ?)", pages)
        pages = _SLICE_PAGES
        return changes > 1

    async def refill() -> None:
        ((size,),) = await database.read("SELECT length(block) FROM search_data WHERE id = 10")
        for statement in _REFILL if size > _WORN_INDEX_BYTES else ():
            await database.change(statement)

    await database.in_slices(merge)
    await database.exclusively(refill)
