"""Whole sessions: forking one, and deleting one. Each reads all that it needs, and is then one transaction."""

import sys
from collections.abc import Callable

from berry_tui.base.failure import Failure
from berry_tui.base.values import Json
from berry_tui.protocol import events
from berry_tui.protocol.state import SessionState
from berry_tui.store.database import Database
from berry_tui.store.history import History
from berry_tui.store.journal import Journal
from berry_tui.store.records import StateRecords, session_scope
from berry_tui.store.search import index_all, indexed_texts

_COPY_EVENTS = (
    "INSERT INTO events SELECT NULL, ?1, seq, kind, shown, thread, body, digest FROM events"
    " WHERE session = ?2 AND seq < ?3 ORDER BY seq"
)
_COPY_BULK = (
    "INSERT INTO bulk SELECT ?1, digest, value FROM bulk"
    " WHERE session = ?2 AND digest IN (SELECT digest FROM events WHERE session = ?2 AND seq < ?3)"
)
_STATE_CHANGES = ("runtime.session.state.write", "runtime.session.state.delete")
_BY_SESSION = ("events", "bulk", "builds", "partials", "checkpoints", "requests", "schedules")


async def fork(database: Database, origin: str, copy: str, before: int, now: Callable[[], float]) -> None:
    async def write() -> None:
        history = History(database, origin)
        state = await history.state()
        end = await _boundary(history, state, before)
        texts, records = await indexed_texts(history, end), await _state_records(history, end)
        database.write("events", _COPY_EVENTS, (copy, origin, end))
        database.write("bulk", _COPY_BULK, (copy, origin, end))
        index_all(database, copy, texts)
        for key, (value, version) in records.items():
            StateRecords(database, session_scope(copy)).put(key, value, version)
        journal = Journal(database, SessionState(copy, end - 1), now, hosted=False)
        journal.record(events.Forked(origin))
        journal.record(events.Configured(state.settings))
        journal.record(events.Titled(state.title))
        journal.close()

    await database.exclusively(write)


async def _boundary(history: History, state: SessionState, before: int) -> int:
    if not before and not state.busy:
        return state.seq + 1
    event = await history.at(before) if before else next(iter(await history.messages(1)), None)
    if not (isinstance(event, events.RunStarted | events.Read) and event.shown and event.source == "user"):
        raise Failure("usage", "A fork starts before one of your messages, or after a whole turn. Pick a message.")
    return event.seq


async def _state_records(history: History, before: int) -> dict[str, tuple[Json, int]]:
    asked, records = {}, {}
    changes = "seq < ? AND kind IN ('started', 'ended') AND instr(body, CAST('runtime.session.state.' AS BLOB))"
    async for event in history.since(1, changes, before):
        if isinstance(event, events.Started) and event.name in _STATE_CHANGES:
            asked[event.call] = event.input
        elif isinstance(event, events.Ended) and (input := asked.pop(event.call, None)) and not event.error:
            if event.value["version"]:
                records[input["key"]] = input["value"], event.value["version"]
            else:
                records.pop(input["key"], None)
    return records


async def delete(database: Database, session: str) -> None:
    """Remove a session so that its text is nowhere in the database's files."""

    async def remove() -> None:
        index_all(database, session, await indexed_texts(History(database, session), sys.maxsize), remove=True)
        # The index only marks words as removed, until it is rewritten.
        database.write("search", "INSERT INTO search (search) VALUES ('optimize')", ())
        # Queued under the index's name so that they come after its changes, which look up the events.
        for table in _BY_SESSION:
            database.write("search", f"DELETE FROM {table} WHERE session = ?", (session,))
        database.write("state", "DELETE FROM state WHERE scope = ?", (session_scope(session),))
        database.write("sessions", "DELETE FROM sessions WHERE id = ?", (session,))

    await database.exclusively(remove)
    await database.empty_log()
