"""What is on record of a change. `Cause` and `Watch` are stored: add fields only at their ends."""
# ruff: noqa: PTH118

import os
import re
import time
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from berry_tui.tools.tracking.versions import Version

SURE_SECONDS = 1
"""The person has had time to save a file of their own during a command that takes longer."""

_WORD = re.compile(r"""[^\s/'"=;&|<>(),:]+""")


class Cause(Struct, frozen=True, array_like=True):
    """The step that made a change."""

    source: Literal["edit", "command", "process", "undo"]
    call: str = ""
    seq: int = 0
    origin: int = 0
    """The event at which its task began, or else its own. That decides which turn it belongs to."""
    task: str = ""
    title: str = ""
    """Of the task."""
    began: int = 0
    """In nanoseconds since the epoch."""
    series: str = ""
    """Changes to one file that follow each other in one series are kept as one, so a log costs one copy."""
    aside: bool = False
    """It is part of no turn, so no turn's last line counts it."""


class Change(NamedTuple):
    path: str
    """Relative to the session's folder if it is inside, so that it follows the folder."""
    before: Version | None
    after: Version | None
    cause: Cause
    unsure: bool = False
    """The person may have made it."""
    id: int = 0


class Watch(Struct, array_like=True, eq=False):
    """A step that is going on. What changes meanwhile is put down to it."""

    session: str
    """Empty for what the person does themselves."""
    folder: str
    cause: Cause
    cut_short: bool = False
    """Its end was not seen, so the person may have worked since."""
    words: frozenset[str] = frozenset()
    """Those of its command. They are not stored."""

    def named(self, whole: str) -> str:
        """An absolute path as a `Change` has it."""
        return whole.removeprefix(f"{self.folder.rstrip('/')}/") if whole != self.folder else "."


def whole_path(folder: str, path: str) -> str:
    return os.path.normpath(os.path.join(folder, path))


def words_of(command: str) -> frozenset[str]:
    return frozenset(_WORD.findall(command))


def owners(watches: Sequence[Watch], ending: Watch | None, path: str, is_new: bool) -> Iterator[tuple[Watch, bool]]:
    """The steps to put a change down to, one for each session, and whether the person may have made it instead.

    The system does not say who wrote a file. Of several steps, a command comes before a started process, then one that
    names the file, then the one that has just ended.
    """
    names = path.split("/")
    likely = [watch for watch in watches if watch.cause.source != "process"] or watches
    likely = [watch for watch in likely if names[-1] in watch.words] or likely
    sessions = {watch.session: watch for watch in sorted(likely, key=lambda watch: watch is ending)}
    for session, watch in sessions.items():
        lasted = watch.cause.source == "process" or time.time_ns() - watch.cause.began > SURE_SECONDS * 1e9
        meant = watch.cause.source == "edit" or (is_new and not watch.words.isdisjoint(names))
        if session:
            yield watch, watch.cut_short or len(sessions) > 1 or (lasted and not meant)
