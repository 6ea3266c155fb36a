"""Reaching into a folder from which a command has taken its owner's permissions, as `chmod 0` does."""

import os
import stat
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TypeVar

Result = TypeVar("Result")

_TO_LOOK = stat.S_IRUSR | stat.S_IXUSR
_one_at_a_time = threading.RLock()


def within(folder: str, act: Callable[[], Result]) -> Result:
    """What `act` gives. If it is refused, it is tried again with this folder and those above it unlocked."""
    try:
        return act()
    except PermissionError:
        with _one_at_a_time, ExitStack() as stack:
            for one in (*reversed(Path(folder).parents), Path(folder)):
                status = one.lstat()
                if not stat.S_ISDIR(status.st_mode):
                    raise
                if status.st_uid == os.geteuid() and (mode := stat.S_IMODE(status.st_mode)) & _TO_LOOK != _TO_LOOK:
                    one.chmod(mode | _TO_LOOK)
                    stack.callback(_lock_again, one, mode)
            return act()


def beside(path: str, act: Callable[[str], Result]) -> Result:
    """The same for what `act` makes of a path, which is itself left as it is."""
    return within(path.rpartition("/")[0] or "/", lambda: act(path))


def _lock_again(folder: Path, mode: int) -> None:
    with suppress(OSError):
        if stat.S_IMODE(folder.lstat().st_mode) == mode | _TO_LOOK:  # Or a command has just given it another mode.
            folder.chmod(mode)
