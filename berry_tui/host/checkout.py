"""Telling a client which branch its folder is on, and again whenever the system says that this may have changed."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from berry_tui.base.repository import branch_of, git_folder_of
from berry_tui.protocol.frames import Branch
from berry_tui.tools.tracking.watcher import changes_in

GATHER_SECONDS = 0.05


async def follow_branch(folder: Path, send: Callable[[Branch], None]) -> None:
    """Git replaces `HEAD` by a rename, so the folder that holds it is watched. Without one, `git init` is awaited."""
    told = None
    while True:
        place = _place(folder)
        with changes_in(place[0]) as reported:
            stirred = reported or asyncio.Event()  # Where nothing is reported, the branch is told once.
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
