"""Copies a draft into a file that must stay the same file, then removes the draft: `overwrite.py DRAFT FILE`.

This cannot be done in one step. So it is a process of its own, which finishes even if Berry is killed. If the machine
stops instead, the draft is left, whole. It exits with the system's error number, or 0.
"""

import os
import stat
import sys
from contextlib import suppress


def overwrite(draft: str, path: str) -> None:
    with open(draft, "rb") as source:  # noqa: PTH123 - Importing pathlib would double this program's time.
        content = source.read()
    with open(os.open(path, os.O_RDWR | os.O_NOFOLLOW), "wb", buffering=0) as file:  # noqa: PTH123
        descriptor, before = file.fileno(), os.fstat(file.fileno())
        try:
            # What makes the file longer goes first, so that a full disk is found before anything is replaced.
            _write(descriptor, content[before.st_size :], before.st_size)
        except OSError:
            os.ftruncate(descriptor, before.st_size)
            raise
        _write(descriptor, content[: before.st_size], 0)
        os.ftruncate(descriptor, len(content))
        if before.st_mode & (stat.S_ISUID | stat.S_ISGID):  # Writing clears these.
            with suppress(PermissionError):
                os.fchmod(descriptor, stat.S_IMODE(before.st_mode))
        os.fsync(descriptor)
    os.unlink(draft)  # noqa: PTH108


def _write(descriptor: int, content: bytes, position: int) -> None:
    while content:
        count = os.pwrite(descriptor, content, position)
        content, position = content[count:], position + count


if __name__ == "__main__":
    try:
        overwrite(*sys.argv[1:])
    except OSError as error:
        sys.exit(error.errno)
