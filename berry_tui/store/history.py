"""Reading one session's events. Any process may, whoever owns the session."""

from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

import msgspec

from berry_tui.protocol.events import AnyEvent, Event, Summarised
from berry_tui.protocol.frames import Page
from berry_tui.protocol.state import SessionState
from berry_tui.store.database import Database

PAGE_EVENTS = 60
_CHUNK_EVENTS = 1000
_EVENT = msgspec.json.Decoder(AnyEvent)
_VALUE = msgspec.json.Decoder()


def field(name: str) -> str:
    """An event's field, in a condition."""
    return f"json_extract(CAST(body AS TEXT), '$.{name}')"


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
        while chunk := await self._select(
            f"seq >= ? AND {condition} ORDER BY seq LIMIT {_CHUNK_EVENTS}", seq, *parameters
        ):
            for event in chunk:
                yield event
            seq = chunk[-1].seq + 1

    async def at(self, seq: int) -> AnyEvent | None:
        return next(iter(await self._select("seq = ?", seq)), None)

    async def last(self, kind: type[Event], condition: str = "1", *parameters: Any) -> AnyEvent | None:
        tag = kind.__struct_config__.tag
        return next(iter(await self.latest(1, f"kind = ? AND {condition}", tag, *parameters)), None)

    async def latest(self, count: int, condition: str, *parameters: Any) -> list[AnyEvent]:
        """Newest first."""
        return await self._select(f"{condition} ORDER BY seq DESC LIMIT ?", *parameters, count)

    async def messages(self, count: int) -> list[AnyEvent]:
        """The person's latest."""
        return await self.latest(count, f"shown AND kind IN ('runstarted', 'read') AND {field('source')} = 'user'")

    async def page(self, before: int) -> Page:
        found = await self._select(f"shown AND seq < ? ORDER BY seq DESC LIMIT {PAGE_EVENTS + 1}", before)
        return Page(found[:PAGE_EVENTS][::-1], more=len(found) > PAGE_EVENTS)

    async def shown_between(self, after: int, last: int) -> Page:
        return Page([event async for event in self.since(after + 1, "shown AND seq <= ?", last)], more=after > 0)

    async def thread(self, name: str, before: int) -> list[AnyEvent]:
        """A conversation's events, from those that its last summary kept."""
        summary = await self.last(Summarised, "thread = ? AND seq < ?", name, before)
        first = summary.kept if isinstance(summary, Summarised) else 0
        return [event async for event in self.since(first, "thread = ? AND seq < ? AND kind != 'asked'", name, before)]

    async def _select(self, condition: str, *parameters: Any) -> list[AnyEvent]:
        rows = await self._database.read(
            "SELECT body, value FROM events LEFT JOIN bulk USING (session, digest)"
            f" WHERE events.session = ? AND {condition}",
            self._session,
            *parameters,
        )
        found = []
        for body, value in rows:
            event = self._database.decode(body, _EVENT)
            if value is not None:
                setattr(event, event.BULK, self._database.decode(value, _VALUE))
            found.append(event)
        return found
