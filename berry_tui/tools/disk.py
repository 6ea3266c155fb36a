"""The blocking file operations under the file tools."""

import os
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from berry_tui.base.failure import Failure
from berry_tui.base.files import replace_file
from berry_tui.base.text import nearest, well_formed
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
    likely = None
    with suppress(OSError):
        if not place.guards_reading:
            likely = nearest(place.path.name, (path.name for path in place.path.parent.iterdir()))
    advice = f"Did you mean {well_formed(likely)}?" if likely else "List its folder to see what is there."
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
    """A rename would get past a read-only file, so that is refused here."""
    if path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise PermissionError(0, "it is read-only")
    replace_file(path, content)
