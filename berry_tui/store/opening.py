"""Opening the database, and bringing it to this version's layout."""

import errno
import fcntl
import logging
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import aiosqlite
import msgspec

from berry_tui.base.failure import Failure
from berry_tui.store.damaged_log import keep_damaged_log
from berry_tui.store.schema import MIGRATIONS

BUSY_SECONDS = 60
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_SETTINGS = "PRAGMA synchronous=NORMAL; PRAGMA fullfsync=ON; PRAGMA secure_delete=ON; PRAGMA journal_size_limit=8388608"

log = logging.getLogger(__name__)


def is_damage(error: Exception) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))


def storage_failure(path: Path, error: Exception) -> Failure:
    name = getattr(error, "sqlite_errorname", "")
    if name == "SQLITE_FULL" or name.startswith("SQLITE_IOERR") or getattr(error, "errno", 0) in _NO_ROOM:
        fix = "Free some disk space and try again. All that was accepted is safe."
    elif is_damage(error) or isinstance(error, msgspec.DecodeError):
        fix = "The file is damaged, and Berry has left it as it is. Restore a backup, or move it away to start afresh."
    elif not isinstance(error, sqlite3.Error | OSError):
        fix = "It was given a value that it cannot hold. All that was accepted is safe."
    elif name.startswith("SQLITE_BUSY"):
        fix = "Another program has it locked. Close that program and try again."
    else:
        fix = "Check that you can write to it and its folder, or set BERRY_HOME to another folder."
    return Failure("storage", f"Cannot use {path}: {getattr(error, 'strerror', None) or error}. {fix}")


def connection_to(path: Path) -> aiosqlite.Connection:
    connection = aiosqlite.connect(path, isolation_level="IMMEDIATE", timeout=BUSY_SECONDS)
    # Or a program that never closes it could not exit. The library has no option for this.
    connection._thread.daemon = True
    return connection


async def connect(path: Path) -> tuple[aiosqlite.Connection, int, str]:
    """A connection, a descriptor that keeps other versions from migrating the database meanwhile, and any warning."""
    try:
        users = os.open(path.with_suffix(".users"), os.O_RDWR | os.O_CREAT, 0o600)
    except OSError as error:
        raise storage_failure(path, error) from error
    connection = None
    try:
        warning = _prepare(path, users)
        connection = await connection_to(path)
        await connection.executescript(_SETTINGS)
    except BaseException as error:
        if connection:
            await connection.close()
        os.close(users)
        if isinstance(error, sqlite3.Error | OSError):
            raise storage_failure(path, error) from error
        raise
    return connection, users, warning


def _prepare(path: Path, users: int) -> str:
    with path.with_suffix(".setup").open("w") as turn:
        # One process at a time: SQLite does not wait for others when it switches to WAL.
        fcntl.flock(turn, fcntl.LOCK_EX)
        if not path.exists():
            path.touch(0o600)
        alone = _take_sole_use(users)
        with closing(sqlite3.connect(path, timeout=BUSY_SECONDS)) as connection:
            if warning := keep_damaged_log(path, connection) if alone else "":
                log.error("%s", warning)
            _migrate(path, connection, alone=alone)
        fcntl.flock(users, fcntl.LOCK_SH)
    return warning


def _take_sole_use(users: int) -> bool:
    try:
        fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _migrate(path: Path, connection: sqlite3.Connection, *, alone: bool) -> None:
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > len(MIGRATIONS):
        raise Failure("storage", f"{path} was written by a newer Berry. Upgrade Berry to open it.")
    if version == len(MIGRATIONS):
        return
    if not alone:
        raise Failure(
            "storage", f"{path} needs an upgrade, but an older Berry has it open. Close that, or run 'berry host stop'."
        )
    connection.execute("PRAGMA journal_mode=WAL")
    connection.executescript(f"BEGIN; {''.join(MIGRATIONS[version:])} PRAGMA user_version={len(MIGRATIONS)}; COMMIT")
