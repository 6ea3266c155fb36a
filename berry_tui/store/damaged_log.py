"""Noticing a damaged write-ahead log. SQLite stops at its first bad page, says nothing, and writes over the rest."""

import sqlite3
import time
from pathlib import Path

_MAGIC = b"\x37\x7f\x06"
_HEADER_BYTES, _FRAME_HEADER_BYTES = 32, 24


def keep_damaged_log(path: Path, connection: sqlite3.Connection) -> str:
    """Copy a damaged log aside, and return a warning for the person; "" if the log is sound.

    No other process may have the database open, and `connection` must not have been used yet.
    """
    log_path = path.with_name(f"{path.name}-wal")
    if not log_path.exists() or len(log := log_path.read_bytes()) <= _HEADER_BYTES:
        return ""
    (page_bytes,) = connection.execute("PRAGMA page_size").fetchone()
    _, whole_frames, _ = connection.execute("PRAGMA wal_checkpoint").fetchone()
    # A crash may cut the last commit short, and nobody was told of that one.
    if log.startswith(_MAGIC) and _commits_after(log, max(whole_frames, 0), page_bytes) < 2:
        return ""
    copy = path.with_name(f"{log_path.name}.damaged-{time.strftime('%Y%m%d-%H%M%S')}")
    copy.touch(0o600)
    copy.write_bytes(log)
    return f"{log_path} was damaged, so the latest changes to sessions may be missing. It is kept as {copy.name}."


def _commits_after(log: bytes, frames: int, page_bytes: int) -> int:
    """Count the commits after this many frames.

    A frame belongs to this log if it has the log's salt. It ends a commit if it gives the database's size.
    """
    size, salt = _FRAME_HEADER_BYTES + page_bytes, log[16:24]
    starts = range(_HEADER_BYTES + frames * size, len(log), size)
    return sum(log[start + 8 : start + 16] == salt and any(log[start + 4 : start + 8]) for start in starts)
