"""Ends a child process with its parent, even on kill -9.

The parent holds the other end of the child's input, which the system closes when the parent dies. Only modules that
are built in or already loaded are imported here, since a script's worker must start quickly.
"""

from __future__ import annotations

import _thread
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def exit_with_parent(clean_up: Callable[[], None] = lambda: None) -> None:
    """From now on, exit as soon as standard input closes, whatever the other threads are doing."""

    def watch() -> None:
        try:
            while os.read(0, 1024):
                pass
            clean_up()
        finally:
            os._exit(0)

    _thread.start_new_thread(watch, ())
