"""What it takes to put a changed file back. Only the bytes between its first and its last change are kept."""

import os
from base64 import b64decode, b64encode
from bisect import bisect_left
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from berry_tui.base.failure import Failure
from berry_tui.base.masking import masked
from berry_tui.tools import disk
from berry_tui.tools.workspace import Place


class Change(Struct, frozen=True):
    path: bytes
    subject: str
    before: str
    after: str
    """The fingerprints of the file's content."""
    head: int
    tail: int
    """How many bytes stay as they were, at the start and at the end."""
    folders: int
    """How many folders are made for it."""
    kept: bool
    """False when it replaces a key, which no journal may hold."""


class Reversal(NamedTuple):
    change: Change
    replaced: str
    """The bytes that the change replaces, in base64."""


def reversal(place: Place, before: bytes | None, after: bytes) -> Reversal:
    old = before or b""
    most = min(len(old), len(after))
    head = _longest(most, lambda size: old.startswith(after[:size]))
    tail = _longest(most - head, lambda size: old.endswith(after[len(after) - size :]))
    folders = sum(not folder.exists() for folder in place.path.parents)
    text, end = old.decode("latin-1"), len(old) - tail
    kept = masked(text) == masked(text[:head]) + text[head:end] + masked(text[end:])
    fingerprints = disk.fingerprint(before), disk.fingerprint(after)
    change = Change(os.fsencode(place.path), place.subject, *fingerprints, head, tail, folders, kept)
    return Reversal(change, b64encode(old[head:end]).decode() if kept else "")


def _longest(most: int, shared: Callable[[int], bool]) -> int:
    return bisect_left(range(1, most + 1), True, key=lambda size: not shared(size))


def take_back(reversals: Sequence[Reversal]) -> tuple[bool, str]:
    """Undo one file's changes, given oldest first. Says whether that touched it, and what became of it."""
    first = reversals[0].change
    place = Place(Path(os.fsdecode(first.path)), first.subject, "", "")
    left = f"Left {place.subject} alone: it has changed since it was edited."
    try:
        with disk.changing, disk.explained("restore", place):
            if os.path.realpath(first.path) != first.path:
                return False, left
            present = disk.content_of(place)
            if disk.fingerprint(present) == first.before:
                return False, f"{place.subject} is already as it was."
            if not all(change.kept for change, _ in reversals):
                return False, f"Left {place.subject} alone: an edit replaced a key, and Berry keeps no copy of one."
            content = _earliest(present, reversals)
            if content == present:
                return False, left
            _put(place.path, content, first.folders)
    except Failure as failure:
        return False, failure.message
    if disk.fingerprint(content) != first.before:
        return True, f"Restored {place.subject} in part: something else changed it between two edits."
    return True, f"{'Removed' if content is None else 'Restored'} {place.subject}."


def _earliest(content: bytes | None, reversals: Sequence[Reversal]) -> bytes | None:
    """The content with as many changes taken back as can be. One is taken back only from the content that it left."""
    present = disk.fingerprint(content)
    for change, replaced in reversed(reversals):
        if content is not None and present == change.after:
            restored = content[: change.head] + b64decode(replaced) + content[len(content) - change.tail :]
            content, present = None if change.before == disk.ABSENT else restored, change.before
    return content


def _put(path: Path, content: bytes | None, folders: int) -> None:
    if content is not None:
        disk.replace(path, content)
        return
    path.unlink()
    with suppress(OSError):  # A folder that holds something else by now stays.
        for folder in path.parents[:folders]:
            folder.rmdir()
