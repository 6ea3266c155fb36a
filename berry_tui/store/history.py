"""Reading one session's events. Any process may, whoever owns the session."""

from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import msgspec

from berry_tui.protocol.events import Acting, AnyEvent, Event, RunStarted, Seen, Started, Summarised
from berry_tui.protocol.frames import Page
from berry_tui.protocol.state import SessionState
from berry_tui.store import rows
from berry_tui.store.database import Database, Row
from berry_tui.store.failures import storage_failure
from berry_tui.store.listing import no_session

PAGE_EVENTS = 60
PAGE_BYTES = 1 << 24
"""A page ends with the event that takes it past this."""
_CHUNK_EVENTS = 1000
_LARGE_BYTES = 1 << 16
"""A larger value is read only when its event is reached, so that a chunk of events is never large."""
_LAST_OF_TOPIC = "(SELECT coalesce(max(seq), 0) FROM events WHERE session = ? AND topic = ?)"
_LAST_SEQ = "SELECT coalesce(max(seq), 0) FROM events WHERE session = ?"
_OF_RUN = "run = ? AND run != 0"
"""SQLite uses a partial index only for a query that repeats the index's condition."""


def field(name: str) -> str:
    """The SQL for a field of an event that has no column. It is looked up in each event, without an index."""
    return f"json_extract(CAST(body AS TEXT), '$.{name}')"


PERSONS_MESSAGE = f"shown AND topic IN ('{rows.PERSONS_RUN}', '{rows.PERSONS_READ}')"


class History:
    """A reader of committed events. `seq` has gaps where events have been pruned."""

    def __init__(self, database: Database, session: str) -> None:
        self._database = database
        self._session = session

    async def state(self) -> SessionState:
        state = SessionState(self._session)
        async with self._database.steady():
            for (saved,) in await self._database.read("SELECT state FROM checkpoints WHERE session = ?", self._session):
                # A checkpoint only saves time, so one that cannot be read is done without.
                with suppress(msgspec.DecodeError, UnicodeDecodeError):
                    state = msgspec.json.decode(saved, type=SessionState)
            async for event in self.since(state.seq + 1):
                state.apply(event)
        for stream in state.streams.values():
            stream.text, stream.reasoning = [], []
        if state.streams:
            query = "SELECT call, text, reasoning FROM partials WHERE session = ? ORDER BY rowid"
            for call, text, reasoning in await self._database.read(query, self._session):
                state.add_delta(call, text, reasoning)
        return state

    def since(self, seq: int, condition: str = "1", *parameters: Any) -> AsyncIterator[AnyEvent]:
        """Events from this one on, oldest first and in flat memory."""
        return self._events(f"seq >= ? AND {condition} ORDER BY seq LIMIT {_CHUNK_EVENTS}", parameters, seq)

    def newest_first(self, count: int, condition: str, *parameters: Any) -> AsyncIterator[AnyEvent]:
        return self._events(f"{condition} ORDER BY seq DESC LIMIT ?", (*parameters, count), None)

    async def latest(self, count: int, condition: str, *parameters: Any) -> list[AnyEvent]:
        return [event async for event in self.newest_first(count, condition, *parameters)]

    async def at(self, seq: int) -> AnyEvent | None:
        return next(iter(await self.latest(1, "seq = ?", seq)), None)

    async def last(self, kind: type[Event], condition: str = "1", *parameters: Any) -> AnyEvent | None:
        """The newest event of a kind. It reads back from the session's end, so it is slow if there is none."""
        tag = kind.__struct_config__.tag
        return next(iter(await self.latest(1, f"kind = ? AND {condition}", tag, *parameters)), None)

    async def page(self, before: int, condition: str = "shown", *parameters: Any) -> Page:
        newest = f"{condition} AND seq < ? ORDER BY seq DESC LIMIT {PAGE_EVENTS + 1}"
        found, size = [], 0
        async with self._database.steady():
            selected = await self._select(newest, *parameters, before)
            for row in selected[:PAGE_EVENTS]:
                *_, body, value = row = await self._with_large_value(row) if isinstance(row[-1], int) else row
                with self._reporting_damage():
                    found.append(rows.decode(*row))
                if (size := size + len(body) + len(value or b"")) > PAGE_BYTES:
                    break
        return Page(found[::-1], more=len(selected) > len(found))

    async def shown_between(self, after: int, last: int) -> Page:
        return Page([event async for event in self.since(after + 1, "shown AND seq <= ?", last)], more=after > 0)

    async def thread(self, name: str, before: int) -> list[AnyEvent]:
        """A conversation's events, from those that its last summary kept."""
        summary = await self.last(Summarised, "thread = ? AND seq < ?", name, before)
        first = summary.kept if isinstance(summary, Summarised) else 0
        return [event async for event in self.since(first, "thread = ? AND seq < ? AND kind != 'asked'", name, before)]

    # Each lookup from here on costs what its answer costs, however long the session is.

    async def run(self, run: str) -> RunStarted | None:
        """The start of the run with this id. Any text may be given."""
        event = await self.at(rows.run_number(run))
        return event if isinstance(event, RunStarted) else None

    async def last_main_run(self) -> RunStarted | None:
        event = await self._last_of_topics(rows.PERSONS_RUN, rows.OTHER_MAIN_RUN)
        return event if isinstance(event, RunStarted) else None

    async def last_seen(self, path: str) -> str:
        """The `content` of the last `Seen` with this `path`, or "" if there is none."""
        event = await self._last_of_topics(rows.seen_topic(path), rows.leftover(rows.seen_topic(path)))
        return event.content if isinstance(event, Seen) else ""

    async def changes_since(self, seq: int) -> AsyncIterator[Acting]:
        """The intents to change a file, from this event on."""
        async for event in self.since(seq, "topic = ?", rows.FILE_CHANGE):
            if isinstance(event, Acting):
                yield event

    async def named_tasks(self, count: int, called: str = "") -> list[Started]:
        """The starts of the last tasks that have a name, newest first. `called` is a name or an id to look for."""
        condition = f"topic = ? AND ? IN ('', {field('label')}, {field('call')})"
        found = await self.latest(count, condition, rows.NAMED_TASK, called)
        return [event for event in found if isinstance(event, Started)]

    async def of_runs(self, runs: Iterable[str], first: int = 0, last: int = 0) -> AsyncIterator[AnyEvent]:
        """The events of these runs' calls, one run after another and each in order.

        `first` and `last` bound their `seq`. By default `last` is the last that is committed now.
        """
        async with self._database.steady():
            if not last:
                ((last,),) = await self._database.read(_LAST_SEQ, self._session)
            for run in runs:
                number, end = await self._unbroken(run)
                async for event in self.since(max(first, number), "seq < ?", min(end, last + 1)):
                    yield event
                async for event in self.since(max(first, end), f"{_OF_RUN} AND seq <= ?", number, last):
                    yield event

    async def last_of_run(self, run: str, kind: type[Event], condition: str = "1", *parameters: Any) -> AnyEvent | None:
        """As `last`, among the events of one run's calls."""
        if later := await self.last(kind, f"{_OF_RUN} AND {condition}", rows.run_number(run), *parameters):
            return later
        return await self.last(kind, f"seq >= ? AND seq < ? AND {condition}", *await self._unbroken(run), *parameters)

    async def has_key(self, key: str) -> bool:
        """Whether a message or a press with this key has been recorded, committed or not. A fork starts with none.

        The answer holds until the caller's next await.
        """
        session, query = self._session, f"SELECT {_LAST_OF_TOPIC} > {_LAST_OF_TOPIC}"
        with self._database.unsaved_keys.during_lookup() as unsaved:
            ((stored,),) = await self._database.read(query, session, rows.key_topic(key), session, rows.FORK)
            return bool(stored) or (session, key) in unsaved

    async def _last_of_topics(self, one: str, other: str) -> AnyEvent | None:
        last = f"seq = max({_LAST_OF_TOPIC}, {_LAST_OF_TOPIC})"
        return next(iter(await self.latest(1, last, self._session, one, self._session, other)), None)

    async def _unbroken(self, run: str) -> tuple[int, int]:
        """The range of `seq`, without its end, in which a run's events follow its start with nothing between."""
        query = """
            SELECT coalesce(
                (SELECT seq FROM events WHERE session = ?1 AND seq > ?2 AND run IS NOT NULL ORDER BY seq LIMIT 1),
                (SELECT max(seq) + 1 FROM events WHERE session = ?1)
            ) FROM events WHERE session = ?1 AND seq = ?2 AND kind = 'runstarted'
        """
        found = await self._database.read(query, self._session, number := rows.run_number(run))
        return (number, found[0][0]) if found else (rows.NO_RUN, 0)

    async def _events(self, query: str, parameters: tuple[Any, ...], first: int | None) -> AsyncIterator[AnyEvent]:
        """With `first`, the query gives a chunk, and is repeated with the next `seq` as its first parameter."""
        with self._reporting_damage():
            async with self._database.steady():
                while True:
                    chunk = await self._select(query, *(parameters if first is None else (first, *parameters)))
                    is_last = first is None or len(chunk) < _CHUNK_EVENTS
                    if is_last and not any(isinstance(row[-1], int) for row in chunk):
                        break
                    for row in chunk:
                        yield rows.decode(*(await self._with_large_value(row) if isinstance(row[-1], int) else row))
                    if is_last:
                        return
                    first = chunk[-1][0] + 1
            # All that is left is in memory, so pruning need not wait for a slow reader.
            for row in chunk:
                yield rows.decode(*row)

    async def _select(self, condition: str, *parameters: Any) -> list[Row]:
        """Each event's columns, and last its value. In place of a very large value is its row number in `bulk`."""
        return await self._database.read(
            f"SELECT {rows.EVENT_COLUMNS}, CASE WHEN length(value) > {_LARGE_BYTES} THEN bulk.rowid ELSE value END"
            f" FROM {rows.WITH_VALUES} WHERE events.session = ? AND {condition}",
            self._session,
            *parameters,
        )

    async def _with_large_value(self, row: Row) -> Row:
        query = "SELECT value FROM bulk WHERE rowid = ? AND session = ?"
        if not (found := await self._database.read(query, row[-1], self._session)):
            raise no_session(self._session)
        return (*row[:-1], *found[0])

    @contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except msgspec.DecodeError as error:
            raise storage_failure(self._database.path, error) from error
