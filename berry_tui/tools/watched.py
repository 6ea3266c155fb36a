"""The files that a trigger's glob names, as they are now. This blocks, so it is called in a thread."""

import fcntl
import os
import re
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from berry_tui.base.failure import Failure
from berry_tui.tools.globs import Glob

MOST_ENTRIES = 100_000

_WILD = re.compile(r"[*?[{]")
_UNFINISHED = (".part", ".partial", ".crdownload", ".download", ".tmp", ".swp", "~")
"""How programs end the name of a file that they will rename or remove."""
_REBUILT = ("node_modules", "__pycache__")


class File(NamedTuple):
    stamp: str
    """It differs once the file has been written."""
    touched: float
    """When it was last written, made or renamed."""
    written: float
    """When it was last written. A file that is moved or copied here may bring that with it."""


class Listing(NamedTuple):
    files: dict[str, File]
    """By their paths from the root."""
    folders: set[tuple[str, int]]
    """The path and the inode of each folder in which a change can matter."""
    whole: bool
    """False if a folder could not be read, so that a file which is not listed may still be there."""


def split_glob(text: str) -> tuple[str, str]:
    """The folder that a glob starts with, and the pattern for paths from there."""
    parts = text.split("/")
    if len(parts) == 1:
        return ".", text
    fixed = next((at for at, part in enumerate(parts[:-1]) if _WILD.search(part)), len(parts) - 1)
    return "/".join(parts[:fixed]) or ("/" if fixed else "."), "/" + ("/".join(parts[fixed:]) or "**")


class Pattern:
    """A glob as `files.search` reads it. Hidden and unfinished files match only a glob that spells that out."""

    def __init__(self, text: str) -> None:
        self._glob = Glob(text)
        self._text = text
        self._hidden = bool(re.search(r"(?:^|/)\.", text))
        self._depth = text.count("/") if text.startswith("/") and "**" not in text else sys.maxsize

    def matches(self, path: str) -> bool:
        name = path.rpartition("/")[2]
        unfinished = name.endswith(_UNFINISHED) and not self._text.endswith(_UNFINISHED)
        return not unfinished and (self._hidden or not name.startswith((".", "~$"))) and self._glob.matches(path)

    def enters(self, folder: str) -> bool:
        name = folder.rpartition("/")[2]
        passed_over = (name.startswith(".") or name in _REBUILT) and name not in self._text.split("/")
        return folder.count("/") + 1 < self._depth and not passed_over


def list_files(root: Path, pattern: Pattern, spared: Path) -> Listing:
    """Links are not followed, and the folder `spared` is left out. With no root yet, its parent is to be watched."""
    files, folders, whole, entries = {}, set(), True, 0
    ahead, left_out = [""], str(spared)
    while ahead:
        prefix = ahead.pop()
        try:
            inode = (folder := root / prefix).stat().st_ino
            with os.scandir(folder) as listed:
                found = list(listed)
        except OSError as error:
            whole &= bool(prefix) and isinstance(error, FileNotFoundError)
            continue
        folders.add((str(folder), inode))
        if (entries := entries + len(found)) > MOST_ENTRIES:
            raise Failure("too_large", f"{root} holds over {MOST_ENTRIES:,} files. Watch a smaller folder.")
        for entry in found:
            path = prefix + entry.name
            with suppress(OSError):  # It has gone meanwhile.
                if entry.is_dir(follow_symlinks=False):
                    ahead += [f"{path}/"] * (pattern.enters(path) and entry.path != left_out)
                elif entry.is_file(follow_symlinks=False) and pattern.matches(path):
                    status = entry.stat(follow_symlinks=False)
                    files[path] = File(f"{status.st_size} {status.st_mtime_ns}", status.st_ctime, status.st_mtime)
    for parent in () if folders else root.parents:
        with suppress(OSError):
            return Listing({}, {(str(parent), parent.stat().st_ino)}, False)
    return Listing(files, folders, whole)


def is_open_for_writing(path: Path) -> bool:
    """Only Linux can tell, and only of the person's own files: it gives no lease on a file that has a writer."""
    if sys.platform != "linux":
        return False
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    except OSError:
        return False
    try:
        # A writer that comes during the lease raises a signal, and the usual one would end this process.
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    finally:
        os.close(descriptor)
    return False
