"""What a copy held when it was made, and what has changed in it since."""

import json
import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Literal, NamedTuple

from berry_tui.base.failure import Failure
from berry_tui.base.files import replace_file
from berry_tui.tools.copies.dependencies import is_rebuilt
from berry_tui.tools.copies.places import Copy

MOST_CHANGED_BYTES = 512 << 20

Kind = Literal["file", "link", "folder", "borrowed", "apart"]
"""`borrowed` is a link to an original that was not copied. What is `apart`, such as `.git`, is never merged."""


class Content(NamedTuple):
    """What is at a path. A link's `data` is its target."""

    kind: Kind
    data: bytes = b""
    mode: int = 0

    @property
    def digest(self) -> str:
        return sha256(self.data).hexdigest()


FOLDER = Content("folder")


def content_at(path: Path) -> Content | None:
    """A pipe, a socket or a device counts as `apart`."""
    try:
        mode = path.lstat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISLNK(mode):
        return Content("link", os.readlink(bytes(path)))  # noqa: PTH115 - A path would lose a last slash.
    if stat.S_ISREG(mode):
        return Content("file", path.read_bytes(), stat.S_IMODE(mode))
    return FOLDER if stat.S_ISDIR(mode) else Content("apart")


def stamp_of(status: os.stat_result) -> str:
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


class Entry(NamedTuple):
    kind: Kind
    digest: str = FOLDER.digest
    mode: int = 0
    stamp: str = ""
    """While the file in the copy has this `stamp_of`, it has not changed."""
    start: int = -1
    size: int = 0
    """Where a text file's content is in the file of texts. Other files are not merged by line, and are not there."""

    def holds(self, content: Content | None) -> bool:
        return content is not None and (content.kind, content.digest, content.mode) == self[:3]


@dataclass
class Base:
    """The common ancestor of a merge."""

    copy: Copy
    made: float
    entries: dict[str, Entry] = field(default_factory=dict)
    marked: list[str] = field(default_factory=list)
    """The files into which Berry has written conflict markers."""

    @property
    def texts(self) -> Path:
        return self.copy.records / "texts"

    @classmethod
    def load(cls, copy: Copy) -> "Base":
        made, entries, marked = json.loads((copy.records / "base.json").read_bytes())
        return cls(copy, made, {path: Entry(*entry) for path, entry in entries.items()}, marked)

    def save(self) -> None:
        replace_file(self.copy.records / "base.json", json.dumps([self.made, self.entries, self.marked]).encode())

    def text_of(self, entry: Entry) -> bytes | None:
        if entry.start < 0:
            return None
        with self.texts.open("rb") as file:
            file.seek(entry.start)
            text = file.read(entry.size)
        return text if sha256(text).hexdigest() == entry.digest else None

    def changes(self, source: Path) -> dict[str, Content | None]:
        """Each path that has changed in the copy, a folder before what it holds, as it would be in `source`."""
        changes: dict[str, Content | None] = {path: None for path, was in self.entries.items() if was.kind != "apart"}
        folder, size = self.copy.folder, 0
        for path, status in self._walk(""):
            was = self.entries.get(path)
            changes.pop(path, None)
            if was and was.stamp == stamp_of(status):
                continue
            if (size := size + status.st_size) > MOST_CHANGED_BYTES:
                raise Failure("too_large", f"Its changes are over {MOST_CHANGED_BYTES >> 20} MiB, counting {path}.")
            content = content_at(folder / path)
            if content and content.kind == "link" and (content.data + b"/").startswith(bytes(folder) + b"/"):
                content = Content("link", bytes(source) + content.data.removeprefix(bytes(folder)))
            if content and content.kind == "link" and was and was.kind == "borrowed":
                was = was._replace(kind="link")
            if not (was.holds(content) if was else content and content.kind == "apart"):
                changes[path] = content
        return dict(sorted(changes.items(), key=lambda change: change[0].split("/")))

    def _walk(self, inner: str) -> Iterator[tuple[str, os.stat_result]]:
        with os.scandir(self.copy.folder / inner) as listing:
            found = list(listing)
        for one in found:
            was = self.entries.get(path := inner + one.name)
            if was.kind == "apart" if was else is_rebuilt(one):
                continue
            yield path, one.stat(follow_symlinks=False)
            if one.is_dir(follow_symlinks=False):
                yield from self._walk(f"{path}/")
