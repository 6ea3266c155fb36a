"""Errors and warnings that point at a line of a source."""

from collections.abc import Iterable
from typing import NamedTuple

from berry_tui.base.failure import Failure
from berry_tui.base.text import nearest, one_line


class Note(NamedTuple):
    file: str
    line: int
    text: str
    """What is wrong; how to fix it."""


def as_lines(notes: Iterable[Note]) -> list[str]:
    return [one_line(f"{file}:{line}: {text}", 2000) for file, line, text in sorted(set(notes))]


def build_failure(errors: Iterable[Note]) -> Failure:
    return Failure("build", "\n".join(as_lines(errors)))


def suggest(word: str, candidates: Iterable[str], otherwise: str) -> str:
    """The fix for an unknown word: the candidate that it is a slip for, if there is one."""
    match = nearest(word, candidates)
    return f"did you mean '{match}'?" if match else otherwise
