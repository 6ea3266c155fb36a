"""Locks that the operating system releases when their process dies, however it dies."""

import fcntl
import os
from pathlib import Path


class FileLock:
    """Exclusive while held. The file names its holder, and is removed on release."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._descriptor: int | None = None

    def acquire(self) -> bool:
        while True:
            descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o600)
            if try_lock(descriptor, fcntl.LOCK_EX):
                # The last holder may have removed the file between our opening and locking it.
                if os.fstat(descriptor).st_nlink:
                    break
            elif not try_lock(descriptor, fcntl.LOCK_SH):  # If this succeeds, only `holder` was in the way.
                os.close(descriptor)
                return False
            os.close(descriptor)
        self._descriptor = descriptor
        os.pwrite(descriptor, f"{os.getpid():<12}".encode(), 0)
        return True

    def release(self) -> None:
        if self._descriptor is not None:
            self.path.unlink(missing_ok=True)
            os.close(self._descriptor)
            self._descriptor = None

    def keep_over_exec(self) -> int:
        """A descriptor by which the program that this process becomes can `adopt` the lock."""
        assert self._descriptor is not None
        os.set_inheritable(self._descriptor, True)
        return self._descriptor

    def adopt(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._descriptor = descriptor

    def holder(self) -> int:
        """The id of the process that holds the lock, or 0. Asking never keeps a process from taking it."""
        try:
            with self.path.open("rb", buffering=0) as file:
                pid = int(file.read())
                os.kill(pid, 0)
                # A file that a crash or a reboot left may name an id that another program has by now.
                return 0 if try_lock(file.fileno(), fcntl.LOCK_SH) else pid
        except (OSError, ValueError):
            return 0


def try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
