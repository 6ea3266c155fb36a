"""What is at a path at one moment."""
# ruff: noqa: PTH115, PTH123

import os
import stat
import time
from hashlib import sha256
from typing import Literal

from msgspec import Struct

MOST_FILE_BYTES = 64 << 20

Kind = Literal["file", "link", "folder"]
Unkept = Literal["", "secret", "large", "rebuilt", "repository", "unreadable", "special"]

_TICK_NANOSECONDS = 50_000_000
_COARSE_TICK_NANOSECONDS = 2_500_000_000


class Version(Struct, frozen=True, array_like=True, gc=False):
    """This class is stored: add fields only at its end."""

    kind: Kind
    mode: int
    unkept: Unkept = ""
    """Why Berry keeps no copy of what it holds."""
    digest: str = ""
    """Of a file's content, or of a link's target. For a folder that is not kept, of a sample of what it holds."""
    inode: int = 0
    size: int = 0
    modified: int = 0
    touched: int = 0
    """Its `ctime`, which no program can set back. 0 if that is so recent that another write might not move it."""

    @property
    def identity(self) -> tuple[Kind, int, int, int]:
        """Stays the same when it is moved, and tells it from others where there is no digest."""
        return self.kind, self.inode, self.size, self.modified

    @property
    def has_content(self) -> bool:
        return self.kind != "folder" and not self.unkept


def version_of(status: os.stat_result, unkept: Unkept = "") -> Version:
    """The version that a file's status describes. Its content is not read, so it has no digest."""
    mode, touched = status.st_mode, status.st_ctime_ns
    if stat.S_ISDIR(mode):
        return Version("folder", stat.S_IMODE(mode), unkept, "", status.st_ino)
    kind: Kind = "link" if stat.S_ISLNK(mode) else "file"
    if kind == "file" and not stat.S_ISREG(mode):
        return Version(kind, stat.S_IMODE(mode), "special", "", status.st_ino)
    if not unkept and status.st_size > MOST_FILE_BYTES:
        unkept = "large"
    if time.time_ns() - touched < (_TICK_NANOSECONDS if touched % 10_000_000 else _COARSE_TICK_NANOSECONDS):
        touched = 0
    permissions = stat.S_IMODE(mode) if kind == "file" else 0
    return Version(kind, permissions, unkept, "", status.st_ino, status.st_size, status.st_mtime_ns, touched)


def holds_same(one: Version | None, other: Version | None) -> bool:
    """Whether they differ in no more than their mode."""
    if not (one and other):
        return one is other
    if one.unkept == other.unkept == "repository":
        return one.digest == other.digest
    if one.unkept or other.unkept:
        return one.identity == other.identity and (one.kind != "folder" or one.digest == other.digest)
    return one.kind == other.kind and one.digest == other.digest


def same(one: Version | None, other: Version | None) -> bool:
    return holds_same(one, other) and (one and one.mode) == (other and other.mode)


def digest_of(content: bytes) -> str:
    return sha256(content).hexdigest()


def read(path: str, kind: Kind) -> bytes:
    """A file's content or a link's target. It neither follows a link nor waits for a pipe that has taken its place."""
    if kind == "link":
        return os.readlink(os.fsencode(path))
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", buffering=0) as file:
        return file.read() or b""
