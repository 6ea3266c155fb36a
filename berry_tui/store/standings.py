"""Keeping a session's row in `sessions`, and its spending in `costs`, so that no list has to open a session.

The row is worked out once for each transaction that has events of the session, and written if it has changed.
"""

import time
from collections.abc import Callable

from berry_tui.protocol import events
from berry_tui.protocol.events import STOPPED_BY_HAND
from berry_tui.protocol.state import SessionState
from berry_tui.store.database import Database
from berry_tui.store.session_rows import LIST, SEEN, SPEND, folded, spent


def _new_stamp() -> int:
    return time.time_ns() // 1000


class Listing:
    def __init__(self, database: Database, state: SessionState, now: Callable[[], float], *, hosted: bool) -> None:
        self.watched = False
        """The person has the session in view, so nothing that happens in it is unread."""
        self._database, self._state, self._now, self._hosted = database, state, now, hosted
        self._written: object = None
        self._updated: float | None = None
        """The time of the last event, or None if the row is up to date."""
        self._seen = state.seq
        self._runs, self._failures, self._cost = 0, 0, 0.0

    def hear(self, event: events.Event) -> None:
        self._updated = event.at
        if type(event) is events.Replied and (row := spent(self._state, event)):
            self._database.write("costs", SPEND, row)
            self._cost += row[3]
        elif type(event) is events.RunStarted:
            self._runs += 1
        elif type(event) is events.TurnEnded:
            self._failures += event.failed
        elif type(event) is events.Ended and event.error and (event.task or "." not in event.call):
            self._failures += event.error.code not in STOPPED_BY_HAND
        self._database.before_commit(self._write)

    def watch(self, watched: bool) -> None:
        if self.watched and not watched and self._state.seq > self._seen:
            self.mark_seen()
        self.watched = watched

    def mark_seen(self) -> None:
        self._write()
        self._write_seen()

    def _write(self) -> None:
        if self._updated is None:
            return
        state, missed = self._state, (self._runs, self._failures, self._cost)
        row = folded(state, hosted=self._hosted)
        versions = [surface.version for surface in state.surfaces.values()]
        if (written := (row, state.gist.visible, versions)) != self._written or any(missed):
            self._database.write("sessions", LIST, (state.id, self._updated, *row, *missed, _new_stamp()))
            self._written, self._runs, self._failures, self._cost = written, 0, 0, 0.0
            if self.watched:
                self._write_seen()
        self._updated = None

    def _write_seen(self) -> None:
        self._seen = self._state.seq
        self._database.write("sessions", SEEN, (self._seen, self._now(), _new_stamp(), self._state.id))
