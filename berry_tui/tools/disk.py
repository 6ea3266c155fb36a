"""The blocking file operations under the file tools."""

import os
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from berry_tui.base.failure import Failure
from berry_tui.base.files import rewrite_file
from berry_tui.base.names import look_alikes, told_apart
from berry_tui.base.text import nearest
from berry_tui.tools.workspace import Place

MOST_FILE_BYTES = 16 << 20
ABSENT = "absent"
"""The fingerprint of no file."""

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
        raise Failure("file_error", f"Cannot {verb} {place.subject}: {error.strerror}.") from error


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


def check_size(place: Place, content: bytes) -> None:
    if len(content) > MOST_FILE_BYTES:
        raise Failure("too_large", f"{place.subject}: only files up to {MOST_FILE_BYTES >> 20} MiB can be changed.")


def fingerprint(content: bytes | None) -> str:
    from hashlib import sha256

    return ABSENT if content is None else sha256(content).hexdigest()


def replace(path: Path, content: bytes) -> None:
    """Give a file this content. A read-only file is refused here, since a rename would get past its mode."""
    if path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise PermissionError(0, "it is read-only")
    rewrite_file(path, content)
