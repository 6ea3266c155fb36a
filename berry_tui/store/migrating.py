"""Bringing a database to this version's format, after making a backup of it.

The database changes only in transactions, and only the last one changes its format. So after a kill or a full disk
it is whole, and either the earlier Berry or this one opens it.
"""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from berry_tui.base.failure import Failure
from berry_tui.protocol.events import Forked, Replied
from berry_tui.protocol.state import SessionState
from berry_tui.store import rows, session_rows
from berry_tui.store.failures import is_full_disk
from berry_tui.store.schema import MIGRATIONS

ROOM_NEEDED = 3
"""Times the database's size: for the backup, the write-ahead log and new indexes."""

LONG_SESSION_EVENTS = 2000
"""A shorter session opens quickly enough without a checkpoint."""

_RETURN_FREED_SPACE = "PRAGMA auto_vacuum=FULL"
"""It takes effect only in a file that is written from its start."""


def backup_path(path: Path, version: int) -> Path:
    return path.with_name(f"{path.name}.format-{version}.backup")


def backups_of(path: Path) -> list[Path]:
    return [backup for version in range(1, len(MIGRATIONS)) if (backup := backup_path(path, version)).exists()]


def migrate(path: Path, connection: sqlite3.Connection, *, alone: bool) -> None:
    """`alone` says that no other Berry has the database open."""
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > len(MIGRATIONS):
        raise Failure("storage", f"{path} was written by a newer Berry. Upgrade Berry to open it.")
    if version == len(MIGRATIONS):
        return
    if not alone:
        raise Failure(
            "storage", f"{path} needs an upgrade, but an older Berry has it open. Close that, or run 'berry host stop'."
        )
    if version:
        _upgrade(path, connection, version)
    else:
        connection.executescript(f"{_RETURN_FREED_SPACE}; PRAGMA journal_mode=WAL")
        _apply(connection, version)


def _upgrade(path: Path, connection: sqlite3.Connection, version: int) -> None:
    backup, made = backup_path(path, version), False
    connection.executescript("PRAGMA fullfsync=ON; PRAGMA secure_delete=ON; PRAGMA journal_mode=WAL")
    try:
        _back_up(connection, backup)
        made = True
        # Copying the backup over the database is a VACUUM that needs no temporary file in another folder.
        with closing(sqlite3.connect(backup)) as source:
            source.backup(connection, progress=_refuse_to_wait)
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        _apply(connection, version)
    except (sqlite3.Error, OSError) as error:
        connection.rollback()
        # The database is as it was. The room is better given back, and the next try makes a newer backup.
        if made and connection.execute("PRAGMA user_version").fetchone() == (version,):
            _remove(backup)
        if not is_full_disk(error):
            raise
        megabytes = ROOM_NEEDED * path.stat().st_size // 10**6 + 1
        raise Failure(
            "storage",
            f"Cannot upgrade {path}: {getattr(error, 'strerror', None) or error}. Nothing is lost. "
            f"Free some disk space and try again: the upgrade and its backup need about {megabytes:,} MB.",
        ) from error


def _refuse_to_wait(status: int, remaining: int, total: int) -> None:
    """The connection has waited for the lock already, and Python would go on trying for ever."""
    if status == sqlite3.SQLITE_BUSY:
        error = sqlite3.OperationalError("database is locked")
        error.sqlite_errorname = "SQLITE_BUSY"
        raise error


def _back_up(connection: sqlite3.Connection, backup: Path) -> None:
    """The backup gets its name only when it is whole and on the disk."""
    partial = backup.with_suffix(".partial")
    _remove(partial)
    try:
        partial.touch(0o600)
        connection.execute(_RETURN_FREED_SPACE)
        connection.execute("VACUUM INTO CAST(? AS TEXT)", (bytes(partial),))
        with closing(sqlite3.connect(partial)) as copy:
            # Berry sets this mode only when it migrates, so a backup that is put back must have it already.
            copy.executescript("PRAGMA fullfsync=ON; PRAGMA journal_mode=WAL")
        _sync(partial)
        _remove(backup)
        partial.rename(backup)
        _sync(backup.parent)
    finally:
        _remove(partial)


def _remove(file: Path) -> None:
    """With the files that SQLite keeps beside it, which it would take for those of the next file of this name."""
    for ending in ("", "-wal", "-shm", "-journal"):
        file.with_name(file.name + ending).unlink(missing_ok=True)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _apply(connection: sqlite3.Connection, version: int) -> None:
    connection.executescript(f"BEGIN IMMEDIATE; {''.join(MIGRATIONS[version:])} PRAGMA user_version={len(MIGRATIONS)}")
    _fold_again(connection)
    connection.commit()


def _fold_again(connection: sqlite3.Connection) -> None:
    """Fill in each session's row and spending, and count it as read. Long sessions get new checkpoints.

    An earlier version's checkpoints lack whatever the state has gained since.
    """
    connection.execute("DELETE FROM checkpoints")
    journal = f"SELECT {rows.EVENT_COLUMNS}, value FROM {rows.WITH_VALUES} WHERE session = ? ORDER BY seq"
    for session, updated, hosted in connection.execute("SELECT id, updated, hosted FROM sessions").fetchall():
        state, costs = SessionState(session), []
        # A session that is damaged, or whose state is too large to store, must not keep the others from opening.
        with suppress(msgspec.DecodeError, LookupError, ValueError, sqlite3.DataError):
            for row in connection.execute(journal, (session,)):
                state.apply(event := rows.decode(*row))
                if isinstance(event, Replied) and (cost := session_rows.spent(state, event)):
                    costs.append(cost)
                elif isinstance(event, Forked):  # What came before was spent by its origin.
                    costs.clear()
            connection.executemany(session_rows.SPEND, costs)
            connection.execute(
                session_rows.LIST, (session, updated, *session_rows.folded(state, hosted=hosted), 0, 0, 0, 0)
            )
            connection.execute(session_rows.SEEN, (state.seq, updated, 0, session))
            if state.seq > LONG_SESSION_EVENTS:
                connection.execute(rows.SAVE_CHECKPOINT, (session, state.seq, msgspec.json.encode(state)))
