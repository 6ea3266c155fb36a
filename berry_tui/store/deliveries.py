"""What triggers keep beside the journal: deliveries that wait, the files that are known, and their own effects.

Rows belong to a trigger's *queue* and not to its id, so a trigger that replaces another takes them over.
A delivery whose work has failed is kept out of line, with the revision that it `failed_on`, until it is `retried`.
"""

from collections.abc import Iterable, Mapping
from hashlib import blake2b
from os import fsdecode, fsencode
from typing import NamedTuple

import msgspec

from berry_tui.base.values import Json
from berry_tui.store.database import Database

KEY_SECONDS = 30 * 86400
"""How long a delivery's key is remembered after it came."""
TABLES = ("deliveries", "watched_files", "trigger_effects")

_BATCH_BYTES = 1 << 22
_BATCH = 256
_WAITS = "input IS NOT NULL AND failed_on IS NULL"
_WAITING = f"FROM deliveries WHERE queue = ? AND {_WAITS}"
_KEEP_FAILED = "INSERT INTO deliveries (queue, session, at, input, failed_on) VALUES (?, ?, ?, ?, ?)"
_FAILED = "queue = ?1 AND failed_on IS NOT NULL AND (?2 IS NULL OR failed_on NOT IN (?2, ''))"
_RETRY = f"""
    UPDATE deliveries SET failed_on = NULL, retried = 1,
        id = id - (SELECT max(id) FROM deliveries WHERE {_FAILED}) + (SELECT min(id) FROM deliveries) - 1
    WHERE {_FAILED}
"""
_ADD = "INSERT OR IGNORE INTO deliveries (queue, session, key, at, input) VALUES (?, ?, ?, ?, ?)"
_KEEP_KEY = "UPDATE deliveries SET input = NULL WHERE id = ?"
_DROP = "DELETE FROM deliveries WHERE id = ?"
_DROP_OLD_KEYS = "DELETE FROM deliveries WHERE input IS NULL AND at < ?"
_STAMP = "INSERT OR REPLACE INTO watched_files VALUES (?, ?, ?, ?)"
_UNSTAMP = "DELETE FROM watched_files WHERE queue = ? AND path = ?"
_VALUE = msgspec.json.Decoder()


class Delivery(NamedTuple):
    id: int
    has_key: bool
    retried: bool
    input: Json


class Effect(msgspec.Struct):
    """An outside effect of the work that a file trigger started. The times are the file system's."""

    began: float
    ended: float | None
    text: str
    """Its input, and the scripts that it runs."""
    given: list[str]
    """The paths that its run was started with."""
    given_written: list[float] = []
    """When each of those had last been written."""
    run_began: float = 0
    only: list[str] | None = None
    """The real paths of all that it can change, if that is known."""


class Queue:
    def __init__(self, database: Database, name: str, session: str) -> None:
        self._database = database
        self._name = name
        self._session = session

    def add(self, input: Json, key: str, now: float) -> int:
        """Queue a delivery, unless one with the same key has come before. Gives its size in bytes."""
        digest = blake2b(key.encode(errors="replace"), digest_size=16).digest() if key else None
        stored = msgspec.json.encode(input)
        self._database.write("deliveries", _ADD, (self._name, self._session, digest, now, stored))
        self._database.hurry(synced=True)
        return len(stored)

    async def oldest(self) -> list[Delivery]:
        """The next few deliveries, in order. It sees what is committed."""
        query = f"""
            SELECT id, key IS NOT NULL, retried, input FROM deliveries WHERE id IN (
                SELECT id FROM (
                    SELECT id, sum(size) OVER (ORDER BY id) - size AS ahead
                    FROM (SELECT id, length(input) AS size {_WAITING} ORDER BY id LIMIT {_BATCH})
                ) WHERE ahead < {_BATCH_BYTES}
            ) ORDER BY id
        """
        rows = await self._database.read(query, self._name)
        return [Delivery(row[0], bool(row[1]), bool(row[2]), self._database.decode(row[3], _VALUE)) for row in rows]

    def take(self, delivery: Delivery) -> None:
        """It commits together with the run or the message that the delivery has become."""
        self._database.write("deliveries", _KEEP_KEY if delivery.has_key else _DROP, (delivery.id,))

    def keep_failed(self, input: Json, revision: str, now: float) -> None:
        """`revision` is empty if other source would be no reason to try it again."""
        row = self._name, self._session, now, msgspec.json.encode(input), revision
        self._database.write("deliveries", _KEEP_FAILED, row)

    def retry_failed(self, but_on: str | None = None) -> None:
        """Put those that have failed first in line, in their order. With `but_on`, only other revisions' failures."""
        self._database.write("deliveries", _RETRY, (self._name, but_on))

    async def has_failed(self) -> bool:
        return bool(await self._database.read(f"SELECT 1 FROM deliveries WHERE {_FAILED} LIMIT 1", self._name, None))

    def forget_old_keys(self, now: float) -> None:
        self._database.write("deliveries", _DROP_OLD_KEYS, (now - KEY_SECONDS,))

    async def backlog(self) -> tuple[int, int]:
        """How many deliveries wait, and their bytes."""
        ((count, size),) = await self._database.read(f"SELECT count(*), total(length(input)) {_WAITING}", self._name)
        return count, int(size)

    async def stamps(self) -> dict[str, str]:
        """For each known file, what it was like when it was last delivered or passed over."""
        rows = await self._database.read("SELECT path, stamp FROM watched_files WHERE queue = ?", self._name)
        return {fsdecode(path): stamp for path, stamp in rows}

    def stamp(self, stamps: Mapping[str, str], gone: Iterable[str] = ()) -> None:
        for path in gone:
            self._database.write("watched_files", _UNSTAMP, (self._name, fsencode(path)))
        for path, stamp in stamps.items():
            self._database.write("watched_files", _STAMP, (self._name, self._session, fsencode(path), stamp))

    def forget_files(self) -> None:
        self._database.write("watched_files", "DELETE FROM watched_files WHERE queue = ?", (self._name,))

    def note_effect(self, call: str, effect: Effect) -> None:
        """`call` tells it from all other effects. Noting it again replaces it."""
        row = self._name, self._session, call, msgspec.json.encode(effect)
        self._database.write("trigger_effects", "INSERT OR REPLACE INTO trigger_effects VALUES (?, ?, ?, ?)", row)

    async def effects(self) -> dict[str, Effect]:
        rows = await self._database.read("SELECT call, body FROM trigger_effects WHERE queue = ?", self._name)
        return {call: self._database.decode(body, _EFFECT) for call, body in rows}

    def forget_effect(self, call: str) -> None:
        statement = "DELETE FROM trigger_effects WHERE queue = ? AND call = ?"
        self._database.write("trigger_effects", statement, (self._name, call))

    def take_over(self) -> None:
        """Make the rows this session's, so that they go when it is deleted."""
        for table in TABLES:
            statement = f"UPDATE {table} SET session = ?2 WHERE queue = ?1 AND session != ?2"
            self._database.write(table, statement, (self._name, self._session))

    def drop(self) -> None:
        """Remove the rows, unless another session has taken them over."""
        for table in TABLES:
            statement = f"DELETE FROM {table} WHERE queue = ? AND session = ?"
            self._database.write(table, statement, (self._name, self._session))


_EFFECT = msgspec.json.Decoder(Effect)


async def waiting_counts(database: Database, *, failed: bool = False) -> dict[str, int]:
    """How many deliveries wait in each queue that has any: in line, or for a fix after they have `failed`."""
    which = "failed_on IS NOT NULL" if failed else _WAITS
    rows = await database.read(f"SELECT queue, count(*) FROM deliveries WHERE {which} GROUP BY queue")
    return {row[0]: row[1] for row in rows}


async def waiting_queues(database: Database, names: Iterable[str]) -> set[str]:
    """Those of the queues in which a delivery waits. It costs the same however many do."""
    exists = f"EXISTS (SELECT 1 FROM deliveries WHERE queue = value AND {_WAITS})"
    rows = await database.read(f"SELECT value FROM json_each(?) WHERE {exists}", msgspec.json.encode([*names]).decode())
    return {name for (name,) in rows}
