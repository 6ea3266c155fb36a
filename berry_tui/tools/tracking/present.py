"""What is on the disk now at the paths that a session has changed, and the content of any version of them."""
# ruff: noqa: PTH120, PTH208

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial

from msgspec.structs import replace

from berry_tui.tools.tracking.landmarks import IsSecret, sample_rebuilt, sample_repository
from berry_tui.tools.tracking.locked import beside
from berry_tui.tools.tracking.records import Change, whole_path
from berry_tui.tools.tracking.store import Store
from berry_tui.tools.tracking.versions import Unkept, Version, digest_of, read, version_of


class Present:
    """It looks at each path once, so it must not be kept for longer than one review or undo."""

    def __init__(self, store: Store, folder: str, is_secret: IsSecret) -> None:
        self.store = store
        self.folder = folder
        self.extra: dict[str, bytes] = {}
        """By digest, the contents that the store may lack."""
        self._is_secret = is_secret
        self._versions: dict[str, Version | None] = {}
        self._twins: set[str] = set()
        self._is_real: dict[str, bool] = {}

    def tell_apart(self, paths: Iterable[str]) -> None:
        """On macOS, a file that was renamed only in its letter case is still found under its old name."""
        counts = Counter(map(str.casefold, different := set(paths)))
        self._twins |= {path for path in different if counts[path.casefold()] > 1}

    def whole(self, path: str) -> str:
        return whole_path(self.folder, path)

    def at(self, path: str, changes: Sequence[Change] = ()) -> Version | None:
        """`changes` are the path's own, which spare reading a file that is as they left it."""
        if path not in self._versions:
            known = [one for change in reversed(changes) for one in (change.after, change.before) if one]
            is_there = path not in self._twins or _is_spelt_so(self.whole(path))
            self._versions[path] = self._look(self.whole(path), known) if is_there else None
        return self._versions[path]

    def content(self, version: Version | None) -> bytes | None:
        if not (version and version.has_content):
            return None
        found = self.extra.get(version.digest)
        return self.store.content(version.digest) if found is None else found

    def has(self, version: Version) -> bool:
        return self.content(version) is not None

    def holding(self, like: Version, content: bytes) -> Version:
        """A version that differs from `like` in its content."""
        self.extra[digest := digest_of(content)] = content
        return Version(like.kind, like.mode, "", digest, size=len(content))

    def as_unkept(self, path: str, unkept: Unkept) -> Version | None:
        """A folder as it would be recorded if it were of this sort."""
        version = self._look(whole := self.whole(path), ())
        return _sampled(whole, version, unkept) if version and version.kind == "folder" else None

    def _look(self, whole: str, known: Sequence[Version]) -> Version | None:
        # What a link leads to is not at this path.
        if (folder := os.path.dirname(whole)) not in self._is_real:
            self._is_real[folder] = os.path.realpath(folder) == folder
        try:
            version = version_of(beside(whole, os.lstat)) if self._is_real[folder] else None
        except OSError:
            return None
        if not version:
            return None
        earlier = next((one for one in known if one.identity == version.identity), None)
        if version.kind == "folder":
            earlier = earlier or next((one for one in known if one.unkept == "repository"), None)
            return _sampled(whole, version, earlier.unkept) if earlier else version
        if earlier and (earlier.unkept or 0 != earlier.touched == version.touched):
            return replace(version, unkept=earlier.unkept, digest=earlier.digest)
        if version.unkept or self._is_secret(whole):
            return replace(version, unkept=version.unkept or "secret")
        try:
            content = beside(whole, partial(read, kind=version.kind))
        except OSError:
            return replace(version, unkept="unreadable")
        if (digest := digest_of(content)) not in (one.digest for one in known):
            self.extra[digest] = content
        return replace(version, digest=digest)


def _is_spelt_so(whole: str) -> bool:
    while whole != "/":
        whole, name = os.path.split(whole)
        try:
            if name not in os.listdir(whole):
                return False
        except OSError as error:
            return isinstance(error, PermissionError)
    return True


def _sampled(whole: str, folder: Version, unkept: Unkept) -> Version:
    sample = {"rebuilt": sample_rebuilt, "repository": sample_repository}.get(unkept)
    return replace(folder, unkept=unkept, digest=sample(whole, lambda folder: None).digest if sample else "")
