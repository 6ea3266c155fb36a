"""Lists and lookups across sessions: the sessions themselves, their requests and their schedules."""

import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from berry_tui.base.failure import Failure
from berry_tui.protocol.commands import ScheduleInfo
from berry_tui.protocol.events import Requested
from berry_tui.protocol.frames import Recap, Waiting
from berry_tui.protocol.overview import SessionInfo
from berry_tui.protocol.values import Schedule, Trigger
from berry_tui.store.database import Database, Row
from berry_tui.store.session_rows import PERIOD_SECONDS
from berry_tui.store.usage import midnight

_INFO = """
    SELECT id, title, agent, folder, updated, busy, runs, requests, waiting,
        state, doing, next, scheduled, since, news > seen, needs_owner, hosted,
        (SELECT total(dollars) FROM costs WHERE session = sessions.id AND period >= ?)
    FROM sessions
"""
_FIRST = """
    SELECT id FROM sessions
    ORDER BY requests OR runs OR scheduled OR needs_owner DESC, news > seen DESC, since DESC LIMIT ?
"""
_REQUEST = msgspec.json.Decoder(Requested)
_SCHEDULE = msgspec.json.Decoder(Schedule)
INBOX_SIZE = 500


class StandingTrigger(NamedTuple):
    """A stored trigger."""

    session: str
    folder: str
    schedule: Schedule
    trigger: Trigger

    def is_same(self, other: "StandingTrigger") -> bool:
        """Whether nothing has changed but how its occurrences are going."""
        ours, theirs = (
            (one.session, one.folder, one.schedule.id, one.schedule.version, one.schedule.status)
            for one in (self, other)
        )
        return ours == theirs


Owners = Mapping[str, bool]
"""For sessions with unfinished work, whether a process owns each. One that is left out counts as owned."""


async def list_sessions(
    database: Database, *, folder: str, limit: int, owners: Owners | None = None
) -> list[SessionInfo]:
    condition = "WHERE ? IN ('', folder) ORDER BY updated DESC LIMIT ?"
    return await _infos(database, time.time(), owners or {}, condition, folder, limit)


async def first_sessions(database: Database, limit: int, now: float, owners: Owners) -> list[SessionInfo]:
    """Roughly those that the overview shows first, in no order. A negative limit gives all."""
    if limit < 0:
        return await _infos(database, now, owners, "")
    return await _infos(database, now, owners, f"WHERE id IN ({_FIRST})", limit)


async def changed_sessions(
    database: Database, stamp: int, others: list[str], now: float, owners: Owners
) -> list[SessionInfo]:
    """Those whose rows have changed since `stamp`, and `others`."""
    condition = "WHERE id IN (SELECT id FROM sessions WHERE stamp > ? UNION SELECT value FROM json_each(?))"
    return await _infos(database, now, owners, condition, stamp, msgspec.json.encode(others).decode())


async def session_info(database: Database, session: str) -> SessionInfo | None:
    return next(iter(await _infos(database, time.time(), {}, "WHERE id = ?", session)), None)


async def _infos(database: Database, now: float, owners: Owners, condition: str, *values: Any) -> list[SessionInfo]:
    rows = await database.read(f"{_INFO} {condition}", midnight(now) // PERIOD_SECONDS, *values)
    return [_info(row, owners.get(row[0], True)) for row in rows]


def _info(row: Row, owned: bool) -> SessionInfo:
    session, title, agent, folder, updated, busy, runs, requests, waiting = row[:9]
    info = SessionInfo(session, title, agent, folder, updated, bool(busy), runs, requests, owned and runs > 0, waiting)
    info.state, info.doing, info.next, scheduled, info.since, unread, needs_owner, hosted, info.cost_today = row[9:]
    info.scheduled, info.unread, info.since = bool(scheduled), bool(unread), info.since or updated
    # A wait of the background host does not count as interrupted. Like a schedule, it goes on with the next host.
    if needs_owner and not owned and not (hosted and info.state == "waiting"):
        way_on = "It goes on when the host starts" if hosted else f"'berry resume {session}' goes on with it"
        info.state, info.interrupted, info.doing = "failed", True, f"It was interrupted. {way_on}"
        info.next = info.next if info.scheduled else None
    return info


async def unfinished_sessions(database: Database) -> list[str]:
    return [session for (session,) in await database.read("SELECT id FROM sessions WHERE runs OR needs_owner")]


async def last_change(database: Database) -> tuple[int, int]:
    """The highest stamp, and the number of sessions. One of them changes with any row."""
    query = "SELECT (SELECT coalesce(max(stamp), 0) FROM sessions), (SELECT count(*) FROM sessions)"
    ((stamp, total),) = await database.read(query)
    return stamp, total


async def missed(database: Database, session: str) -> Recap | None:
    """What the person has not seen of a session, if that is anything."""
    query = """
        SELECT seen, seen_at, missed_runs, missed_failures, missed_cost FROM sessions
        WHERE id = ? AND (news > seen OR missed_runs OR missed_failures OR missed_cost)
    """
    return next((Recap(*row) for row in await database.read(query, session)), None)


async def open_requests(database: Database, limit: int = INBOX_SIZE) -> list[Waiting]:
    query = "SELECT session, title, body FROM requests JOIN sessions ON id = session ORDER BY requests.rowid LIMIT ?"
    rows = await database.read(query, limit)
    return [Waiting(session, title, database.decode(body, _REQUEST)) for session, title, body in rows]


async def unread_questions(database: Database, since: float, limit: int) -> list[Waiting]:
    """Replies that ended on a question, newest first. Each is given as a request that no call has made."""
    query = """
        SELECT id, title, agent, doing, since FROM sessions
        WHERE state = 'needs_you' AND NOT requests AND news > seen AND since > ? ORDER BY since DESC LIMIT ?
    """
    rows = await database.read(query, since, limit)
    return [Waiting(id, title, Requested("", agent, question, at=at)) for id, title, agent, question, at in rows]


async def list_schedules(database: Database) -> list[ScheduleInfo]:
    rows = await database.read("SELECT session, body FROM schedules ORDER BY due")
    return [ScheduleInfo(home, database.decode(body, _SCHEDULE)) for home, body in rows]


async def list_triggers(database: Database) -> dict[str, StandingTrigger]:
    """By their queues. A row that cannot be read is left out, and holds up no other."""
    tables = "schedules JOIN sessions ON sessions.id = session"
    query = f"SELECT session, folder, body FROM {tables} WHERE {_field('trigger')} NOT NULL"
    rows = ((session, folder, database.decode(body, _SCHEDULE)) for session, folder, body in await database.read(query))
    return {
        one.trigger.queue: StandingTrigger(session, folder, one, one.trigger)
        for session, folder, one in rows
        if one.trigger
    }


async def claimed_schedule(database: Database, claim: str) -> Schedule | None:
    rows = await database.read("SELECT body FROM schedules WHERE claim = ?", claim)
    return database.decode(rows[0][0], _SCHEDULE) if rows else None


def _field(name: str) -> str:
    return f"CASE WHEN json_valid(CAST(body AS TEXT)) THEN json_extract(CAST(body AS TEXT), '$.{name}') END"


async def schedule_ids(database: Database, session: str) -> set[str]:
    return {schedule for (schedule,) in await database.read("SELECT id FROM schedules WHERE session = ?", session)}


async def listed_with_lost_schedule(database: Database) -> list[str]:
    """Sessions that are listed with a schedule, or with a next start, that another session may have taken over."""
    own = "SELECT 1 FROM schedules WHERE session = sessions.id"
    lost = f"NOT EXISTS ({own}) OR (next AND NOT runs AND NOT EXISTS ({own} AND due = sessions.next))"
    return [session for (session,) in await database.read(f"SELECT id FROM sessions WHERE scheduled AND ({lost})")]


async def counted_after(database: Database, now: float) -> list[tuple[str, str]]:
    """The session and id of each schedule whose next start was worked out after `now`: the clock has been set back."""
    rows = await database.read(f"SELECT session, id FROM schedules WHERE {_field('counted')} > ?", now)
    return [(session, schedule) for session, schedule in rows]


async def next_due(database: Database, count: int) -> list[tuple[float, str, str]]:
    """The time, session and id of the schedules that start soonest."""
    rows = await database.read(
        "SELECT due, session, id FROM schedules WHERE due IS NOT NULL ORDER BY due LIMIT ?", count
    )
    return [(due, session, schedule) for due, session, schedule in rows]


async def latest_chat(database: Database, folder: str) -> str | None:
    rows = await database.read(
        "SELECT id FROM sessions WHERE folder = ? AND spoken ORDER BY spoken DESC LIMIT 1", folder
    )
    return rows[0][0] if rows else None


def no_session(name: str) -> Failure:
    return Failure("no_session", f"There is no session {name!r}. Run 'berry sessions' to list them.")


async def find_session(database: Database, start: str) -> str:
    """The id of the session that is named by its whole id, or by a start that no other id has."""
    rows = await database.read("SELECT id FROM sessions WHERE id >= ? ORDER BY id LIMIT 2", start)
    found: list[str] = [session for (session,) in rows if session.startswith(start)]
    if not found:
        raise no_session(start)
    if len(found) > 1 and found[0] != start:
        raise Failure("usage", f"Several sessions start with {start!r}, such as {found[0]}. Give more of the id.")
    return found[0]


async def hosted_sessions(database: Database) -> list[str]:
    """The sessions with runs that the background host left unfinished."""
    return [session for (session,) in await database.read("SELECT id FROM sessions WHERE hosted")]
