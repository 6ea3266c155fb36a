"""Looking at a stored journal, and comparing it with one from which nothing was pruned."""

import sqlite3
from contextlib import closing

from berry_tui.protocol.events import Pruned, RunStarted
from berry_tui.protocol.state import SessionState
from berry_tui.store.history import History


async def stored(database, session):
    await database.flush()
    return [event async for event in History(database, session).since(1)]


def folded(session, events):
    state = SessionState(session)
    for event in events:
        state.apply(event)
    return state


def comparable(state):
    """Equal states may still list their surfaces or schedules in another order."""
    return state, list(state.surfaces), list(state.schedules)


def occurrences(events, schedule=None):
    """How many are whole, and how many are pruned."""
    own = [one for one in events if isinstance(one, RunStarted | Pruned) and one.schedule]
    own = [one for one in own if schedule in (None, one.schedule)]
    return sum(isinstance(one, RunStarted) for one in own), sum(one.count for one in own if isinstance(one, Pruned))


def check_file(path):
    """It is sound, has no free page, and has exactly the large values that its events name."""
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert database.execute("PRAGMA freelist_count").fetchall() == [(0,)]
        named = set(database.execute("SELECT session, digest FROM events WHERE digest IS NOT NULL"))
        assert named == set(database.execute("SELECT session, digest FROM bulk"))
