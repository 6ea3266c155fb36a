"""Keeping a schedule's journal small: the last ten quiet occurrences stay whole, and the rest become a count.

Pruning changes nothing that can be folded from the journal, at its end or at any point where a fork can start:

- One `Pruned` holds the count and the cost of a schedule's occurrences between two of the person's messages.
- What an occurrence replaced (a surface, its schedule, a file's `Seen`, a State record) stays in its place as a
  *leftover*, until a later leftover of the same thing makes it needless.

An occurrence is pruned in one transaction, and only once the session's checkpoint is past it.
"""

import sqlite3

import msgspec

from berry_tui.protocol import events
from berry_tui.protocol.events import AnyEvent, Pruned
from berry_tui.protocol.values import Schedule
from berry_tui.store import rows
from berry_tui.store.database import Database, Row
from berry_tui.store.occurrences import Occurrence, Summary, add_cost

KEPT_OCCURRENCES = 10
SLICE_EVENTS = 500
"""A transaction prunes no further occurrence once it has removed this many events."""

_NO_END = (1 << 63) - 1
_SUMMARY = msgspec.json.Decoder(Summary)
_ADD_IF_SAME_COMMANDS = """
    INSERT INTO quiet_occurrences SELECT ?1, ?2, ?3, ?4, ?5 WHERE NOT EXISTS (
        SELECT value FROM json_each(?6)
        EXCEPT SELECT value FROM last_commands, json_each(commands) WHERE session = ?1 AND schedule = ?2
    )
"""
_SET_COMMANDS = (
    "INSERT INTO last_commands VALUES (?1, ?2, ?3)"
    " ON CONFLICT (session, schedule) DO UPDATE SET commands = ?3 WHERE commands != ?3"
)
_DUE = f"""
    SELECT run, last, summary FROM quiet_occurrences WHERE session = ?1 AND schedule = ?2
    AND last <= (SELECT seq FROM checkpoints WHERE session = ?1)
    AND run <= (
        SELECT run FROM quiet_occurrences WHERE session = ?1 AND schedule = ?2
        ORDER BY run DESC LIMIT 1 OFFSET {KEPT_OCCURRENCES}
    )
    ORDER BY run LIMIT 1
"""
_OF_TOPIC = "FROM events WHERE session = ?1 AND topic = ?2"
_DROP_OLD_TICKS = (
    f"DELETE {_OF_TOPIC} AND seq <= (SELECT seq {_OF_TOPIC} ORDER BY seq DESC LIMIT 1 OFFSET {KEPT_OCCURRENCES})"
)
_ALL_BUT_LAST_BETWEEN = f"topic = ?2 AND seq > ?3 AND seq < (SELECT max(seq) {_OF_TOPIC} AND seq < ?4)"
_COUNTED = f"length(digest) = {rows.COUNTED_DIGEST_BYTES}"
_DROP_UNUSED_VALUE = (
    "DELETE FROM bulk WHERE session = ?1 AND digest = ?2"
    f" AND NOT EXISTS (SELECT 1 FROM events WHERE session = ?1 AND digest = ?2 AND {_COUNTED})"
)
_MESSAGES = f"FROM events WHERE session = ?1 AND topic IN ('{rows.PERSONS_RUN}', '{rows.PERSONS_READ}')"
_MESSAGES_AROUND = f"SELECT (SELECT max(seq) {_MESSAGES} AND seq < ?2), (SELECT min(seq) {_MESSAGES} AND seq > ?2)"


def occurrence_ended(database: Database, session: str, occurrence: Occurrence, last: int) -> None:
    """Note a quiet occurrence, and prune older ones in the same transaction. `last` is the `seq` of its last event."""
    which, commands = (session, occurrence.schedule), msgspec.json.encode(sorted(occurrence.commands)).decode()
    # Both are queued under one name, so that they are made in this order.
    if occurrence.quiet:
        summary = msgspec.json.encode(occurrence.summary)
        database.write("quiet_occurrences", _ADD_IF_SAME_COMMANDS, (*which, occurrence.run, last, summary, commands))
        database.remove_later(_Pruning(*which))
    if occurrence.commands:
        database.write("quiet_occurrences", _SET_COMMANDS, (*which, commands))


def tick_topic(before: Schedule | None, event: events.Scheduled) -> str:
    """The topic of a *tick*: a `Scheduled` that only moves the next start, as when a timer is sent or skipped."""
    now = event.schedule
    same = before and (before.version, before.status, before.running) == (now.version, now.status, now.running)
    return f"tick {now.id}" if same and not event.created else ""


def drop_old_ticks(database: Database, session: str, topic: str) -> None:
    """Each tick replaces the one before it whole, so no reader and no checkpoint can miss an old one."""
    database.write("events", _DROP_OLD_TICKS, (session, topic))


class _Pruning(msgspec.Struct, frozen=True):
    session: str
    schedule: str

    def __call__(self, connection: sqlite3.Connection) -> bool:
        """Prune a slice of what is due, and say whether more is."""
        removed = 0
        while due := connection.execute(_DUE, (self.session, self.schedule)).fetchall():
            if removed >= SLICE_EVENTS:
                return True
            ((run, last, stored),) = due
            summary = _SUMMARY.decode(stored)
            _Editor(connection, self.session).prune(self.schedule, run, last, summary)
            removed += summary.events
        return False


class _Editor:
    """Changes one session's events in place."""

    def __init__(self, connection: sqlite3.Connection, session: str) -> None:
        self._connection = connection
        self._session = session

    def prune(self, schedule: str, run: int, last: int, summary: Summary) -> None:
        for seq in summary.replacing:
            self._leave(seq)
        for started, ended in summary.state_changes:
            self._leave_state_change(schedule, started, ended)
        self._remove("run = ? AND run != 0 AND seq <= ?", run, last)
        self._count(schedule, run, summary)
        self._execute("DELETE FROM quiet_occurrences WHERE session = ? AND schedule = ? AND run = ?", schedule, run)

    def _leave(self, seq: int) -> None:
        match event := self._event("seq = ?", seq):
            case events.Seen():
                topic = rows.seen_topic(event.path)
            case events.Published():
                # The version of a removal still counts after the surface has come back.
                topic = f"{'removal' if event.removed else 'surface'} {event.surface}"
            case events.Scheduled():
                topic = f"schedule {event.schedule.id}"
            case _:
                return
        topic = rows.leftover(topic)
        self._execute("UPDATE events SET topic = ?2 WHERE session = ?1 AND seq = ?3", topic, seq)
        if isinstance(event, events.Seen):
            self._remove(_ALL_BUT_LAST_BETWEEN, topic, *self._messages_around(seq))
        else:
            # A fork takes no surface and no schedule. The first stays too, since it decides their order in a list.
            ((first,),) = self._execute(f"SELECT min(seq) {_OF_TOPIC}", topic)
            self._remove(_ALL_BUT_LAST_BETWEEN, topic, first, _NO_END)

    def _leave_state_change(self, schedule: str, started_seq: int, ended_seq: int) -> None:
        """A step cannot stay without its run, so a `Pruned` takes the place of its `Ended`."""
        started, ended = self._event("seq = ?", started_seq), self._event("seq = ?", ended_seq)
        if isinstance(started, events.Started) and isinstance(ended, events.Ended):
            topic = rows.leftover(f"state {started.input['key']}")
            change = Pruned(schedule, 0, record=started.input, version=ended.value["version"])
            change.seq, change.at = ended.seq, ended.at
            self._remove("seq = ?", ended.seq)
            self._add(change, topic)
            self._remove(_ALL_BUT_LAST_BETWEEN, topic, *self._messages_around(ended.seq))

    def _count(self, schedule: str, run: int, summary: Summary) -> None:
        topic, (after, before) = rows.leftover(f"count {schedule}"), self._messages_around(run)
        total = Pruned(schedule, 1, summary.cost, summary.tokens, summary.name, summary.began)
        total.seq, total.at = run, summary.began
        if isinstance(earlier := self._event("topic = ? AND seq > ? AND seq < ?", topic, after, run), Pruned):
            total.count += earlier.count
            total.cost = add_cost(total.cost, earlier.cost)
            total.tokens += earlier.tokens
            total.since = earlier.since
        self._add(total, topic)
        self._remove(_ALL_BUT_LAST_BETWEEN, topic, after, before)

    def _messages_around(self, seq: int) -> tuple[int, int]:
        """The person's messages before and after an event. A fork can start at those, and nowhere between."""
        ((before, after),) = self._execute(_MESSAGES_AROUND, seq)
        return before or 0, after or _NO_END

    def _event(self, condition: str, *parameters: object) -> AnyEvent | None:
        query = f"SELECT {rows.EVENT_COLUMNS}, value FROM {rows.WITH_VALUES} WHERE session = ? AND {condition}"
        return next((rows.decode(*row) for row in self._execute(query, *parameters)), None)

    def _add(self, event: Pruned, topic: str) -> None:
        row, digest, value = rows.encode(self._session, event, rows.NO_RUN, topic, counted=True)
        self._connection.execute(rows.ADD_EVENT, row)
        if digest:
            self._execute(rows.ADD_BULK, digest, value)

    def _remove(self, condition: str, *parameters: object) -> None:
        """Remove events, with the large values that only they had."""
        matching = f"FROM events WHERE session = ?1 AND {condition}"
        digests = set(self._execute(f"SELECT digest {matching} AND {_COUNTED}", *parameters))
        self._execute(f"DELETE {matching}", *parameters)
        for (digest,) in digests:
            self._execute(_DROP_UNUSED_VALUE, digest)

    def _execute(self, statement: str, *parameters: object) -> list[Row]:
        """The session is the first parameter of every statement."""
        return self._connection.execute(statement, (self._session, *parameters)).fetchall()
