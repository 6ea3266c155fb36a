"""Forking a session, a slice at a time. The copy is marked as discarded until its last transaction.

So if a crash cuts a fork short, the next host removes the copy as it would a deleted session.
"""

from collections.abc import Callable

from berry_tui.base.failure import Failure
from berry_tui.base.values import Json
from berry_tui.protocol import events
from berry_tui.protocol.state import SessionState
from berry_tui.store.database import Database
from berry_tui.store.erasing import SLICE_EVENTS, discard, erase, unmark
from berry_tui.store.history import PERSONS_MESSAGE, History
from berry_tui.store.journal import Journal
from berry_tui.store.listing import no_session, session_info
from berry_tui.store.records import SESSION_STATE_CHANGES, StateRecords, session_scope
from berry_tui.store.search import SEARCHED, index

_COPY_EVENTS = (
    "INSERT INTO events SELECT NULL, ?1, seq, kind, shown, thread, body, digest, run, topic"
    " FROM events WHERE session = ?2 AND seq >= ?3 AND seq < ?4 ORDER BY seq"
)
_DIGESTS = "SELECT DISTINCT digest FROM events WHERE session = ? AND seq < ? AND digest NOT NULL ORDER BY digest DESC"
_COPY_VALUE = "INSERT INTO bulk SELECT ?1, digest, value FROM bulk WHERE session = ?2 AND digest = ?3"
_COPY_BUILDS = "INSERT INTO builds SELECT revision, ?1, body FROM builds WHERE session = ?2"
_COPY_ENVIRONMENT = "INSERT INTO environments SELECT ?1, body FROM environments WHERE session = ?2"
_NEXT_SLICE = "SELECT seq FROM events WHERE session = ? AND seq >= ? ORDER BY seq LIMIT 1 OFFSET ?"
_OF_STATE = "kind = 'pruned' OR kind IN ('started', 'ended') AND instr(body, CAST('runtime.session.state.' AS BLOB))"


async def fork(database: Database, origin: str, copy: str, before: int, now: Callable[[], float]) -> None:
    """Copy the events before the person's message `before`; with 0, all whole turns. The caller locks the copy."""
    async with database.steady():
        await _fork(database, origin, copy, before, now)


async def _fork(database: Database, origin: str, copy: str, before: int, now: Callable[[], float]) -> None:
    history = History(database, origin)
    state = await history.state()
    end = await boundary(history, state, before)
    first, records = 1, _Records()
    typed = [one async for one in history.since(1, "kind = 'obscured' AND seq < ?", end)] if state.passwords else []
    passwords = [text for one in typed if isinstance(one, events.Obscured) for text in one.passwords]
    digests = await database.read(_DIGESTS, origin, end)

    async def check_origin() -> None:
        if state.seq and not await session_info(database, origin):
            raise no_session(origin)

    async def copy_values() -> bool:
        """In the order of their index. In any other, each slice would write pages all over it."""
        await check_origin()
        for _ in range(min(SLICE_EVENTS, len(digests))):
            database.write("bulk", _COPY_VALUE, (copy, origin, *digests.pop()))
        return bool(digests)

    async def copy_events() -> bool:
        nonlocal first
        await check_origin()
        after = min([end, *(seq for (seq,) in await database.read(_NEXT_SLICE, origin, first, SLICE_EVENTS))])
        found = [event async for event in history.since(first, f"seq < ? AND ({SEARCHED} OR {_OF_STATE})", after)]
        database.write("events", _COPY_EVENTS, (copy, origin, first, after))
        for event in found:
            index(database, copy, event)
            records.apply(event)
        first = after
        return first < end

    await discard(database, copy)
    try:
        await database.in_slices(copy_values)  # First, since removing an event from the search index takes its text.
        await database.in_slices(copy_events)
        for key, (value, version) in records.values.items():
            StateRecords(database, session_scope(copy)).put(key, value, version)
        database.write("builds", _COPY_BUILDS, (copy, origin))
        database.write("environments", _COPY_ENVIRONMENT, (copy, origin))
        journal = Journal(database, SessionState(copy, end - 1), now, hosted=False)
        journal.record(events.Forked(origin))
        journal.record(events.Configured(state.settings))
        if passwords:
            journal.record(events.Obscured(tuple(dict.fromkeys(passwords))))
        for rule in state.grants:
            journal.record(events.Granted(rule))
        journal.record(events.Titled(state.title), synced=True)
        journal.close()
        unmark(database, copy)
        await database.flush()
    except Failure:
        await erase(database, copy)
        raise


async def boundary(history: History, state: SessionState, before: int) -> int:
    """The first event that a fork leaves out. A place that is none of the person's messages is refused."""
    if not before and not state.busy:
        return state.seq + 1
    event = await history.at(before) if before else next(iter(await history.latest(1, PERSONS_MESSAGE)), None)
    if not (isinstance(event, events.RunStarted | events.Read) and event.shown and event.source == "user"):
        raise Failure("usage", "A fork starts before one of your messages, or after a whole turn. Pick a message.")
    return event.seq


class _Records:
    """The session's State, as its events left it."""

    def __init__(self) -> None:
        self.values: dict[str, tuple[Json, int]] = {}
        self._asked: dict[str, Json] = {}

    def apply(self, event: events.Event) -> None:
        if isinstance(event, events.Started) and event.name in SESSION_STATE_CHANGES:
            self._asked[event.call] = event.input
        elif isinstance(event, events.Ended) and (input := self._asked.pop(event.call, None)) and not event.error:
            self._change(input, event.value["version"])
        elif isinstance(event, events.Pruned) and event.record:
            self._change(event.record, event.version)

    def _change(self, input: Json, version: int) -> None:
        if version:
            self.values[input["key"]] = input["value"], version
        else:
            self.values.pop(input["key"], None)
