"""The blocking file operations under the file tools."""

import asyncio
import os
import stat
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

from berry_tui.base.failure import Failure
from berry_tui.base.files import rewrite_file
from berry_tui.base.names import look_alikes, told_apart
from berry_tui.base.text import nearest
from berry_tui.tools.workspace import Place

MOST_FILE_BYTES = 16 << 20
ABSENT = "absent"
"""The fingerprint of no file."""

Value = TypeVar("Value")

changing = threading.Lock()
"""Sessions share files, and one must not write between another's check and its write."""


@contextmanager
def explained(verb: str, place: Place) -> Iterator[None]:
    """Turns what the system refuses into a failure that names the path."""
    try:
        yield
    except FileNotFoundError as error:
        raise missing(place) from error
    except OSError as error:
        raise Failure("file_error", f"Cannot {verb} {place.subject}: {error.strerror or error}.") from error


def missing(place: Place) -> Failure:
    """The failure for a place that does not exist, with the names that may have been meant."""
    absent, likely = place.path, []
    with suppress(OSError):
        while not absent.parent.exists():
            absent = absent.parent
        if not place.guards_reading:
            near = nearest(absent.name, (path.name for path in absent.parent.iterdir()))
            likely = look_alikes(absent.name, absent.parent) or ([near] if near else [])
    names = " or ".join(told_apart(name, absent.name) for name in likely[:5] if name != absent.name)
    advice = f"Did you mean {names}?" if names else "List its folder to see what is there."
    return Failure("not_found", f"{place.subject} does not exist. {advice}")


def open_file(place: Place) -> BinaryIO:
    mode = place.path.stat().st_mode
    if stat.S_ISDIR(mode):
        raise Failure("not_a_file", f"{place.subject} is a folder. Name a file in it; files.list shows them.")
    # Opening a pipe or a device could wait for ever.
    if not stat.S_ISREG(mode):
        raise Failure("not_a_file", f"{place.subject} is a pipe, socket or device, not a file.")
    return place.path.open("rb")


def content_of(place: Place) -> bytes | None:
    """The whole of a file that is to be changed, or None if there is none yet."""
    try:
        with open_file(place) as file:
            content = file.read(MOST_FILE_BYTES + 1)
    except FileNotFoundError:
        return None
    check_size(place, content)
    return content


def small_content(path: Path) -> bytes | None:
    """The bytes of an ordinary file that is small enough to be changed. A link gives None."""
    is_ordinary = path.is_file() and not path.is_symlink()
    return path.read_bytes() if is_ordinary and path.stat().st_size <= MOST_FILE_BYTES else None


def check_size(place: Place, content: bytes) -> None:
    if len(content) > MOST_FILE_BYTES:
        raise too_large(place.subject)


def too_large(name: str) -> Failure:
    return Failure("too_large", f"{name}: only files up to {MOST_FILE_BYTES >> 20} MiB can be changed.")


def fingerprint(content: bytes | None) -> str:
    from hashlib import sha256

    return ABSENT if content is None else sha256(content).hexdigest()


def check_writable(path: Path) -> None:
    """Refuse a read-only file, since a rename or a deletion would get past its mode."""
    if path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise PermissionError(0, "it is read-only")


def replace(path: Path, content: bytes) -> None:
    check_writable(path)
    rewrite_file(path, content)


async def to_its_end(change: Callable[[], Value], on_cancel: Callable[[], None] = lambda: None) -> Value:
    """Make a change in a thread. That cannot be cancelled, and nothing may be written after the call has ended."""
    work = asyncio.ensure_future(asyncio.to_thread(change))
    try:
        return await asyncio.shield(work)
    except asyncio.CancelledError:
        on_cancel()
        while not work.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([work])
        work.exception()
        raise
