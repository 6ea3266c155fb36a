"""The tables that change with the journal, in the same transaction: requests, schedules and search."""

import msgspec

from berry_tui.protocol import events
from berry_tui.protocol.passwords import hidden
from berry_tui.protocol.state import SessionState
from berry_tui.store.database import Database
from berry_tui.store.deliveries import Queue
from berry_tui.store.search import index

_OPEN_REQUEST = "INSERT OR REPLACE INTO requests VALUES (?, ?, ?)"
_CLOSE_REQUEST = "DELETE FROM requests WHERE session = ? AND call = ?"
# Replacing takes the claim from any other session's schedule, which then never fires again.
_ADD_SCHEDULE = "INSERT OR REPLACE INTO schedules VALUES (?, ?, ?, ?, ?)"
_CHANGE_SCHEDULE = "UPDATE schedules SET due = ?, body = ? WHERE id = ?"
_DROP_SCHEDULE = "DELETE FROM schedules WHERE id = ?"

_URGENT = {
    events.Configured,
    events.Titled,
    events.Posted,
    events.Withdrawn,
    events.Requested,
    events.Answered,
    events.Forked,
    events.Delayed,
}


def update_views(database: Database, state: SessionState, event: events.Event, *, listed: bool) -> None:
    """`listed` says that the event changed whether the session is busy or waits, or its number of runs."""
    index(database, state.id, event)
    if listed or type(event) in _URGENT:
        database.hurry()
    if isinstance(event, events.Requested):
        database.write(
            "requests", _OPEN_REQUEST, (state.id, event.call, msgspec.json.encode(hidden(event, state.passwords)))
        )
    elif isinstance(event, events.Answered):
        database.write("requests", _CLOSE_REQUEST, (state.id, event.call))
    elif isinstance(event, events.Scheduled):
        _schedule(database, state.id, event)


def _schedule(database: Database, session: str, event: events.Scheduled) -> None:
    schedule = event.schedule
    due = schedule.next if schedule.status == "active" and not schedule.running else None
    body = msgspec.json.encode(schedule)
    if schedule.status == "deleted":
        database.write("schedules", _DROP_SCHEDULE, (schedule.id,))
    elif event.created:
        database.write("schedules", _ADD_SCHEDULE, (schedule.id, session, schedule.claim or None, due, body))
    else:
        database.write("schedules", _CHANGE_SCHEDULE, (due, body, schedule.id))
    if schedule.trigger and schedule.status == "deleted":
        Queue(database, schedule.trigger.queue, session).drop()
    elif schedule.trigger and event.created:
        Queue(database, schedule.trigger.queue, session).take_over()
    database.hurry()
