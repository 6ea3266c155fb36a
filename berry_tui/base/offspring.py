"""Marking the processes that Berry starts, so that none of them can pose as the person.

The mark is particular to a home. It is a variable and, on Linux, also the hard limit on file locks: the kernel has
ignored that limit since 2.4, every descendant inherits it, and only root can raise it again. The limit has room for
the marks of three homes, since one Berry may run another.
"""

import os
import resource
import sys
from contextlib import suppress
from pathlib import Path
from zlib import crc32

from berry_tui.base.home import Home

VARIABLE = "BERRY_PROCESS"

_RLIMIT_LOCKS = 10
_UNMARKED = (1 << 63) - 1
_FREE = (1 << 20) - 1
"""A place for a mark that holds none. Every mark is a smaller number, so adding one lowers the limit."""
_PLACES = (40, 20, 0)


def _number(home: Home) -> int:
    return crc32(os.fsencode(os.path.realpath(home.data))) % _FREE


def new_mark(home: Home) -> str:
    """A value for `VARIABLE` that names the home, and that no other command has."""
    return f"{_number(home):x}-{os.urandom(8).hex()}"


def mark(pid: int, home: Home) -> None:
    """Mark a child's limit. The child must wait for this before it starts anything."""
    if (limit := _limit(pid)) is None or _holds(limit, home):
        return
    place = next((place for place in _PLACES if (limit >> place) & _FREE == _FREE), None)
    if sys.platform == "linux" and place is not None:
        limit -= (_FREE - _number(home)) << place
        with suppress(OSError):  # The child has ended.
            resource.prlimit(pid, _RLIMIT_LOCKS, (limit, limit))


def started_by_berry(pid: int, home: Home) -> bool:
    """Whether a process descends from a command or an MCP server that was started for this home.

    A process that has ended can no longer be examined, so it counts as started by Berry.
    """
    if pid <= 0:  # The system gives no id for a process outside this one's namespace, where no child can be.
        return False
    if (limit := _limit(pid)) is not None and _holds(limit, home):
        return True
    start = f"{_number(home):x}-"
    if limit == _UNMARKED:  # So it is for nearly every client, which then need not wait for psutil to load.
        with suppress(OSError):
            return f"\0{VARIABLE}={start}".encode() in b"\0" + Path(f"/proc/{pid}/environ").read_bytes()
    import psutil

    try:
        family = [process := psutil.Process(pid), *process.parents()]
    except psutil.NoSuchProcess:
        return not psutil.pid_exists(pid)
    for member in family:
        with suppress(psutil.Error):
            if member.environ().get(VARIABLE, "").startswith(start):
                return True
    return False


def _limit(pid: int) -> int | None:
    if sys.platform == "linux":
        with suppress(OSError):
            hard = resource.prlimit(pid, _RLIMIT_LOCKS)[1]
            return _UNMARKED if hard == resource.RLIM_INFINITY else hard
    return None


def _holds(limit: int, home: Home) -> bool:
    return limit >> 60 == _UNMARKED >> 60 and any((limit >> place) & _FREE == _number(home) for place in _PLACES)
