"""Hearing from Linux which paths have changed.

The kernel queues a notice before the call that made the change returns. So reading the queue after a command has ended
misses nothing, and needs no thread and no wait. Libraries that deliver notices in the background cannot promise that.
"""

import asyncio
import ctypes
import errno
import os
import select
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from berry_tui.base.paths import lies_in

_MODIFIED, _ATTRIBUTES, _CLOSED_AFTER_WRITING = 0x2, 0x4, 0x8
_NAMED_OR_UNNAMED = 0x40 | 0x80 | 0x100 | 0x200
_UNMOUNTED, _OVERFLOW, _WATCH_ENDED = 0x2000, 0x4000, 0x8000
_ONLY_A_REAL_FOLDER = 0x1000000 | 0x2000000
_MASK = _MODIFIED | _ATTRIBUTES | _CLOSED_AFTER_WRITING | _NAMED_OR_UNNAMED | _ONLY_A_REAL_FOLDER
_HEADER = struct.Struct("iIII")
_MOST_READS = 64
_SHARED_FILE_SYSTEMS = ("nfs", "cifs", "smb", "fuse", "9p", "virtiofs", "vboxsf", "drvfs", "ceph", "afs", "lustre")
"""Another machine may write to these, and the kernel would not say."""


class _Watch(NamedTuple):
    path: str
    whole: bool


class Watcher:
    """Without inotify, or once its limit is reached, it says that anything may have changed."""

    def __init__(self, *, listens: bool = True) -> None:
        self._descriptor = -1
        self._watches: dict[int, _Watch] = {}
        self._numbers: dict[str, int] = {}
        if sys.platform == "linux" and listens:
            self._libc = ctypes.CDLL(None, use_errno=True)
            self._descriptor = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)

    def watch(self, folder: str, path: str, *, whole: bool = False) -> None:
        """Report what changes in a folder as being under `path` or, with `whole`, as a change to `path` itself."""
        if self._descriptor < 0:
            return
        number = self._libc.inotify_add_watch(self._descriptor, os.fsencode(folder), _MASK)
        if number >= 0:
            self._watches[number] = _Watch(path, whole)
            if not whole:
                self._numbers[path] = number
        elif ctypes.get_errno() in (errno.ENOSPC, errno.ENOMEM):
            self.close()  # The person's editor needs watches too.

    def forget(self, path: str) -> None:
        number = self._numbers.pop(path, -1)
        if self._watches.get(number) == (path, False):  # A folder that has moved keeps its number.
            del self._watches[number]
            self._libc.inotify_rm_watch(self._descriptor, number)

    def changed(self) -> dict[str, bool] | None:
        """The paths since the last call, each with whether all that is under it may be new. None stands for all."""
        if self._descriptor < 0:
            return None
        paths: dict[str, bool] = {}
        lost = False
        for _ in range(_MOST_READS):
            try:
                data = os.read(self._descriptor, 1 << 16)
            except BlockingIOError:
                return None if lost else paths
            position = 0
            while position < len(data):
                number, mask, _, length = _HEADER.unpack_from(data, position)
                position += _HEADER.size + length
                lost = lost or bool(mask & (_OVERFLOW | _UNMOUNTED))
                if mask & _WATCH_ENDED:
                    self._watches.pop(number, None)
                elif watch := self._watches.get(number):
                    name = "" if watch.whole else os.fsdecode(data[position - length : position].rstrip(b"\0"))
                    path = f"{watch.path}/{name}".strip("/")
                    paths[path] = paths.get(path) or watch.whole or bool(mask & _NAMED_OR_UNNAMED)
        return None

    def fileno(self) -> int:
        """It can be read when something has changed. It is -1 without inotify."""
        return self._descriptor

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
        self._descriptor, self._watches, self._numbers = -1, {}, {}


@contextmanager
def changes_in(folder: str) -> Iterator[asyncio.Event | None]:
    """An event that is set whenever this machine changes the folder, or None if the system cannot report that.

    Linux reports a write to a file in it. macOS reports only that an entry was made, renamed or removed.
    """
    loop, changed = asyncio.get_running_loop(), asyncio.Event()

    def hear() -> None:
        drain()
        changed.set()

    with ExitStack() as closing:
        descriptor = -1
        with suppress(OSError):
            descriptor, drain = _queue_for(folder, closing)
        if descriptor >= 0:
            loop.add_reader(descriptor, hear)
            closing.callback(loop.remove_reader, descriptor)
        yield changed if descriptor >= 0 else None


def _queue_for(folder: str, closing: ExitStack) -> tuple[int, Callable[[], object]]:
    """A descriptor that can be read once the folder has changed, and a function that empties it."""
    if sys.platform == "darwin":
        opened = os.open(folder, os.O_EVTONLY)
        closing.callback(os.close, opened)
        queue = select.kqueue()
        closing.callback(queue.close)
        flags = select.KQ_EV_ADD | select.KQ_EV_CLEAR
        queue.control([select.kevent(opened, select.KQ_FILTER_VNODE, flags, select.KQ_NOTE_WRITE)], 0)
        return queue.fileno(), lambda: queue.control(None, 8, 0)
    watcher = Watcher()
    closing.callback(watcher.close)
    watcher.watch(folder, "", whole=True)
    return watcher.fileno(), watcher.changed


def reports_all_changes(root: str) -> bool:
    """Whether a `Watcher` would hear of every change under this folder."""
    return sys.platform == "linux" and not _is_shared(root)


def _is_shared(root: str) -> bool:
    import psutil

    mounts = [one for one in psutil.disk_partitions(all=True) if lies_in(root, one.mountpoint)]
    nearest = max(reversed(mounts), key=lambda one: len(one.mountpoint), default=None)
    return bool(nearest and nearest.fstype.startswith(_SHARED_FILE_SYSTEMS))
