"""What is on record of a change. `Cause` and `Watch` are stored: add fields only at their ends."""
# ruff: noqa: PTH118

import os
import re
import time
from collections.abc import Iterator, Sequence, Set
from typing import Literal, NamedTuple

from msgspec import Struct

from berry_tui.tools.tracking.versions import Version

SURE_SECONDS = 1
"""The person has had time to save a file of their own during a command that takes longer."""

_WORD = re.compile(r"""[^\s/'"=;&|<>(),:]+""")
_REDIRECTED = re.compile(r""">\s*['"]?([^\s'";&|<>()]+)""")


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
    words: Set[str] = frozenset()
    """Those of its command. The step may change them as it goes. They are not stored."""

    def named(self, whole: str) -> str:
        """An absolute path as a `Change` has it."""
        return whole.removeprefix(f"{self.folder.rstrip('/')}/") if whole != self.folder else "."


def whole_path(folder: str, path: str) -> str:
    return os.path.normpath(os.path.join(folder, path))


def words_of(command: str) -> frozenset[str]:
    """Each name in a command. That of a file which it redirects to is there a second time, after a ">"."""
    written = (f">{path.rpartition('/')[2]}" for path in _REDIRECTED.findall(command))
    return frozenset((*_WORD.findall(command), *written))


def is_bytecode(path: str) -> bool:
    """Python writes these whenever it runs, and no person does."""
    return "/__pycache__/" in f"/{path}/"


def owners(
    watches: Sequence[Watch], ending: Watch | None, name: str, came_or_went: Sequence[str]
) -> Iterator[tuple[Watch, bool]]:
    """The steps to put a file's change down to, one for each session, and whether the person may have made it instead.

    The system does not say who wrote a file. Of several steps, a command comes before a started process, then one that
    names the file, then the one that has just ended. `came_or_went` has the names of the file and of its folders, as
    far as they were made or removed.
    """
    likely = [watch for watch in watches if watch.cause.source != "process"] or watches
    likely = [watch for watch in likely if not watch.words.isdisjoint((name, *came_or_went))] or likely
    sessions = {watch.session: watch for watch in sorted(likely, key=lambda watch: watch is ending)}
    is_shared = len({(watch.session, watch.cause.task) for watch in likely}) > 1
    for session, watch in sessions.items():
        lasted = watch.cause.source == "process" or time.time_ns() - watch.cause.began > SURE_SECONDS * 1e9
        meant = watch.cause.source == "edit" or not watch.words.isdisjoint((f">{name}", *came_or_went))
        if session:
            yield watch, watch.cut_short or is_shared or (lasted and not meant)


def with_whole_moves(changes: Sequence[Change]) -> list[Change]:
    """If one end of a move may be the person's, so may the other. Undoing only one would lose or double the file."""

    def moved(change: Change) -> set[object]:
        return {(change.cause.call, one.identity) for one in (change.before, change.after) if one}

    doubted = {end for change in changes if change.unsure for end in moved(change)}
    return [change._replace(unsure=True) if doubted and doubted & moved(change) else change for change in changes]
