"""Removing a session so that its text is nowhere in the database's files, nor in the backup of a migration.

That takes many transactions, so that other sessions go on meanwhile. The first takes the session off every list and
names it in `discarded`. Whoever finds that name and can take the session's lock does the rest, also after a crash.
Each transaction gives the pages that it frees back to the file system.
"""

from bisect import bisect
from contextlib import AsyncExitStack
from itertools import accumulate
from pathlib import Path

from berry_tui.base.failure import Failure
from berry_tui.store import deliveries
from berry_tui.store.database import Database
from berry_tui.store.history import History
from berry_tui.store.migrating import backups_of
from berry_tui.store.records import session_scope
from berry_tui.store.search import SEARCHED, unindex
from berry_tui.store.session_rows import DISOWN_COSTS

SLICE_EVENTS = 1000
_SLICE_PAGES = 200
_SLICE_BYTES = 1 << 22
_SMALL_TABLES = (
    *deliveries.TABLES,
    *("builds", "partials", "checkpoints", "requests", "schedules"),
    *("quiet_occurrences", "last_commands", "environments", "costs"),
)
"""Those with a `session` column that one transaction empties."""
_LAST_EVENTS = "SELECT min(seq) FROM (SELECT seq FROM events WHERE session = ? ORDER BY seq DESC LIMIT ?)"
_VALUE_SIZES = "SELECT length(value) FROM bulk WHERE session = ? ORDER BY digest LIMIT ?"
_DROP_VALUES = "DELETE FROM bulk WHERE rowid IN (SELECT rowid FROM bulk WHERE session = ? ORDER BY digest LIMIT ?)"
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
    """Take a session off every list, and mark it for `erase`."""

    async def unlist() -> None:
        # A backup lacks the tables of later formats.
        tables = {name for (name,) in await database.read("SELECT name FROM sqlite_master")}
        database.write("discarded", "INSERT OR IGNORE INTO discarded VALUES (?)", (session,))
        if "costs" in tables:
            database.write("costs", DISOWN_COSTS, (session,))
        for table in tables.intersection(_SMALL_TABLES):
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

    await _drop_events(database, session)
    await _drop_values(database, session)
    await _rewrite_index(database)
    await database.empty_log()
    for backup in backups_of(database.path):
        await _erase_from_backup(database, backup, session)
    unmark(database, session)
    await database.flush()


async def _erase_from_backup(database: Database, path: Path, session: str) -> None:
    try:
        async with AsyncExitStack() as closing:
            backup = await database.open_backup(path)
            closing.push_async_callback(backup.close)
            if await backup.read("SELECT 1 FROM events WHERE session = ? LIMIT 1", session):
                await discard(backup, session)
            await erase(backup, session)
    except Failure as failure:
        raise Failure(
            "storage",
            f"Session {session} is deleted, but its text is still in the backup {path}. "
            f"Remove that file if you no longer need it. {failure.message}",
        ) from failure


async def _drop_events(database: Database, session: str) -> None:
    async def drop_slice() -> bool:
        ((first,),) = await database.read(_LAST_EVENTS, session, SLICE_EVENTS)
        if first is None:
            return False
        for event in [event async for event in History(database, session).since(first, SEARCHED)]:
            unindex(database, session, event)
        # Queued under the index's name so that it comes after its changes, which look up the events.
        database.write("search", "DELETE FROM events WHERE session = ? AND seq >= ?", (session, first))
        return bool(first > 1)

    await database.in_slices(drop_slice)


async def _drop_values(database: Database, session: str) -> None:
    async def drop_slice() -> bool:
        sizes = await database.read(_VALUE_SIZES, session, SLICE_EVENTS)
        count = 1 + bisect(list(accumulate(size for (size,) in sizes)), _SLICE_BYTES)
        database.write("bulk", _DROP_VALUES, (session, count))
        return len(sizes) >= min(count + 1, SLICE_EVENTS)

    await database.in_slices(drop_slice)


async def _rewrite_index(database: Database) -> None:
    """Merge the whole search index, which until then only marks a word as removed. A negative count begins that."""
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
