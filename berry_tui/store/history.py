"""Reading one session's events. Any process may, whoever owns the session."""

from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

import msgspec

from berry_tui.protocol.events import AnyEvent, Event, Summarised
from berry_tui.protocol.frames import Page
from berry_tui.protocol.state import SessionState
from berry_tui.store.database import Database, Row
from berry_tui.store.listing import no_session

PAGE_EVENTS = 60
PAGE_BYTES = 1 << 24
"""A page ends with the event that takes it past this."""
_CHUNK_EVENTS = 1000
_LARGE_BYTES = 1 << 16
"""A larger value is read only when its event is reached, so that a chunk of events is never large."""
_EVENT = msgspec.json.Decoder(AnyEvent)
_VALUE = msgspec.json.Decoder()


def field(name: str) -> str:
    """An event's field, in a condition."""
    return f"json_extract(CAST(body AS TEXT), '$.{name}')"


PERSONS_MESSAGE = f"shown AND kind IN ('runstarted', 'read') AND {field('source')} = 'user'"


class History:
    def __init__(self, database: Database, session: str) -> None:
        self._database = database
        self._session = session

    async def state(self) -> SessionState:
        rows = await self._database.read("SELECT state FROM checkpoints WHERE session = ?", self._session)
        state = SessionState(self._session)
        if rows:
            # It only saves time, so one that another version wrote differently is done without.
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                state = msgspec.json.decode(rows[0][0], type=SessionState)
        async for event in self.since(state.seq + 1):
            state.apply(event)
        for stream in state.streams.values():
            stream.text, stream.reasoning = [], []
        if state.streams:
            query = "SELECT call, text, reasoning FROM partials WHERE session = ? ORDER BY rowid"
            for call, text, reasoning in await self._database.read(query, self._session):
                state.add_delta(call, text, reasoning)
        return state

    async def since(self, seq: int, condition: str = "1", *parameters: Any) -> AsyncIterator[AnyEvent]:
        """Events from this one on, in flat memory."""
        chunk = f"seq >= ? AND {condition} ORDER BY seq LIMIT {_CHUNK_EVENTS}"
        while rows := await self._select(chunk, seq, *parameters):
            for body, value in rows:
                event = self._event(body, await self._large(value) if isinstance(value, int) else value)
                seq = event.seq + 1
                yield event

    async def at(self, seq: int) -> AnyEvent | None:
        return next(iter(await self.latest(1, "seq = ?", seq)), None)

    async def last(self, kind: type[Event], condition: str = "1", *parameters: Any) -> AnyEvent | None:
        tag = kind.__struct_config__.tag
        return next(iter(await self.latest(1, f"kind = ? AND {condition}", tag, *parameters)), None)

    async def latest(self, count: int, condition: str, *parameters: Any) -> list[AnyEvent]:
        return [event async for event in self.newest_first(count, condition, *parameters)]

    async def newest_first(self, count: int, condition: str, *parameters: Any) -> AsyncIterator[AnyEvent]:
        for body, value in await self._select(f"{condition} ORDER BY seq DESC LIMIT ?", *parameters, count):
            yield self._event(body, await self._large(value) if isinstance(value, int) else value)

    async def page(self, before: int, condition: str = "shown", *parameters: Any) -> Page:
        newest = f"{condition} AND seq < ? ORDER BY seq DESC LIMIT {PAGE_EVENTS + 1}"
        rows = await self._select(newest, *parameters, before)
        found, size = [], 0
        for body, stored in rows[:PAGE_EVENTS]:
            value = await self._large(stored) if isinstance(stored, int) else stored
            found.append(self._event(body, value))
            if (size := size + len(body) + len(value or b"")) > PAGE_BYTES:
                break
        return Page(found[::-1], more=len(rows) > len(found))

    async def shown_between(self, after: int, last: int) -> Page:
        return Page([event async for event in self.since(after + 1, "shown AND seq <= ?", last)], more=after > 0)

    async def thread(self, name: str, before: int) -> list[AnyEvent]:
        """A conversation's events, from those that its last summary kept."""
        summary = await self.last(Summarised, "thread = ? AND seq < ?", name, before)
        first = summary.kept if isinstance(summary, Summarised) else 0
        return [event async for event in self.since(first, "thread = ? AND seq < ? AND kind != 'asked'", name, before)]

    async def _select(self, condition: str, *parameters: Any) -> list[Row]:
        """Each event's body and its value. In place of a large value is the number to give `_large`."""
        return await self._database.read(
            f"SELECT body, CASE WHEN length(value) > {_LARGE_BYTES} THEN bulk.rowid ELSE value END"
            f" FROM events LEFT JOIN bulk USING (session, digest) WHERE events.session = ? AND {condition}",
            self._session,
            *parameters,
        )

    async def _large(self, row: int) -> Any:
        rows = await self._database.read("SELECT value FROM bulk WHERE rowid = ? AND session = ?", row, self._session)
        if not rows:
            raise no_session(self._session)
        return rows[0][0]

    def _event(self, body: bytes, value: bytes | None) -> AnyEvent:
        event: AnyEvent = self._database.decode(body, _EVENT)
        if value is not None:
            setattr(event, event.BULK, self._database.decode(value, _VALUE))
        return event
