"""Finding what was said in one folder's earlier sessions, for an agent."""

from typing import NamedTuple

from berry_tui.protocol.events import Event, Read, RunStarted
from berry_tui.store.database import Database, Row
from berry_tui.store.history import History
from berry_tui.store.search import SEARCHED, SHORTEST_PREFIX, said, snippet, words_in

PASSAGES = 6
EXCERPT_CHARACTERS = 600
CANDIDATES = 200
"""Of the messages that have a word, only so many of the newest are looked at."""

_FIND = (
    "SELECT session, seq, title, events.id FROM search CROSS JOIN events ON events.id = search.rowid"
    " CROSS JOIN sessions ON sessions.id = session WHERE search MATCH ? AND folder = ? AND session != ?"
    f" ORDER BY search.rowid DESC LIMIT {CANDIDATES}"
)


class Passage(NamedTuple):
    session: str
    title: str
    at: float
    lines: list[str]
    """The message that was found and, if that is the person's, the answer."""


async def recall(database: Database, query: str, folder: str, but: str) -> list[Passage]:
    """The messages that have all the words come first, and then those with the rarest. Of equals, the newest."""
    await database.flush()
    words = list(dict.fromkeys(words_in(query)))
    terms = [f'"{word}"' + "*" * (len(word) >= SHORTEST_PREFIX) for word in words]
    scores: dict[Row, float] = {}
    for match in [" ".join(terms)] * (len(terms) > 1) + terms:
        rows = await database.read(_FIND, match, folder, but)
        for row in rows:
            scores[row] = scores.get(row, 0) + (1 / len(rows) if match in terms else len(terms))
    found: list[Passage] = []
    seen: set[str] = set()  # A fork repeats the messages of its origin.
    for session, seq, title, _ in sorted(scores, key=lambda row: (-scores[row], -row[3])):
        history = History(database, session)
        if (event := await history.at(seq)) and (line := _line(event, words)) not in seen:
            answer = await _answer(history, seq) if _is_persons(event) else None
            lines = [line, *([_line(answer, words)] if answer else [])]
            found.append(Passage(session, title, event.at, [one for one in lines if one not in seen]))
            seen.update(found[-1].lines)
        if len(found) == PASSAGES:
            break
    return found


async def _answer(history: History, seq: int) -> Event | None:
    """The last thing that the agent said before the person's next message."""
    last = None
    later = f"seq > ? AND seq <= ? AND {SEARCHED}"
    for event in reversed(await history.latest(CANDIDATES * 10, later, seq, seq + CANDIDATES * 10)):
        if said(event):
            if _is_persons(event):
                break
            last = event
    return last


def _is_persons(event: Event) -> bool:
    return isinstance(event, Read | RunStarted)


def _line(event: Event, words: list[str]) -> str:
    return f"{'person' if _is_persons(event) else 'agent'}: {snippet(said(event), words, EXCERPT_CHARACTERS)}"
