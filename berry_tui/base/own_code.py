"""Which code this process runs, and which code is in Berry's folder now.

Code is named by a digest of its files, so two installs of the same code have the same name. Reading the files takes
several milliseconds, so no process does it while it starts.
"""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from berry_tui import LOADED_AT, LOADED_FOLDER_INODE

FOLDER = Path(__file__).parent.parent
CODE_SUFFIXES = (".py", ".js", ".lua", ".jinja", ".txt", ".json", ".sql")
STARTING_SECONDS = 1.5
"""How long after its start a process puts off reading its files."""
_NOT_CODE = ("__pycache__", "shipped")
"""Shipped agents are read as they are needed, and only a wheel has them in this folder."""


class _Stamp(NamedTuple):
    inode: int
    size: int
    changed: float


class Installed(NamedTuple):
    """Berry's files, as they were at one moment."""

    digest: str
    files: dict[str, _Stamp]
    folders: dict[str, _Stamp]

    @property
    def changed(self) -> float:
        """When a file was last written, added or removed."""
        return max(stamp.changed for stamp in (self.files | self.folders).values())


_last_reading: Installed | None = None


def installed() -> Installed:
    """What a process that started now would load. The files are read again only if one has been touched."""
    global _last_reading
    last = _last_reading
    if not last or any(_stamp(path) != stamp for path, stamp in (last.folders | last.files).items()):
        last = _last_reading = _read()
    return last


@cache
def loaded_code() -> str:
    """The digest of the code that this process started with. It is empty if that was replaced before anyone asked."""
    reading, now = installed(), time.time()
    # A file that is dated in the future shows that the clock was set back, and not that the file is new.
    written = any(LOADED_AT < stamp.changed <= now for stamp in reading.files.values())
    return "" if written or reading.folders[str(FOLDER)].inode != LOADED_FOLDER_INODE else reading.digest


def is_outdated() -> bool:
    """Whether Berry's folder holds other code than this process started with."""
    return loaded_code() != installed().digest


def is_starting() -> bool:
    return 0 <= time.time() - LOADED_AT < STARTING_SECONDS


def _read() -> Installed:
    digest, files, folders = 0, {}, {}
    for path, is_folder in _walk(str(FOLDER)):
        if is_folder:
            folders[path] = _stamp(path)
            continue
        files[path] = _stamp(path)
        with suppress(OSError), open(path, "rb", buffering=0) as file:  # noqa: PTH123 - pathlib doubles the time.
            content = file.read()
            name = os.fsencode(path.removeprefix(str(FOLDER)))
            digest = crc32(b"%s\0%d\0%s" % (name, len(content), content), digest)  # hashlib would load OpenSSL.
    return Installed(f"{digest:08x}", files, folders)


def _walk(folder: str) -> Iterator[tuple[str, bool]]:
    """Each path in order, and whether it is a folder. An installer may be removing any of them meanwhile."""
    yield folder, True
    with suppress(OSError):
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if entry.name.startswith(".") or entry.name in _NOT_CODE:
                continue
            if entry.is_dir():
                yield from _walk(entry.path)
            elif entry.name.endswith(CODE_SUFFIXES):
                yield entry.path, False


def _stamp(path: str) -> _Stamp:
    try:
        status = os.stat(path)  # noqa: PTH116 - pathlib doubles the time.
    except OSError:
        return _Stamp(0, 0, 0)
    return _Stamp(status.st_ino, status.st_size, status.st_ctime)
