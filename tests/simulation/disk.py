"""The real store on real SQLite, without its threads.

Trips to those threads would be most of what a crash costs. Here a trip takes a seeded number of turns of the event
loop instead, which also varies what other work gets done meanwhile.
"""

import asyncio
import os
import sqlite3
from contextlib import AsyncExitStack

from berry_tui.store.database import Database
from berry_tui.store.locks import SteadyLock
from berry_tui.store.migrating import migrate
from berry_tui.store.opening import Opened

IN_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
"""Where to work. The crashes are simulated, so waiting for a real disk would prove nothing more."""
TURNS = (1, 1, 1, 1, 2, 3, 10)


class Disk:
    def __init__(self, path):
        self._path = path
        self._writer = sqlite3.connect(path, isolation_level="IMMEDIATE")
        migrate(path, self._writer, alone=True)
        self._reader = sqlite3.connect(path)
        self._empty = sqlite3.connect(":memory:")
        self._writer.backup(self._empty)

    def open(self, writes, random):
        """A database that holds these writes and no others."""
        self._empty.backup(self._writer)
        with self._writer as connection:
            for change, row in writes:
                change(connection) if row is None else connection.execute(change, row)
        stack = AsyncExitStack()
        steady = SteadyLock(self._path.with_suffix(".steady"), stack)
        writer, reader = _Connection(self._writer, random), _Connection(self._reader, random)
        return Database(self._path, Opened(writer, reader, steady, "", stack))

    def read(self, query, *parameters):
        return self._reader.execute(query, parameters).fetchall()

    def close(self):
        for connection in (self._empty, self._reader, self._writer):
            connection.close()


class _Connection:
    """As much of `aiosqlite.Connection` as the store uses."""

    def __init__(self, connection, random):
        self._conn = connection
        self._random = random

    @property
    def total_changes(self):
        return self._conn.total_changes

    async def _execute(self, work, *arguments):
        turns = self._random.choice(TURNS)
        before = self._random.randint(0, turns)
        for _ in range(before):
            await asyncio.sleep(0)
        result = work(*arguments)
        for _ in range(turns - before):
            await asyncio.sleep(0)
        return result

    async def execute_fetchall(self, query, parameters):
        return await self._execute(lambda: self._conn.execute(query, parameters).fetchall())

    async def rollback(self):
        self._conn.rollback()
