"""Making a copy of a folder as it is now, or bringing one up to date that was kept."""

import os
import stat
import threading
import time
from pathlib import Path
from typing import BinaryIO, NamedTuple

from berry_tui.base.failure import Failure
from berry_tui.base.files import remove_folder
from berry_tui.tools import disk
from berry_tui.tools.copies import applying
from berry_tui.tools.copies.base import Base, Content, Entry, stamp_of
from berry_tui.tools.copies.dependencies import borrow, is_rebuilt, redirecting
from berry_tui.tools.copies.places import Copy
from berry_tui.tools.copies.planning import Plan, plan_merge
from berry_tui.tools.copies.repositories import borrow_repository
from berry_tui.tools.rules import withheld
from berry_tui.tools.tracking.merging import is_binary
from berry_tui.tools.workspace import Guard

MOST_ENTRIES = 200_000
MOST_BYTES = 2 << 30
MOST_FILE_BYTES = 64 << 20
"""A larger file is borrowed through a link."""

_INSTEAD = "Start the task without a copy."


class Made(NamedTuple):
    files: int
    links: set[str]
    """The paths that were linked to the original instead of copied, from the repository's root."""
    carried: Plan | None
    """How the changes in a kept copy were carried over."""


def make(guard: Guard, copy: Copy, stopped: threading.Event) -> Made:
    """Copy the guard's workspace. The copy appears whole or not at all, so this can be done again after a crash."""
    source, new, old = guard.workspace, copy.beside("new"), copy.beside("old")
    if Path(os.path.realpath(guard.user_folder)).is_relative_to(source):
        raise Failure("too_large", f"A home folder is not copied, and {source} is or holds one. {_INSTEAD}")
    try:
        if old.root.exists() and not copy.root.exists():
            old.root.rename(copy.root)
        old.discard()
        new.discard()
        applying.roll_back(copy)
        new.records.mkdir(parents=True)
        new.folder.mkdir(parents=True)
        base = Base(new, time.time())
        with base.texts.open("wb") as texts:
            copier = _Copier(guard, base, copy.folder, texts, stopped)
            copier.surround()
            copier.copy("")
        carried = _carry_over(Base.load(copy), base, source) if copy.folder.is_dir() else None
        base.save()
        if copy.root.exists():
            copy.root.rename(old.root)
        new.root.rename(copy.root)
        old.discard()
    except OSError as error:
        raise Failure("file_error", f"Cannot copy {error.filename or source}: {error.strerror}. {_INSTEAD}") from error
    finally:
        remove_folder(new.root)
    return Made(sum(entry.kind == "file" for entry in base.entries.values()), copier.links, carried)


def _carry_over(kept: Base, fresh: Base, source: Path) -> Plan:
    """Make the changes of a kept copy in a fresh one, with markers where they conflict."""
    plan = plan_merge(kept, kept.changes(source), source, target=fresh.copy.folder)
    applying.set_aside(kept.copy, plan.left_out)
    for change in plan.changes:
        after = change.after
        if after and after.kind == "link":
            after = Content("link", os.fsencode(redirecting(source, kept.copy.folder)(os.fsdecode(after.data))))
        applying.put(fresh.copy.folder / change.path, after)
    fresh.marked = list(plan.conflicts)
    return plan


class _Copier:
    def __init__(self, guard: Guard, base: Base, final: Path, texts: BinaryIO, stopped: threading.Event) -> None:
        self.links: set[str] = set()
        self._guard = guard
        self._top = guard.locate(".")
        self._source = guard.workspace
        self._base = base
        self._folder = base.copy.folder
        self._final = final
        """The path that the copy will have."""
        self._redirect = redirecting(guard.scope.folder, final)
        self._within = "".join(f"{name}/" for name in base.copy.tail.parts[1:])
        self._texts = texts
        self._stopped = stopped
        self._bytes = 0

    def surround(self) -> None:
        """For a folder inside a repository, put links to the rest of the repository around its copy."""
        above = zip(self._source.parents, self._folder.parents, self._final.parents, strict=False)
        top = self._base.copy.top
        for source, target, final in list(above)[: self._within.count("/")]:
            redirect = redirecting(source, final)
            for entry in _listed(source):
                path = target / entry.name
                if entry.name == ".git":
                    borrow_repository(Path(entry), path, final)
                elif not os.path.lexists(path):
                    self.links.add(str(path.relative_to(top)))
                    if is_rebuilt(entry):
                        borrow(Path(entry), path, redirect)
                    elif entry.name in (".gitignore", ".gitattributes") and entry.is_file(follow_symlinks=False):
                        path.write_bytes(Path(entry).read_bytes())  # Git follows no link to these.
                    else:
                        path.symlink_to(entry)

    def copy(self, inner: str) -> None:
        for found in _listed(self._source / inner):
            if self._stopped.is_set():
                raise Failure("cancelled", "Cancelled.")
            path = inner + found.name
            try:
                entry = self._copy_one(found, path)
            except FileNotFoundError:
                continue  # It has been removed meanwhile.
            self._base.entries[path] = entry
            if len(self._base.entries) > MOST_ENTRIES or self._bytes > MOST_BYTES:
                size = f"{MOST_ENTRIES:,} files or {MOST_BYTES >> 30} GiB"
                raise Failure("too_large", f"{self._source} is too large to copy: it has over {size}. {_INSTEAD}")
            if entry.kind == "folder":
                self.copy(f"{path}/")

    def _copy_one(self, found: os.DirEntry[str], path: str) -> Entry:
        target, status = self._folder / path, found.stat(follow_symlinks=False)
        if found.name == ".git":
            borrow_repository(Path(found), target, (self._final / path).parent)
            return Entry("apart")
        if not os.access(found, os.R_OK, follow_symlinks=False) or self._is_withheld(path):
            return self._link(path, "borrowed", found.path, found.path)
        if is_rebuilt(found):
            borrow(Path(found), target, self._redirect)
            return Entry("apart")
        if found.is_symlink():
            written = os.readlink(found)  # noqa: PTH115 - A path would lose a last slash.
            reached = os.path.normpath(os.path.join(os.path.dirname(found), written))  # noqa: PTH118, PTH120
            stays = not written.startswith("/") and Path(reached).is_relative_to(self._source)
            return self._link(path, "link", written, written if stays else self._redirect(reached))
        if stat.S_ISDIR(status.st_mode):
            target.mkdir()
            return Entry("folder")
        if not stat.S_ISREG(status.st_mode):
            return Entry("apart")
        if status.st_size > MOST_FILE_BYTES:
            return self._link(path, "borrowed", found.path, found.path)
        return self._copy_file(found, target, status)

    def _is_withheld(self, path: str) -> bool:
        """A secret is never copied. Through a link, only those can read it who can read the original."""
        whole = f"{self._source}/{path}"
        is_berrys = any(whole == os.path.realpath(folder) for folder in self._guard.home if whole.endswith(folder.name))
        return is_berrys or withheld(self._guard, self._guard.under(self._top, path))

    def _link(self, path: str, kind: str, original: str, target: str) -> Entry:
        (link := self._folder / path).symlink_to(target)
        if kind == "borrowed" or target != original:
            self.links.add(self._within + path)
        digest = Content("link", os.fsencode(original)).digest
        return Entry("borrowed" if kind == "borrowed" else "link", digest, 0, stamp_of(link.lstat()))

    def _copy_file(self, found: os.DirEntry[str], target: Path, status: os.stat_result) -> Entry:
        with open(found, "rb", buffering=0, opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW)) as file:
            content = Content("file", file.read(), stat.S_IMODE(status.st_mode))
        with target.open("xb") as copied:
            copied.write(content.data)
            copied.flush()
            os.fchmod(copied.fileno(), content.mode)
            os.utime(copied.fileno(), ns=(status.st_atime_ns, status.st_mtime_ns))
            entry = Entry("file", content.digest, content.mode, stamp_of(os.fstat(copied.fileno())))
        self._bytes += len(content.data)
        if is_binary(content.data) or len(content.data) > disk.MOST_FILE_BYTES:
            return entry
        return entry._replace(start=self._texts.tell(), size=self._texts.write(content.data))


def _listed(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as listing:
            return list(listing)
    except FileNotFoundError:
        return []
