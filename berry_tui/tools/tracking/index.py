"""What a folder holds, kept up to date at a cost that follows what has changed. It reads no file's content."""
# ruff: noqa: PTH208

import os
import re
import stat
from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from berry_tui.base.paths import lies_in
from berry_tui.tools.tracking.landmarks import (
    MARKS_OF_REBUILT,
    IsSecret,
    Landmarks,
    is_rebuilt,
    sample_rebuilt,
    sample_repository,
)
from berry_tui.tools.tracking.locked import beside, within
from berry_tui.tools.tracking.versions import Unkept, Version, version_of
from berry_tui.tools.tracking.watcher import Watcher, reports_all_changes
from berry_tui.tools.workspace import PROTECTED

MOST_ENTRIES = 200_000
MOST_BYTES = 1 << 30
MOST_HOME_ENTRIES = 5000
MOST_HOME_BYTES = 64 << 20

_USER = os.getuid()


class Bounds(NamedTuple):
    entries: int
    """Folders that would take the index past this are too large. Those nearest the root come first."""
    size: int
    """If the files that are new at one look hold more bytes than this, the largest of them are too large."""

    @classmethod
    def of(cls, root: str, user_folder: str) -> "Bounds":
        is_home = lies_in(os.path.realpath(user_folder), root)
        return cls(MOST_HOME_ENTRIES, MOST_HOME_BYTES) if is_home else cls(MOST_ENTRIES, MOST_BYTES)


def joined(folder: str, name: str) -> str:
    return f"{folder.rstrip('/')}/{name}" if folder and name else folder or name


def parent(path: str) -> str:
    return path.rpartition("/")[0]


class Index:
    """Paths are relative to `root`, which is itself "". Links are never followed."""

    def __init__(self, root: str, is_secret: IsSecret, bounds: Bounds, only: str | None = None) -> None:
        """With `only`, it is no workspace's: it holds that one file or folder and the way to it, and is not watched."""
        self.root = root
        self.is_secret = is_secret
        self.entries: dict[str, Version] = {}
        self.made: set[str] = set()
        """Large files that a step has made. Nothing of the person's is lost if another replaces them."""
        self._bounds = bounds
        self._only = only
        self._workspace = only is None
        self._watcher = Watcher(listens=only is None and reports_all_changes(root))
        self._names: dict[str, set[str]] = {}
        """What is in each folder that has been entered."""
        self._changed: dict[str, bool] = {}
        self._new_sizes: dict[str, int] = {}
        self._unreachable: set[str] = set()
        self._linked: dict[int, set[str]] = {}
        """By inode, the files that have several names. A write is reported under only one, which may be elsewhere."""
        self._notable: set[str] = set()
        self._inner: dict[str, Landmarks] = {}
        self._landmarks = Landmarks()
        self._like: dict[re.Pattern[str], set[str]] = {}

    def close(self) -> None:
        self._watcher.close()

    def refresh(self) -> None:
        changed, root = self._watcher.changed(), self.entries.get("")
        if changed is None or not root or root.inode != _inode(self.root):
            changed = {"": True}
        for path in [path for path in changed if path.rpartition("/")[2] in MARKS_OF_REBUILT and parent(path)]:
            changed[parent(path)] = True
        again, self._unreachable = dict.fromkeys(self._unreachable, True), set()
        known_links = set(self._linked)
        again |= {path: False for paths in self._linked.values() for path in paths}
        walked: set[str] = set()
        for path, deep in sorted((again | changed).items()):
            if path not in walked and (not path or parent(path) in self._names):
                self._look(path, deep or again.get(path, False), walked)
        if new_links := self._linked.keys() - known_links:
            for path in [path for path, one in self.entries.items() if one.inode in new_links and path not in walked]:
                self._look(path, False, walked)
        # A write through a memory map may move no time stamp, so whatever was reported is read again.
        self._changed.update(dict.fromkeys(changed, True))
        self._leave_out_largest()

    def take_changed(self) -> dict[str, bool]:
        """The paths that may have changed since the last call, each with whether a write to it was reported."""
        changed, self._changed = self._changed, {}
        return changed

    def like(self, pattern: re.Pattern[str]) -> list[str]:
        """The paths that match. Only the first call for a pattern looks at them all."""
        if pattern not in self._like:
            self._like[pattern] = set(filter(pattern.match, self.entries))
        self._like[pattern] = {path for path in self._like[pattern] if path and path in self.entries}
        return list(self._like[pattern])

    def landmarks(self) -> Landmarks:
        """The places that need care. The same object is returned until they change."""

        def unkept(*reasons: Unkept) -> set[str]:
            return {path for path in self._notable if self.entries[path].unkept in reasons}

        guarded = {path for path in self._notable if path.rpartition("/")[2].lower() in PROTECTED}
        kinds = unkept("secret"), guarded, unkept("large", "unreadable") - self.made, unkept("special")
        for folder, inner in self._inner.items():
            for paths, found in zip(kinds, inner, strict=False):
                paths.update(joined(folder, path) for path in found)
        if (landmarks := Landmarks(*map(frozenset, (*kinds, unkept("rebuilt"))))) != self._landmarks:
            self._landmarks = landmarks
        return self._landmarks

    def _look(self, first: str, deep: bool, walked: set[str]) -> None:
        waiting = deque([first])
        while waiting:
            walked.add(path := waiting.popleft())
            whole, old = joined(self.root, path), self.entries.get(path)
            try:
                status = beside(whole, os.lstat)
            except (FileNotFoundError, NotADirectoryError):
                self._drop(path)
                continue
            except OSError:
                self._unreachable.add(path)
                continue
            secret = old.unkept == "secret" if old else bool(path or not self._workspace) and self.is_secret(whole)
            version = version_of(status, "secret" if secret else "")
            if version.kind == "folder" and not secret:
                if deep or path != first or not old or old.inode != version.inode or path not in self._names:
                    version = self._enter(path, version, waiting, len(self.entries) + len(waiting))
            else:
                self._leave(path)
                if old and old.unkept == "large" and old.identity == version.identity:
                    version = replace(version, unkept="large")
                # One that was kept before it lost its permissions can still be put back.
                if version.has_content and (not old or old.unkept) and not _can_read(whole, status):
                    version = replace(version, unkept="unreadable")
                if status.st_nlink > 1 and stat.S_ISREG(status.st_mode):
                    self._linked.setdefault(version.inode, set()).add(path)
            if version != old or (version.has_content and not version.touched):
                self._put(path, version)

    def _enter(self, path: str, version: Version, waiting: deque[str], count: int) -> Version:
        """List a folder and queue what it holds, unless that is not to be kept."""
        whole, judged = joined(self.root, path), bool(path) or not self._workspace
        name, watch_whole = whole.rpartition("/")[2], partial(self._watcher.watch, path=path, whole=True)
        if judged and name.lower() == ".git":
            return replace(version, unkept="repository", digest=sample_repository(whole, watch_whole).digest)
        self._watcher.watch(whole, path)
        try:
            # A folder that was locked before Berry first saw it is the person's own business.
            names = set(within(whole, lambda: os.listdir(whole)) if path in self._names else os.listdir(whole))
        except OSError:
            self._unreachable.add(path)
            return version if path in self._names else replace(version, unkept="unreadable")
        if judged and is_rebuilt(whole, names) and not self._still_has_files(path):
            self._leave(path)
            digest, self._inner[path] = sample_rebuilt(whole, watch_whole)
            return replace(version, unkept="rebuilt", digest=digest)
        self._inner.pop(path, None)
        if self._only and not lies_in(path, self._only):
            names &= {self._only[len(path) :].lstrip("/").partition("/")[0]}
        old = self.entries.get(path)
        if judged and path not in self._names:
            stays_large = old and old.unkept == "large" and old.inode == version.inode
            if stays_large or count + len(names) > self._bounds.entries:
                self._watcher.forget(path)
                return replace(version, unkept="large")
        for gone in self._names.setdefault(path, set()) - names:
            self._drop(joined(path, gone))
        waiting.extend(joined(path, name) for name in sorted(names))
        return version

    def _still_has_files(self, folder: str) -> bool:
        """A folder of the person's work does not become a rebuilt one because a mark is dropped in it."""
        files = (path for path in self._under(folder) if self.entries[path].kind == "file")
        return any(_inode(joined(self.root, path)) == self.entries[path].inode for path in files)

    def _under(self, folder: str) -> Iterator[str]:
        folders = [folder]
        for one in folders:
            for name in self._names.get(one, ()):
                folders.append(path := joined(one, name))
                yield path

    def _put(self, path: str, version: Version) -> None:
        old, self.entries[path] = self.entries.get(path), version
        self._changed.setdefault(path, False)
        for pattern, paths in self._like.items():
            if pattern.match(path):
                paths.add(path)
        folder, _, name = path.rpartition("/")
        if path:
            self._names[folder].add(name)
        if version.unkept or name.lower() in PROTECTED:
            self._notable.add(path)
        if version.has_content and not (old and old.identity == version.identity):
            self._new_sizes[path] = version.size
        if old and old.inode != version.inode:
            self._unlink(path, old)

    def _leave(self, folder: str) -> None:
        """Forget what is in a folder."""
        self._inner.pop(folder, None)
        if folder in self._names:
            for path in reversed(list(self._under(folder))):
                self._drop(path)
            del self._names[folder]
            self._watcher.forget(folder)

    def _drop(self, path: str) -> None:
        self._leave(path)
        if old := self.entries.pop(path, None):
            self._changed[path] = True
            self._notable.discard(path)
            self._new_sizes.pop(path, None)
            self._unlink(path, old)
            if path:
                self._names[parent(path)].discard(path.rpartition("/")[2])

    def _unlink(self, path: str, old: Version) -> None:
        if paths := self._linked.get(old.inode):
            paths.discard(path)
            if not paths:
                del self._linked[old.inode]

    def _leave_out_largest(self) -> None:
        sizes, self._new_sizes = self._new_sizes, {}
        excess = sum(sizes.values()) - self._bounds.size
        for path in sorted(sizes, key=lambda path: (-sizes[path], path)) if excess > 0 else ():
            self._put(path, replace(self.entries[path], unkept="large"))
            if (excess := excess - sizes[path]) <= 0:
                return


def _can_read(path: str, status: os.stat_result) -> bool:
    is_plain = status.st_uid == _USER and status.st_mode & stat.S_IRUSR
    return bool(is_plain) or stat.S_ISLNK(status.st_mode) or os.access(path, os.R_OK)


def _inode(path: str) -> int:
    try:
        return os.lstat(path).st_ino
    except OSError:
        return 0
