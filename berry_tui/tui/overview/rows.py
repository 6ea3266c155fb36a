"""The overview's rows: kept current from the host, in order, and narrowed by a search."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from berry_tui.protocol.client import Client
from berry_tui.protocol.commands import AwaitRows, Hit, Search
from berry_tui.protocol.overview import Changes, Cursor, SessionInfo
from berry_tui.protocol.standing import state_words

FIRST_ROWS = 60
FOUND = -1
"""The group of the messages that a search has found."""
_LEAST_REST_SECONDS, _MOST_REST_SECONDS = 0.1, 1.0
_REST_SECONDS_A_ROW = 0.05
_TYPING_SECONDS = 0.08
"""Messages are searched once the typing has paused for this long."""


class Entry(NamedTuple):
    info: SessionInfo
    group: int
    hit: Hit | None = None


class Rows:
    def __init__(self, client: Client, on_change: Callable[[], None]) -> None:
        self._client, self._on_change = client, on_change
        self.cursor: Cursor | None = None
        """None until the first rows have come."""
        self.entries: list[Entry] = []
        self.index = 0
        self.query = ""
        self.counts: Counter[int] = Counter()
        """How many sessions each group has."""
        self.cost_today = 0.0
        self.is_whole = False
        """All sessions have come, and not only the first screenful."""
        self._known: dict[str, Entry] = {}
        self._places: dict[str, tuple[int, bool, bool, float]] = {}
        self._texts: dict[str, str] = {}
        """What a search looks at, for each session."""
        self._order: list[str] = []
        self._hits: list[Hit] = []

    @property
    def selected(self) -> Entry | None:
        return self.entries[self.index] if self.entries else None

    async def load_first(self) -> None:
        self._take(await self._client.request(AwaitRows(first=FIRST_ROWS)))

    async def follow(self) -> None:
        """The more that changes, the longer it rests, so that busy sessions are drawn together."""
        while True:
            # A deleted session has no row to tell of it. Only the total does.
            changes = await self._client.request(AwaitRows(self.cursor if self.is_whole else None))
            self._take(changes)
            rest = _LEAST_REST_SECONDS + _REST_SECONDS_A_ROW * len(changes.rows) * (not changes.whole)
            await asyncio.sleep(min(rest, _MOST_REST_SECONDS))

    def narrow(self, query: str) -> None:
        self.query, self._hits = query, []
        self._list(None)

    async def search_messages(self) -> None:
        query = self.query
        await asyncio.sleep(_TYPING_SECONDS)
        hits = await self._client.request(Search(query)) if query == self.query else []
        if query == self.query:
            self._hits = hits
            self._list(self.selected)
            self._on_change()

    def go_to(self, session: str) -> bool:
        index = next((index for index, entry in enumerate(self.entries) if entry.info.id == session), None)
        self.index = self.index if index is None else index
        return index is not None

    def _take(self, changes: Changes) -> None:
        now = time.time()
        if changes.whole:
            self._known, self._places, self._texts, self._order = {}, {}, {}, []
        for info in changes.rows:
            if info.id not in self._known:
                self._order.append(info.id)
            place = self._places[info.id] = info.place(now)
            self._known[info.id] = Entry(info, place[0])
            self._texts[info.id] = _searched(info)
        self._order.sort(key=self._places.__getitem__)
        self.cursor, self.is_whole = changes.cursor, len(self._known) == changes.cursor.total
        self.counts = Counter(entry.group for entry in self._known.values())
        self.cost_today = sum(entry.info.cost_today for entry in self._known.values())
        self._list(self.selected)
        self._on_change()

    def _list(self, kept: Entry | None) -> None:
        """The selection stays with `kept` wherever that has moved, or else in its place."""
        sessions, known = self._order, self._known
        for word in self.query.casefold().split():
            sessions = [session for session in sessions if word in self._texts[session]]
        entries = list(map(known.__getitem__, sessions))
        entries += [Entry(known[hit.session.id].info, FOUND, hit) for hit in self._hits if hit.session.id in known]
        self.entries, place = entries, max(0, min(self.index, len(entries) - 1))
        if kept:
            found = (n for n, entry in enumerate(entries) if entry.info.id == kept.info.id and entry.hit is kept.hit)
            self.index = next(found, place)
        else:
            self.index = 0


def _searched(info: SessionInfo) -> str:
    return f"{info.id} {info.title} {info.agent} {info.folder} {state_words(info.state)}".casefold()
