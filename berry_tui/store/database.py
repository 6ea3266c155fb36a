"""The database as one process uses it: one connection that writes, and one that reads.

Changes queue, and one transaction carries all that is ready. Whatever is queued without an await in between commits
together, and in order: after a crash the database holds a prefix of what was queued. If a commit fails, nothing after
it is written until `recover` is called. Once the file has been found damaged, it is only read.
"""

import asyncio
import logging
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec

from berry_tui.base.failure import Failure
from berry_tui.store.failures import is_damage, storage_failure
from berry_tui.store.opening import BUSY_SECONDS, Opened, connect, connection_to, on_its_thread
from berry_tui.store.unsaved_keys import UnsavedKeys

GATHER_SECONDS = 0.02
"""How long a change that nobody waits for may wait for company."""
BACKLOG = 2000
PUT_OFF_SECONDS = 1
"""How soon a removal that a steady read has held back is tried again."""
_JOINING_TURNS = 4
_POLL_SECONDS = 0.002
_LOG_WAIT_SECONDS, _LOG_PAUSE_SECONDS = 0.01, 0.05

log = logging.getLogger(__name__)

Value = TypeVar("Value")
Row = Sequence[Any]
Check = Callable[..., Awaitable[None]]
Query = tuple[str, Row]
Removal = Callable[[sqlite3.Connection], bool]
"""Removes a slice of events, on the writer's thread, and says whether more are left. Equal ones are run once."""


class _Checking(NamedTuple):
    check: Check
    query: Query | None
    done: asyncio.Future[None]


class _Batch:
    def __init__(self) -> None:
        self.tables: dict[str, list[tuple[str, list[Row]]]] = {}
        self.checks: list[_Checking] = []
        self.removals: set[Removal] = set()
        self.closing: dict[Callable[[], None], None] = {}
        self.committed: list[Callable[[], None]] = []
        self.waiters: list[asyncio.Future[None]] = []
        self.size = 0
        self.synced = False

    def execute(self, connection: sqlite3.Connection) -> None:
        if not connection.in_transaction:
            connection.execute("BEGIN IMMEDIATE")
        # The index comes last, since its changes look up events.
        for table in sorted(self.tables, key=lambda table: table == "search"):
            for statement, rows in self.tables[table]:
                connection.executemany(statement, rows)


class Database:
    def __init__(self, path: Path, opened: Opened) -> None:
        self.path = path
        self.warning = opened.warning
        """What was found on opening it that the person should know."""
        self.failure: Failure | None = None
        self.on_failure: Callable[[Failure], None] = lambda failure: None
        self.unsaved_keys = UnsavedKeys()
        self._damage: sqlite3.Error | None = None
        self._opened = opened
        self._batch = _Batch()
        self._writing: _Batch | None = None
        self._put_off: set[Removal] = set()
        self._reads = 0
        self._synced = False
        self._due = asyncio.Event()
        self._commit_done: asyncio.Event | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._loop = asyncio.get_running_loop()
        self._writer = self._loop.create_task(self._write_forever())
        self._writer.add_done_callback(self._stopped)

    @classmethod
    async def open(cls, path: Path) -> "Database":
        return cls(path, await connect(path, path))

    async def open_backup(self, backup: Path) -> "Database":
        """It stays in the format that it has."""
        return Database(backup, await connect(self.path, backup))

    async def close(self) -> None:
        with suppress(Failure):
            await self.flush()
        self._writer.cancel()
        with suppress(sqlite3.Error):  # A cursor of a commit that was cut short would keep the lock past the close.
            await self._opened.writer.rollback()
        await self._opened.closing.aclose()

    async def read(self, query: str, *parameters: Any) -> list[Row]:
        """Sees what is committed, and delays no commit. To see all that is queued, `flush` first.

        Inside `exclusively`, it also sees what that transaction has written.
        """
        connection = self._opened.writer if asyncio.current_task() is self._writer else self._opened.reader
        self._reads += 1
        try:
            return list(await connection.execute_fetchall(query, parameters))
        except (sqlite3.Error, UnicodeEncodeError) as error:
            raise self._failure_from(error) from error
        finally:
            self._reads -= 1

    @asynccontextmanager
    async def steady(self) -> AsyncIterator[None]:
        """No process prunes meanwhile, so that what several reads find fits together. Commits go on."""
        deadline = self._loop.time() + BUSY_SECONDS
        self._reads += 1
        try:
            while not self._opened.steady.try_reading():
                if self._loop.time() > deadline:
                    fix = "It may be suspended. Run 'berry host stop', and try again."
                    raise Failure("storage", f"Cannot read {self.path}: another Berry has it locked. {fix}")
                await asyncio.sleep(_POLL_SECONDS)
        finally:
            self._reads -= 1
        try:
            yield
        finally:
            self._opened.steady.end_reading()

    def decode(self, data: bytes, decoder: "msgspec.json.Decoder[Value]") -> Value:
        """Decode a stored value. One that cannot be is reported as damage, which SQLite does not notice inside it."""
        try:
            return decoder.decode(data)
        except (msgspec.DecodeError, UnicodeDecodeError, TypeError) as error:
            raise storage_failure(self.path, msgspec.DecodeError(str(error))) from error

    def _failure_from(self, error: Exception) -> Failure:
        if isinstance(error, sqlite3.Error) and is_damage(error):
            self._damage = error
        return storage_failure(self.path, error)

    @property
    def idle(self) -> bool:
        """Nothing is queued, being written or being read."""
        return not (self._reads or self._writing or self._batch.size or self._batch.checks)

    def write(self, table: str, statement: str, row: Row) -> None:
        """Queue a change. Changes to one table are made in order."""
        batch = self._batch
        statements = batch.tables.setdefault(table, [])
        if statements and statements[-1][0] is statement:
            statements[-1][1].append(row)
        else:
            statements.append((statement, [row]))
        self._queued()

    def remove_later(self, removal: Removal) -> None:
        """Queue a removal of events. It runs at the end of a transaction, at a time when no read is `steady`."""
        self._batch.removals.add(removal)
        self._queued()

    def _queued(self) -> None:
        self._batch.size += 1
        if self._timer is None:
            self._timer = self._loop.call_later(GATHER_SECONDS, self._due.set)

    @property
    def transaction(self) -> object:
        """A token for the transaction that the next change will join. Compare it with `is`."""
        return self._batch

    def before_commit(self, callback: Callable[[], None]) -> None:
        """`callback` may queue the last changes of the transaction that the next change will join. It runs once."""
        self._batch.closing[callback] = None

    def next_commit(self) -> asyncio.Event:
        """It is set once this process has next committed something."""
        self._commit_done = self._commit_done or asyncio.Event()
        return self._commit_done

    def after_commit(self, callback: Callable[[], None]) -> None:
        self._batch.committed.append(callback)

    def hurry(self, *, synced: bool = False) -> None:
        """Commit what is queued now. A `synced` commit survives the loss of power too."""
        self._batch.synced |= synced
        self._due.set()

    async def flush(self) -> None:
        """Wait until all that is queued is committed."""
        if self.failure:
            raise self.failure
        batch = self._batch if self._batch.size else self._writing
        if batch:
            batch.waiters.append(waiter := self._loop.create_future())
            self._due.set()
            await waiter

    async def keep_up(self) -> None:
        """Hold back work that outruns the disk, so that the queue stays small."""
        if self._batch.size > BACKLOG:
            await self.flush()

    async def exclusively(self, check: Check, query: Query | None = None) -> None:
        """Run `check` where no other process can write. What it reads holds until what it queues is committed.

        A check that needs only one row costs less if it gives a `query` for it. It is called with that row's values.
        """
        if self.failure:
            raise self.failure
        self._batch.checks.append(_Checking(check, query, done := self._loop.create_future()))
        self._due.set()
        await done

    async def in_slices(self, work: Callable[[], Awaitable[bool]]) -> None:
        """Run `work` exclusively until it says that no more is left, and let others write in between."""
        more, seconds = True, 0.0

        async def one_slice() -> None:
            nonlocal more, seconds
            began = self._loop.time()
            more = await work()
            seconds = self._loop.time() - began

        while more:
            # Another process gets the writer's lock only if it happens to ask while that is free.
            await asyncio.sleep(seconds)
            await self.exclusively(one_slice)

    async def change(self, statement: str, *parameters: Any) -> int:
        """Inside `exclusively`, make a change at once. Gives the number of rows that it took, in any table."""
        before = self._opened.writer.total_changes
        await self.read(statement, *parameters)
        return self._opened.writer.total_changes - before

    async def empty_log(self) -> None:
        """Leave nothing that was deleted in the write-ahead log, and cut the database's file to its size."""
        await self.flush()
        deadline = self._loop.time() + BUSY_SECONDS
        try:
            # A checkpoint keeps writers out while it waits for readers, so it waits only a moment at a time.
            async with connection_to(self.path, _LOG_WAIT_SECONDS) as other:
                while any(busy for busy, *_ in await other.execute_fetchall("PRAGMA wal_checkpoint(TRUNCATE)")):
                    if self._loop.time() > deadline:
                        fix = "Close that program. Berry removes the rest when it next starts."
                        raise Failure("storage", f"Another program is reading {self.path}, so text stays in it. {fix}")
                    await asyncio.sleep(_LOG_PAUSE_SECONDS)
        except sqlite3.Error as error:
            raise self._failure_from(error) from error

    def recover(self) -> None:
        """Take changes again after a failure. The caller has dropped all that was built on the lost changes."""
        self._batch, self.failure, self.unsaved_keys = _Batch(), None, UnsavedKeys()

    async def _write_forever(self) -> None:
        while await self._due.wait():
            await self._let_ready_work_join()
            self._due.clear()
            if self.failure or not (self._batch.size or self._batch.checks):
                self._stop_timer()
                continue
            batch = self._writing = self._batch
            try:
                self._take_batch(closing=not (batch.checks and batch.checks[0].query))
                await self._commit(batch)
            except Exception as error:  # noqa: BLE001 - With no writer, everything would wait for ever.
                with suppress(sqlite3.Error):
                    await self._opened.writer.rollback()
                self._fail(batch, self._failure_from(error))
            else:
                self._writing = None
                if self._commit_done:
                    self._commit_done.set()
                    self._commit_done = None
                for callback in batch.committed:
                    try:
                        callback()
                    except Exception:
                        log.exception("A listener failed")
                for waiter in batch.waiters:
                    if not waiter.done():
                        waiter.set_result(None)

    async def _let_ready_work_join(self) -> None:
        """An event often wakes the step that records the next. Waiting for that costs less than a commit for each."""
        for _ in range(_JOINING_TURNS):
            size = self._batch.size
            await asyncio.sleep(0)
            if self._batch.size == size:
                return

    def _take_batch(self, *, closing: bool = True) -> _Batch:
        """Without `closing`, the callbacks of `before_commit` are left for the transaction's next batch."""
        batch = self._batch
        try:
            for callback in batch.closing if closing else ():
                callback()
        finally:
            self._batch = _Batch()
            self._batch.closing = {} if closing else batch.closing
            self._stop_timer()
        return batch

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _stopped(self, _: object) -> None:
        """A loop that shuts down cancels the writer too, maybe before `close`. Nothing may wait for it then."""
        self.on_failure = lambda failure: None
        self._fail(self._writing or self._batch, Failure("closed", f"{self.path} has been closed. Open it again."))

    async def _commit(self, batch: _Batch) -> None:
        if self._damage:
            raise self._damage.with_traceback(None)
        # A check may draw in later changes that ask for a sync, and the mode cannot change inside a transaction.
        synced = batch.synced or bool(batch.checks)
        writer, last = self._opened.writer, batch
        for check, query, done in batch.checks:
            row = await on_its_thread(writer, partial(self._begin, last, synced, query))
            batch.waiters.append(done)
            try:
                await check(*row)
            except Exception as error:  # noqa: BLE001 - It belongs to the caller, and must not stop the writer.
                if not done.done():
                    done.set_exception(error)
            last = self._take_batch()
            self._batch.checks = last.checks
            batch.removals |= last.removals
            batch.committed += last.committed
            batch.waiters += last.waiters
        unfinished = await on_its_thread(writer, partial(self._finish, last, synced, batch.removals))
        if unfinished is None:
            if not self._put_off:
                self._loop.call_later(PUT_OFF_SECONDS, self._try_removals_again)
            self._put_off |= batch.removals
        for removal in unfinished or ():
            self.remove_later(removal)

    def _begin(self, batch: _Batch, synced: bool, query: Query | None, connection: sqlite3.Connection) -> Row:
        """On the writer's thread: make a batch's changes, in the open transaction or a new one, and read a row."""
        if synced != self._synced:
            connection.execute(f"PRAGMA synchronous={'FULL' if synced else 'NORMAL'}")
            self._synced = synced
        batch.execute(connection)
        return next(iter(connection.execute(*query).fetchall()), ()) if query else ()

    def _finish(
        self, batch: _Batch, synced: bool, removals: set[Removal], connection: sqlite3.Connection
    ) -> list[Removal] | None:
        """On the writer's thread: commit. Gives the removals that have more to do, or None if they could not run."""
        self._begin(batch, synced, None, connection)
        if not removals:
            connection.commit()
            return []
        with self._opened.steady.removing() as free:
            unfinished = [removal for removal in removals if removal(connection)] if free else None
            connection.commit()
        return unfinished

    def _try_removals_again(self) -> None:
        while self._put_off and not self._writer.done():
            self.remove_later(self._put_off.pop())

    def _fail(self, batch: _Batch, failure: Failure) -> None:
        self.failure, self._writing, later = failure, None, self._batch
        try:
            self.on_failure(failure)
        except Exception:
            log.exception("A listener failed")
        for lost in (batch, later):
            for waiter in (*lost.waiters, *(one.done for one in lost.checks)):
                if not waiter.done():
                    waiter.set_exception(failure)
