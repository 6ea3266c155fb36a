"""The database of contents and changes, which all sessions of a home share. Every method blocks.

A content stays for as long as a snapshot or a change names it. A known key is never stored: a mark stands in its place,
and the content can be read back while Berry knows that key.
"""

import os
import re
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

from msgspec import msgpack
from msgspec.structs import replace

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.locks import FileLock
from berry_tui.base.masking import known_keys
from berry_tui.tools.tracking.records import Cause, Change, Watch
from berry_tui.tools.tracking.versions import Version, digest_of, same

FOLDER = "undo"
_FORMAT = 1
_WAIT_SECONDS = 60
_SCHEMA = """
    CREATE TABLE contents (digest TEXT PRIMARY KEY, content BLOB NOT NULL);

    -- What a folder held when it was last looked at. `only` is set for the one path that a file tool names.
    CREATE TABLE snapshots (id INTEGER PRIMARY KEY AUTOINCREMENT, root BLOB NOT NULL, only BLOB, used REAL NOT NULL);
    CREATE TABLE files (
        snapshot INTEGER, path BLOB, digest TEXT, version BLOB NOT NULL, made INTEGER NOT NULL,
        PRIMARY KEY (snapshot, path)
    ) WITHOUT ROWID;
    CREATE INDEX files_by_digest ON files (digest);
    CREATE TABLE users (session TEXT, snapshot INTEGER, PRIMARY KEY (session, snapshot)) WITHOUT ROWID;

    -- The steps that have begun since. After a crash, they are what the difference is put down to.
    CREATE TABLE watches (snapshot INTEGER, session TEXT, call TEXT, watch BLOB, PRIMARY KEY (snapshot, session, call));

    -- `undo` is the undo that made the change, and `undone` the one that took it back. Both are 0 for none.
    -- `told` is set once a turn's last line has counted the change, or once the undo that made it has ended.
    CREATE TABLE changes (
        id INTEGER PRIMARY KEY, session TEXT NOT NULL, path BLOB NOT NULL, before BLOB, after BLOB, cause BLOB NOT NULL,
        unsure INTEGER NOT NULL, old TEXT, new TEXT, seq INTEGER NOT NULL, told INTEGER NOT NULL,
        undo INTEGER NOT NULL, undone INTEGER NOT NULL
    );
    CREATE INDEX changes_of_path ON changes (session, path);
    CREATE INDEX changes_untold ON changes (session) WHERE NOT told;
    CREATE INDEX changes_by_old ON changes (old);
    CREATE INDEX changes_by_new ON changes (new)
"""
_COLUMNS = "path, before, after, cause, unsure, old, new, seq, told, undo, undone"
_DROP_UNUSED = (
    "DELETE FROM contents WHERE digest = ?1 AND NOT EXISTS (SELECT 1 FROM files WHERE digest = ?1)"
    " AND NOT EXISTS (SELECT 1 FROM changes WHERE old = ?1) AND NOT EXISTS (SELECT 1 FROM changes WHERE new = ?1)"
)
_KEY_MARK = re.compile(rb"\0berry key [0-9a-f]{4}\0")

_encode = msgpack.Encoder().encode
_version = msgpack.Decoder(Version | None).decode
_present = msgpack.Decoder(Version).decode
_cause = lru_cache(256)(msgpack.Decoder(Cause).decode)


class SnapshotGone(Exception):
    """A snapshot that no step was using has been removed, perhaps by another process."""


def _marks() -> dict[bytes, bytes]:
    keys = [key.encode() for key in known_keys()]
    return {key: b"\0berry key %s\0" % digest_of(key)[:4].encode() for key in keys}


def _digest(version: Version | None) -> str:
    return version.digest if version and version.has_content else ""


class Store:
    def __init__(self, home: Home) -> None:
        self._home = home
        self.path = home.data / FOLDER / "undo.db"
        self._connection: sqlite3.Connection | None = None
        self._lock = threading.RLock()
        self._unused: set[str] = set()

    @property
    def exists(self) -> bool:
        return bool(self._connection) or self.path.exists()

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
                self._connection = None

    def rows(self, query: str, *parameters: Any) -> list[Any]:
        with self._open() as connection:
            return connection.execute(query, parameters).fetchall()

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock:
                self._connection = self._connection or self._connect()
                yield self._connection
        except sqlite3.Error as error:
            damaged = type(error) is sqlite3.DatabaseError
            fix = "Remove its folder, which forgets what can be undone" if damaged else "Check that the disk has room"
            raise Failure("undo_storage", f"Cannot keep changes for undo in {self.path}: {error}. {fix}.") from error

    def _connect(self) -> sqlite3.Connection:
        self._home.folder(FOLDER)
        with suppress(OSError):  # If it is there already, closing it would drop SQLite's locks on it.
            os.close(os.open(self.path, os.O_CREAT | os.O_EXCL, 0o600))
        connection = sqlite3.connect(self.path, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False)
        try:
            if not (found := connection.execute("PRAGMA user_version").fetchone()[0]):
                _create(connection)
            elif found > _FORMAT:
                raise Failure("undo_storage", f"{self.path} is from a newer Berry. Upgrade this one.")
            connection.executescript("PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 8000000")
        except BaseException:
            connection.close()
            raise
        return connection

    @contextmanager
    def transaction(self, snapshot: int = 0, *, synced: bool = False) -> Iterator[None]:
        """It fails if `snapshot` is gone. One that is not `synced` outlasts a crash, but maybe not a power cut."""
        with self._open() as connection:
            connection.execute(f"PRAGMA synchronous = {'FULL' if synced else 'NORMAL'}")
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                if snapshot and not self.rows("SELECT 1 FROM snapshots WHERE id = ?", snapshot):
                    raise SnapshotGone
                yield
                connection.executemany(_DROP_UNUSED, [(digest,) for digest in self._unused if digest])
                self._unused.clear()

    def _many(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        with self._open() as connection:
            connection.executemany(statement, rows)

    def lock(self, snapshot: int) -> FileLock:
        """Held by the one process that keeps a snapshot up to date."""
        return FileLock(self.path.with_name(f"{snapshot}.lock"))

    def size(self) -> int:
        return int(self.rows("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")[0][0])

    def content(self, digest: str) -> bytes | None:
        for (content,) in self.rows("SELECT content FROM contents WHERE digest = ?", digest):
            if not _KEY_MARK.search(content):
                return bytes(content)
            keys = {mark: key for key, mark in _marks().items()}
            whole = _KEY_MARK.sub(lambda mark: keys.get(mark[0], mark[0]), content)  # noqa: B023
            return next((one for one in (whole, content) if digest_of(one) == digest), None)
        return None

    def files(self, snapshot: int) -> tuple[dict[str, Version], set[str]]:
        """A snapshot's versions, and the large files among them that a step has made."""
        rows = self.rows("SELECT path, version, made FROM files WHERE snapshot = ?", snapshot)
        versions = {os.fsdecode(path): _present(version) for path, version, _ in rows}
        return versions, {os.fsdecode(path) for path, _, made in rows if made}

    def watches(self, snapshot: int) -> list[Watch]:
        rows = self.rows("SELECT watch FROM watches WHERE snapshot = ?", snapshot)
        return [msgpack.decode(watch, type=Watch) for (watch,) in rows]

    def changes(self, session: str, condition: str = "NOT undo AND NOT undone", *parameters: Any) -> list[Change]:
        """Oldest first. By default, the agent's that still stand."""
        query = f"SELECT path, before, after, cause, unsure, id FROM changes WHERE session = ? AND {condition}"
        rows = self.rows(f"{query} ORDER BY id", session, *parameters) if self.exists else ()
        return [
            Change(os.fsdecode(path), _version(before), _version(after), _cause(cause), bool(unsure), number)
            for path, before, after, cause, unsure, number in rows
        ]

    def changes_about(self, session: str, path: str) -> list[Change]:
        """Standing changes, among them all that a diff of this path needs. Only a rename needs those of other paths."""
        name = os.fsencode(path.rstrip("/"))
        near = self.changes(session, "NOT undo AND NOT undone AND path >= ? AND path < ?", name, name + b"0")
        if all(change.before and change.after for change in near):
            return near
        query = "SELECT max(before = ?1) AND max(after = ?1) FROM changes WHERE session = ?2 AND NOT undo"
        [(adds_and_removes,)] = self.rows(query, _encode(None), session)
        return self.changes(session) if adds_and_removes else near

    def last_undo(self, session: str) -> int:
        """The latest undo that has not been undone itself, or 0."""
        query = "SELECT undo FROM changes WHERE session = ? AND undo AND NOT undone ORDER BY id DESC LIMIT 1"
        return next((undo for (undo,) in self.rows(query, session)), 0) if self.exists else 0

    def unfinished_undo(self, session: str) -> int:
        """The undo that a crash has cut short, or 0."""
        query = "SELECT undo FROM changes WHERE session = ? AND NOT told AND undo LIMIT 1"
        return next((undo for (undo,) in self.rows(query, session)), 0)

    # The methods from here on write, and are called in a transaction.

    def put_contents(self, contents: Mapping[str, bytes]) -> None:
        marks = _marks()

        def without_keys(content: bytes) -> bytes:
            for key, mark in marks.items():
                content = content.replace(key, mark)
            return content

        rows = ((digest, without_keys(content)) for digest, content in contents.items())
        self._many("INSERT OR IGNORE INTO contents VALUES (?, ?)", rows)

    def add_snapshot(self, root: str, only: str | None) -> int:
        """A workspace's starts as a copy of another process's, so that its files need not be read again."""
        where = os.fsencode(root), None if only is None else os.fsencode(only)
        ((other,),) = self.rows("SELECT max(id) FROM snapshots WHERE root = ? AND only IS NULL", where[0])
        ((number,),) = self.rows("INSERT INTO snapshots VALUES (NULL, ?, ?, ?) RETURNING id", *where, time.time())
        if only is None:
            copy = "INSERT INTO files SELECT ?, path, digest, version, made FROM files WHERE snapshot = ?"
            self.rows(copy, number, other)
        return int(number)

    def use(self, snapshot: int, session: str) -> None:
        self.rows("INSERT OR IGNORE INTO users VALUES (?, ?)", session, snapshot)
        self.rows("UPDATE snapshots SET used = ? WHERE id = ?", time.time(), snapshot)

    def put_files(self, snapshot: int, files: Sequence[tuple[str, Version | None, Version | None, bool]]) -> None:
        """Each is a path, its version so far, its new one, and whether a step has made it."""
        gone = [(snapshot, os.fsencode(path)) for path, _, new, _ in files if not new]
        self._many("DELETE FROM files WHERE snapshot = ? AND path = ?", gone)
        rows = ((snapshot, os.fsencode(path), _digest(new), _encode(new), made) for path, _, new, made in files if new)
        self._many("INSERT OR REPLACE INTO files VALUES (?, ?, nullif(?, ''), ?, ?)", rows)
        self._unused.update(_digest(old) for _, old, _, _ in files)

    def add_watch(self, snapshot: int, watch: Watch) -> None:
        stored = _encode(replace(watch, cut_short=True, words=frozenset()))
        self.rows("REPLACE INTO watches VALUES (?, ?, ?, ?)", snapshot, watch.session, watch.cause.call, stored)

    def drop_watch(self, snapshot: int, watch: Watch) -> None:
        which = snapshot, watch.session, watch.cause.call
        self.rows("DELETE FROM watches WHERE snapshot = ? AND session = ? AND call = ?", *which)

    def add_changes(self, changes: Iterable[tuple[str, Change]], undo: int = 0) -> None:
        """Each comes with its session."""
        rows = []
        for session, change in changes:
            path, before, after, cause, unsure, _ = self._continued(session, change) if change.cause.series else change
            versions = _encode(before), _encode(after), _encode(cause), unsure, _digest(before), _digest(after)
            if not same(before, after):
                rows.append((session, os.fsencode(path), *versions, cause.seq, cause.aside, undo))
        values = "?, ?, ?, ?, ?, ?, nullif(?, ''), nullif(?, ''), ?, ?, ?, 0"
        self._many(f"INSERT INTO changes (session, {_COLUMNS}) VALUES ({values})", rows)

    def _continued(self, session: str, change: Change) -> Change:
        """The change joined with the file's last, if that is of the same series."""
        latest = "NOT undone AND id = (SELECT max(id) FROM changes WHERE session = ?1 AND path = ?2)"
        for last in self.changes(session, latest, os.fsencode(change.path)):
            if last.cause.series == change.cause.series and same(last.after, change.before):
                self._drop_changes("id = ?", last.id)
                return last._replace(after=change.after, unsure=last.unsure or change.unsure)
        return change

    def mark_undone(self, changes: Iterable[Change], undo: int) -> None:
        """End an undo, which has taken these changes back."""
        self._many("UPDATE changes SET undone = ? WHERE id = ?", ((undo, change.id) for change in changes))
        self.rows("UPDATE changes SET told = 1 WHERE NOT told AND undo = ?", undo)

    def mark_redone(self, undo: int, changes: Iterable[Change]) -> None:
        """What an undo took back at the paths of these changes of its own stands again, also in forks."""
        paths = {os.fsencode(change.path) for change in changes}
        rows = self.rows("SELECT id, path FROM changes WHERE undone = ?", undo)
        self._many("UPDATE changes SET undone = 0 WHERE id = ?", ((number,) for number, path in rows if path in paths))
        self.rows("UPDATE changes SET undone = undo, told = 1 WHERE undo = ?", undo)

    def mark_told(self, session: str, last: int = 1 << 62) -> None:
        self.rows("UPDATE changes SET told = 1 WHERE session = ? AND NOT told AND NOT undo AND id <= ?", session, last)

    def copy_changes(self, origin: str, copy: str, condition: str, *parameters: Any) -> None:
        rows = f"SELECT ?, {_COLUMNS} FROM changes WHERE session = ? AND {condition} ORDER BY id"
        self.rows(f"INSERT INTO changes (session, {_COLUMNS}) {rows}", copy, origin, *parameters)
        self.mark_told(copy)

    def _drop_changes(self, condition: str, *parameters: Any) -> None:
        for digests in self.rows(f"DELETE FROM changes WHERE {condition} RETURNING old, new", *parameters):
            self._unused.update(digests)

    def drop_snapshots(self, condition: str, *parameters: Any) -> None:
        """Those in which a step is going on stay. The others only save time."""
        idle = f"DELETE FROM snapshots WHERE id NOT IN (SELECT snapshot FROM watches) AND {condition} RETURNING id"
        for (snapshot,) in self.rows(idle, *parameters):
            dropped = self.rows("DELETE FROM files WHERE snapshot = ? RETURNING digest", snapshot)
            self._unused.update(digest for (digest,) in dropped)
            self.rows("DELETE FROM users WHERE snapshot = ?", snapshot)

    # These make transactions of their own.

    def forget(self, session: str) -> None:
        """Remove all that is kept for a session, so that it is nowhere in the database's files."""
        if not self.exists:
            return
        with self.transaction(synced=True):
            self._drop_changes("session = ?", session)
            self.rows("DELETE FROM watches WHERE session = ?", session)
            used = "SELECT root FROM snapshots JOIN users ON snapshot = id WHERE session = ?"
            self.drop_snapshots(f"root IN ({used})", session)
            self.rows("DELETE FROM users WHERE session = ?", session)
        self.rows("PRAGMA wal_checkpoint(TRUNCATE)")

    def forget_oldest(self, size: int) -> None:
        """Remove the oldest changes, a step at a time, until the database is no larger than this."""
        oldest = "SELECT session, seq FROM changes ORDER BY id LIMIT 1"
        while self.size() > size and (found := self.rows(oldest)):
            with self.transaction():
                self._drop_changes("session = ? AND seq = ?", *found[0])


def _create(connection: sqlite3.Connection) -> None:
    deadline = time.monotonic() + _WAIT_SECONDS
    while True:
        try:
            connection.executescript("PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            # SQLite does not wait for another process that changes the mode at the same moment.
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        if not connection.execute("PRAGMA user_version").fetchone()[0]:
            for statement in (*_SCHEMA.split(";\n"), f"PRAGMA user_version = {_FORMAT}"):
                connection.execute(statement)
