"""Opening the database: its locks, its connections, and its migration if it is of an earlier format."""

import fcntl
import logging
import sqlite3
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, closing
from pathlib import Path
from typing import NamedTuple, TypeVar

import aiosqlite

from berry_tui.base.locks import try_lock
from berry_tui.store.damaged_log import keep_damaged_log
from berry_tui.store.failures import storage_failure
from berry_tui.store.locks import SteadyLock, open_lock
from berry_tui.store.migrating import migrate

BUSY_SECONDS = 60
_SETTINGS = "PRAGMA synchronous=NORMAL; PRAGMA fullfsync=ON; PRAGMA secure_delete=ON; PRAGMA journal_size_limit=8388608"

Value = TypeVar("Value")
log = logging.getLogger(__name__)


class Opened(NamedTuple):
    writer: aiosqlite.Connection
    reader: aiosqlite.Connection
    steady: SteadyLock
    warning: str
    closing: AsyncExitStack


def connection_to(path: Path, busy_seconds: float = BUSY_SECONDS) -> aiosqlite.Connection:
    connection = aiosqlite.connect(path, isolation_level="IMMEDIATE", timeout=busy_seconds)
    # Or a program that never closes it could not exit. The library has no option for this.
    connection._thread.daemon = True
    return connection


async def on_its_thread(connection: aiosqlite.Connection, work: Callable[[sqlite3.Connection], Value]) -> Value:
    """Run many statements with one trip to the connection's thread. The library's public calls take a trip each."""
    execute: Callable[..., Awaitable[Value]] = connection._execute
    return await execute(work, connection._conn)


async def connect(path: Path, file: Path) -> Opened:
    """Connect to `file`, which is the database at `path` or a backup of it. A backup shares the database's locks."""
    try:
        async with AsyncExitStack() as stack:
            # Every process holds this one shared, so that no other version migrates the database under it.
            warning = _prepare(path, open_lock(path.with_suffix(".users"), stack))
            steady = SteadyLock(path.with_suffix(".steady"), stack)
            writer = await stack.enter_async_context(connection_to(file))
            await writer.executescript(_SETTINGS)
            reader = await stack.enter_async_context(connection_to(file))
            return Opened(writer, reader, steady, warning, stack.pop_all())
    except (sqlite3.Error, OSError) as error:
        raise storage_failure(file, error) from error


def _prepare(path: Path, users: int) -> str:
    with path.with_suffix(".setup").open("w") as turn:
        # One process at a time: SQLite does not wait for others when it switches to WAL.
        fcntl.flock(turn, fcntl.LOCK_EX)
        if not path.exists():
            path.touch(0o600)
        alone = try_lock(users, fcntl.LOCK_EX)
        with closing(sqlite3.connect(path, timeout=BUSY_SECONDS)) as connection:
            if warning := keep_damaged_log(path, connection) if alone else "":
                log.error("%s", warning)
            migrate(path, connection, alone=alone)
        fcntl.flock(users, fcntl.LOCK_SH)
    return warning
