"""Finding where a text file has been moved, so that the other side's edits can follow it."""

import os
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from berry_tui.tools.copies.dependencies import is_rebuilt
from berry_tui.tools.private import has_secret_name

LIKENESS = 0.6
"""The share of their lines that a file and its moved version must have in common."""
MOST_BYTES = 1 << 20
MOST_NEW_FILES = 2000


def new_place(text: bytes, candidates: Iterable[tuple[str, bytes]]) -> str | None:
    """The one candidate that is like `text`. With two, it may have been split or copied, and there is no answer."""
    lines = _lines(text)
    alike = [path for path, other in candidates if lines and _likeness(lines, _lines(other)) >= LIKENESS]
    return alike[0] if len(alike) == 1 else None


def _lines(text: bytes) -> Counter[bytes]:
    return Counter(filter(None, map(bytes.strip, text.splitlines())))


def _likeness(one: Counter[bytes], other: Counter[bytes]) -> float:
    return (one & other).total() / max(one.total(), other.total())


def new_files(folder: Path, known: Container[str], inner: str = "") -> Iterator[tuple[str, bytes]]:
    """The small files in a folder that are not `known`, with their content."""
    with suppress(OSError), os.scandir(folder / inner) as listing:
        for entry in list(listing):
            path = inner + entry.name
            if entry.name == ".git" or has_secret_name(path) or is_rebuilt(entry):
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from new_files(folder, known, f"{path}/")
            elif path not in known and entry.is_file(follow_symlinks=False) and entry.stat().st_size <= MOST_BYTES:
                yield path, Path(entry).read_bytes()
