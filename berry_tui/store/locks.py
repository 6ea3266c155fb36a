"""The file locks beside the database. The system releases them when their process dies."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path

from berry_tui.base.locks import try_lock


def open_lock(path: Path, closing: AsyncExitStack) -> int:
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    closing.callback(os.close, descriptor)
    return descriptor


class SteadyLock:
    """Keeps pruning, in any process, away from a read of many statements, which must not find half an occurrence.

    SQLite's own way is one long snapshot. That would keep the write-ahead log from being emptied for as long as an
    export waits in a pager. With this lock, only pruning waits.
    """

    def __init__(self, path: Path, closing: AsyncExitStack) -> None:
        # Two descriptors, so that reading and removing exclude each other within one process too.
        self._for_reading = open_lock(path, closing)
        self._for_removing = open_lock(path, closing)
        self._readers = 0
        self._open = True
        closing.callback(setattr, self, "_open", False)

    def try_reading(self) -> bool:
        if self._open and not self._readers and not try_lock(self._for_reading, fcntl.LOCK_SH):
            return False
        self._readers += 1
        return True

    def end_reading(self) -> None:
        """A read that was given up ends when its generator is collected, which may be after the database has closed."""
        self._readers -= 1
        if self._open and not self._readers:
            fcntl.flock(self._for_reading, fcntl.LOCK_UN)

    @contextmanager
    def removing(self) -> Iterator[bool]:
        """Gives whether the lock was free. It never waits."""
        try:
            yield try_lock(self._for_removing, fcntl.LOCK_EX)
        finally:
            fcntl.flock(self._for_removing, fcntl.LOCK_UN)
