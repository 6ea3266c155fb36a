"""What the person is told when SQLite or the disk fails."""

import errno
import sqlite3
from pathlib import Path

import msgspec

from berry_tui.base.failure import Failure

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def is_damage(error: Exception) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))


def is_full_disk(error: Exception) -> bool:
    name = getattr(error, "sqlite_errorname", "")
    return name == "SQLITE_FULL" or name.startswith("SQLITE_IOERR") or getattr(error, "errno", 0) in _NO_ROOM


def storage_failure(path: Path, error: Exception) -> Failure:
    if is_full_disk(error):
        fix = "Free some disk space and try again. All that was accepted is safe."
    elif is_damage(error) or isinstance(error, msgspec.DecodeError):
        fix = "The file is damaged, and Berry has left it as it is. Restore a backup, or move it away to start afresh."
    elif not isinstance(error, sqlite3.Error | OSError):
        fix = "It was given a value that it cannot hold. All that was accepted is safe."
    elif getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
        fix = "Another program has it locked. Close that program and try again."
    else:
        fix = "Check that you can write to it and its folder, or set BERRY_HOME to another folder."
    return Failure("storage", f"Cannot use {path}: {getattr(error, 'strerror', None) or error}. {fix}")
