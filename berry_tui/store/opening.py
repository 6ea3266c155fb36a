"""Opening the database, and bringing it to this version's layout."""

import fcntl
import os
import sqlite3
from pathlib import Path

import aiosqlite

from berry_tui.base.failure import Failure
from berry_tui.store.schema import MIGRATIONS

BUSY_SECONDS = 60
_SETTINGS = "PRAGMA synchronous=NORMAL; PRAGMA fullfsync=ON; PRAGMA secure_delete=ON; PRAGMA journal_size_limit=8388608"


def storage_failure(path: Path, error: Exception) -> Failure:
    name = getattr(error, "sqlite_errorname", "")
    if name == "SQLITE_FULL" or name.startswith("SQLITE_IOERR"):
        fix = "Free some disk space and try again. All that was accepted is safe."
    elif name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        fix = "The file is damaged, and Berry has left it as it is. Restore a backup, or move it away to start afresh."
    elif name.startswith("SQLITE_BUSY"):
        fix = "Another program has it locked. Close that program and try again."
    else:
        fix = "Check that you can write to it and its folder, or set BERRY_HOME to another folder."
    return Failure("storage", f"Cannot use {path}: {getattr(error, 'strerror', None) or error}. {fix}")


async def connect(path: Path) -> tuple[aiosqlite.Connection, int]:
    """A connection, and a descriptor that keeps other versions from migrating the database while it is open."""
    try:
        users = os.open(path.with_suffix(".users"), os.O_RDWR | os.O_CREAT, 0o600)
    except OSError as error:
        raise storage_failure(path, error) from error
    try:
        _migrate(path, users)
        connection = await aiosqlite.connect(path, isolation_level="IMMEDIATE", timeout=BUSY_SECONDS)
    except BaseException as error:
        os.close(users)
        if isinstance(error, sqlite3.Error | OSError):
            raise storage_failure(path, error) from error
        raise
    await connection.executescript(_SETTINGS)
    return connection, users


def _migrate(path: Path, users: int) -> None:
    with path.with_suffix(".setup").open("w") as turn:
        # One process at a time: SQLite does not wait for others when it switches to WAL.
        fcntl.flock(turn, fcntl.LOCK_EX)
        if not path.exists():
            path.touch(0o600)
        connection = sqlite3.connect(path, timeout=BUSY_SECONDS)
        try:
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version > len(MIGRATIONS):
                raise Failure("storage", f"{path} was written by a newer Berry. Upgrade Berry to open it.")
            if version < len(MIGRATIONS):
                _require_sole_use(path, users)
                connection.execute("PRAGMA journal_mode=WAL")
                steps = "".join(MIGRATIONS[version:])
                connection.executescript(f"BEGIN; {steps} PRAGMA user_version={len(MIGRATIONS)}; COMMIT")
        finally:
            connection.close()
        fcntl.flock(users, fcntl.LOCK_SH)


def _require_sole_use(path: Path, users: int) -> None:
    try:
        fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError as error:
        raise Failure(
            "storage", f"{path} needs an upgrade, but an older Berry has it open. Close that, or run 'berry host stop'."
        ) from error
