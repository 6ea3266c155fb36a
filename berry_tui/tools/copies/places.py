"""Where copies are kept, and removing them."""

import os
import re
from contextlib import suppress
from pathlib import Path, PurePath
from typing import NamedTuple

from berry_tui.base.files import remove_folder
from berry_tui.base.home import Home
from berry_tui.base.repository import repository_of

_DISCARDED = ".discarded-"


def copies_of(home: Home, session: str) -> Path:
    return Path(os.path.realpath(home.data), "copies", session)


def tail_of(folder: Path) -> PurePath:
    """A folder's path from its repository's name on. Its copy lies at that path, so that `..` leads somewhere."""
    real = Path(os.path.realpath(folder))
    return real.relative_to((repository_of(real) or real).parent)


def name_copy(task: str, label: str, folder: Path) -> str:
    """The path of a new copy, among those of its session."""
    return f"{re.sub('[^A-Za-z0-9_-]', '', label) or 'task'}-{task}/{tail_of(folder)}"


class Copy(NamedTuple):
    root: Path
    """All that belongs to the copy is in here."""
    tail: PurePath

    @classmethod
    def named(cls, home: Home, session: str, name: str) -> "Copy":
        root, _, tail = name.partition("/")
        return cls(copies_of(home, session) / root, PurePath(tail))

    @property
    def folder(self) -> Path:
        """Where the task works."""
        return self.root / self.tail

    @property
    def top(self) -> Path:
        """The root of its repository, if it has one."""
        return self.root / self.tail.parts[0]

    @property
    def records(self) -> Path:
        """The folder for what Berry keeps about the copy."""
        return self.root / ".berry-copy"

    def beside(self, suffix: str) -> "Copy":
        return Copy(self.root.with_name(f"{self.root.name}.{suffix}"), self.tail)

    def discard(self) -> None:
        """Put the copy out of use at once. `remove_discarded` takes the time to delete it."""
        with suppress(OSError):
            self.root.rename(self.root.with_name(_DISCARDED + os.urandom(6).hex()))


def remove_discarded(copies: Path) -> None:
    for folder in copies.glob(f"{_DISCARDED}*"):
        remove_folder(folder)
