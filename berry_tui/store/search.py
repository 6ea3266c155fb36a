"""Full-text search over what people and agents have said."""

import re

from berry_tui.base.patterns import lazy_pattern
from berry_tui.base.text import one_line
from berry_tui.base.values import Json
from berry_tui.protocol import events
from berry_tui.protocol.commands import Hit
from berry_tui.store.database import Database, Row
from berry_tui.store.history import History
from berry_tui.store.listing import session_info

MOST_WORDS = 16
SHORTEST_PREFIX = 3
SNIPPET_CHARACTERS = 160

# With INSERT ... SELECT, the index would write a new segment for each row.
_EVENT = "(SELECT id FROM events WHERE session = ? AND seq = ?)"
_INDEX = f"INSERT INTO search (words, rowid) VALUES (?, {_EVENT})"
_UNINDEX = f"INSERT INTO search (search, words, rowid) VALUES ('delete', ?, {_EVENT})"
_FIND = (
    "SELECT session, seq FROM events JOIN"
    " (SELECT rowid FROM search WHERE search MATCH ? ORDER BY rowid DESC LIMIT ?) AS hits ON id = hits.rowid"
    " ORDER BY id DESC"
)
# These scripts put no spaces between words, so each of their characters is indexed as one.
_UNSPACED = lazy_pattern(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff]+")
# The index follows an older Unicode, in which the last ranges separate words. A query must split there too, because
# the index keeps no positions and so cannot be asked for a phrase.
_WORD = lazy_pattern(r"[^\W_\u19b0-\u19c9\u1cf2\u1cf3]+")
_ACCENT = lazy_pattern(r"[\u0300-\u036f]")
"""An accent that is written after its letter, as in the names of files on macOS. The index leaves it out."""
SEARCHED = "shown AND kind IN ('runstarted', 'read', 'emitted', 'replied', 'ended')"
"""The condition for the events in which `said` may find text."""


def said(event: events.Event) -> str:
    """The text by which a shown event is found.

    Removing an event from the index takes the text that it was added with, so a change here needs a migration.
    """
    if event.unsearched:
        return ""
    match event:
        case events.RunStarted(source="user"):
            return _text(event.input)
        case events.Read(source="user") | events.Emitted():
            return _text(event.content)
        case events.Replied():
            return event.text
        case events.Ended() if "." not in event.call:
            return _text(event.value)
    return ""


def _text(value: Json) -> str:
    if isinstance(value, dict):
        return "" if "mediaType" in value else _text(list(value.values()))
    if isinstance(value, list):
        return "\n".join(filter(None, map(_text, value)))
    return value if isinstance(value, str) else ""


def _spaced(text: str) -> str:
    return text if text.isascii() else _UNSPACED.sub(lambda run: f" {' '.join(run[0])} ", text)


def index(database: Database, session: str, event: events.Event) -> None:
    if event.shown and (text := said(event)):
        database.write("search", _INDEX, (_spaced(text), session, event.seq))


def unindex(database: Database, session: str, event: events.Event) -> None:
    if event.shown and (text := said(event)):
        database.write("search", _UNINDEX, (_spaced(text), session, event.seq))


def words_in(query: str) -> list[str]:
    return _WORD.findall(_spaced(_ACCENT.sub("", query)))[:MOST_WORDS]


async def search(database: Database, query: str, limit: int) -> list[Hit]:
    if not (words := words_in(query)):
        return []
    await database.flush()
    match = " ".join(f'"{word}"' for word in words)
    rows = await database.read(_FIND, match, limit)
    # A prefix of a common word is slow, and the word itself has filled the list by then.
    if len(rows) < limit and len(words[-1]) >= SHORTEST_PREFIX:
        rows = await database.read(_FIND, f"{match}*", limit)
    return [hit for row in rows if (hit := await _hit(database, row, words))]


async def _hit(database: Database, row: Row, words: list[str]) -> Hit | None:
    session, seq = row
    info, event = await session_info(database, session), await History(database, session).at(seq)
    if not (info and event):
        return None
    return Hit(info, seq, snippet(said(event), words, SNIPPET_CHARACTERS))


def snippet(text: str, words: list[str], characters: int) -> str:
    """One line of the text, from a little before the first of the words."""
    found = re.search("|".join(map(re.escape, sorted(words, key=len, reverse=True))), text, re.IGNORECASE)
    start = max((found.start() if found else 0) - characters // 4, 0)
    return "…" * bool(start) + one_line(text[start:], characters)
