"""Telling a client which branch its folder is on, and again whenever the system says that this may have changed."""

import asyncio
import os
import select
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from berry_tui.base.repository import branch_of, git_folder_of
from berry_tui.protocol.frames import Branch
from berry_tui.tools.tracking.watcher import Watcher

GATHER_SECONDS = 0.05


async def follow_branch(folder: Path, send: Callable[[Branch], None]) -> None:
    """Git replaces `HEAD` by a rename, so the folder that holds it is watched. Without one, `git init` is awaited."""
    told, stirred = None, asyncio.Event()
    while True:
        place = _place(folder)
        with ExitStack() as watching:
            with suppress(OSError):
                _watch(place[0], stirred, watching)
            while _place(folder) == place:
                if (name := branch_of(folder)) != told:
                    send(Branch(told := name))
                await stirred.wait()
                await asyncio.sleep(GATHER_SECONDS)
                stirred.clear()


def _place(folder: Path) -> tuple[str, int]:
    """The folder to watch, and what tells it from a later one of the same name."""
    path = os.path.realpath(git_folder_of(folder) or folder)
    with suppress(OSError):
        return path, Path(path).stat().st_ino
    return os.path.realpath(folder), 0


def _watch(path: str, stirred: asyncio.Event, watching: ExitStack) -> None:
    if sys.platform == "darwin":
        folder = os.open(path, os.O_EVTONLY)
        watching.callback(os.close, folder)
        queue = select.kqueue()
        flags = select.KQ_EV_ADD | select.KQ_EV_CLEAR
        queue.control([select.kevent(folder, select.KQ_FILTER_VNODE, flags, select.KQ_NOTE_WRITE)], 0)
        drain: Callable[[], object] = lambda: queue.control(None, 8, 0)  # noqa: E731
    else:
        queue = Watcher("/")  # Even on a shared disk, a checkout on this machine is reported.
        queue.watch(path, "", whole=True)
        drain = queue.changed
    watching.callback(queue.close)

    def heard() -> None:
        drain()
        stirred.set()

    if queue.fileno() >= 0:
        loop = asyncio.get_running_loop()
        loop.add_reader(queue.fileno(), heard)
        watching.callback(loop.remove_reader, queue.fileno())
