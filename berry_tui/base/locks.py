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
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                os.close(descriptor)
                return False
            # The last holder may have removed the file between our opening and locking it.
            if os.fstat(descriptor).st_nlink:
                break
            os.close(descriptor)
        self._descriptor = descriptor
        os.pwrite(descriptor, f"{os.getpid():<12}".encode(), 0)
        return True

    def release(self) -> None:
        if self._descriptor is not None:
            self.path.unlink(missing_ok=True)
            os.close(self._descriptor)
            self._descriptor = None

    def holder(self) -> int:
        """The id of the living process that took the lock last, or 0. Asking never gets in an owner's way."""
        try:
            pid = int(self.path.read_bytes())
            os.kill(pid, 0)
        except (OSError, ValueError):
            return 0
        return pid
