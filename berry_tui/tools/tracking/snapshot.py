"""A stored copy of a folder, brought up to date before and after each step. The differences are the step's changes.

The copy and the changes are written in one transaction. So whenever Berry stops, the copy is what the folder held
before all that is not on record yet, and whoever next takes it finds the rest.
"""

import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from berry_tui.base.locks import FileLock
from berry_tui.tools.tracking.index import Index, joined, parent
from berry_tui.tools.tracking.locked import beside
from berry_tui.tools.tracking.records import Change, Watch, is_bytecode, owners
from berry_tui.tools.tracking.store import Store
from berry_tui.tools.tracking.versions import Version, digest_of, read, same

_BATCH_BYTES = 8 << 20
_BATCH_FILES = 2000
_SECRET_SIZES = range(12, 1 << 20)
_DRAFT = re.compile(r"(^|/)\.berry-\w+\.tmp$")
_EXAMPLE = re.compile(r"example|sample|template|dist|default", re.IGNORECASE)

_Found = tuple[str, Version | None, Version | None]


class Snapshot:
    """Every method blocks, and is called with `turn` held."""

    def __init__(self, store: Store, index: Index, is_claimed: Callable[[str], bool] = lambda path: False) -> None:
        """A change to an absolute path that `is_claimed` is known to be another step's, or an undo's."""
        self.index = index
        self.turn = threading.Lock()
        self.id = 0
        self.watches: list[Watch] = []
        self._store = store
        self._is_claimed = is_claimed
        self._lock: FileLock | None = None
        self._versions: dict[str, Version] = {}
        self._pending: dict[str, bool] = {}
        self._users: set[str] = set()
        self._secrets: set[str] = set()
        """Digests of secret files, by which a copy under another name is known."""

    def take(self, number: int) -> bool:
        """Go on from a stored snapshot, unless another has it."""
        if not (lock := self._store.lock(number)).acquire():
            return False
        try:
            self._versions, self.index.made = self._store.files(number)
            self.watches = self._store.watches(number)
        except BaseException:
            lock.release()
            raise
        self.id, self._lock, self._users = number, lock, set()
        self._pending = dict.fromkeys((*self._versions, *self.index.entries), False)
        return True

    def release(self) -> None:
        if self._lock:
            self._lock.release()
        self.id, self._lock, self._versions, self.watches = 0, None, {}, []

    def begin(self, watch: Watch) -> None:
        if watch.session not in self._users:
            with self._store.transaction(self.id):
                self._store.use(self.id, watch.session)
            self._users.add(watch.session)
        # What the person has written since the last step has no other copy.
        synced = self.collect()
        self.close_cut_short()
        if watch.session:
            with self._store.transaction(self.id, synced=synced):
                self._store.add_watch(self.id, watch)
        self.watches.append(watch)

    def end(self, watch: Watch) -> None:
        try:
            self.collect(watch)
        finally:
            watch.cut_short = True  # If that has failed, the next look makes up for it.
        self.close_cut_short()

    def close_cut_short(self) -> None:
        if ended := [watch for watch in self.watches if watch.cut_short]:
            with self._store.transaction():
                for watch in ended:
                    self._store.drop_watch(self.id, watch)
            self.watches = [watch for watch in self.watches if not watch.cut_short]

    def collect(self, ending: Watch | None = None) -> bool:
        """Bring the copy up to date, and put what has changed down to the open steps. Says whether anything had."""
        self.index.refresh()
        for path, written in self.index.take_changed().items():
            self._pending[path] = written or self._pending.get(path, False)
        self._learn_secrets()
        # What comes into view as a folder stops being too large or rebuilt is not new.
        opened = {path for path in self._pending if (old := self._versions.get(path)) and old.unkept}
        opened = {path for path in opened if self._versions[path].kind == "folder"}
        came_or_went = {path for path in self._pending if (path in self._versions) != (path in self.index.entries)}
        any_found = False
        for found, contents in self._batches():
            changes = list(self._changes(found, ending, opened, came_or_went)) if self.watches else []
            made = {path for path, old, new in found if self._is_made(path, old, new)}
            with self._store.transaction(self.id):
                self._store.put_contents(contents)
                self._store.add_changes(changes)
                self._store.put_files(self.id, [(path, old, new, path in made) for path, old, new in found])
            for path, old, new in found:
                any_found = any_found or not same(old, new)
                (self.index.made.add if path in made else self.index.made.discard)(path)
                if new:
                    self._versions[path] = new
                else:
                    del self._versions[path]
        self._pending = {}
        return any_found

    def _is_made(self, path: str, old: Version | None, new: Version | None) -> bool:
        if not (new and new.unkept == "large" and new.kind == "file"):
            return False
        if old and old.unkept:
            return path in self.index.made and (bool(self.watches) or same(old, new))
        return any(new.modified >= watch.cause.began for watch in self.watches)

    def _learn_secrets(self) -> None:
        for path in self._pending:
            seen = self.index.entries.get(path)
            if seen and seen.unkept == "secret" and seen.size in _SECRET_SIZES and not _DRAFT.search(path):
                with suppress(OSError):
                    self._secrets.add(digest_of(read(joined(self.index.root, path), "file")))

    def _batches(self) -> Iterator[tuple[list[_Found], dict[str, bytes]]]:
        found: list[_Found] = []
        contents: dict[str, bytes] = {}
        size = 0
        for path in sorted(self._pending):
            old, new = self._versions.get(path), self.index.entries.get(path)
            if new and new.has_content:
                if old and old.touched and not self._pending[path] and _is_unmoved(old, new):
                    continue
                new = self._read(path, old, new, contents)
                size += new.size if new else 0
            if new != old:
                found.append((path, old, new))
            if found and (size > _BATCH_BYTES or len(found) >= _BATCH_FILES):
                yield found, contents
                found, contents, size = [], {}, 0
        if found:
            yield found, contents

    def _read(self, path: str, old: Version | None, seen: Version, contents: dict[str, bytes]) -> Version | None:
        if old and old.unkept == "secret" and old.identity == seen.identity:
            return replace(seen, unkept="secret")
        try:
            content = beside(joined(self.index.root, path), lambda whole: read(whole, seen.kind))
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError:
            return replace(seen, unkept="unreadable")
        digest = digest_of(content)
        if not (old and old.digest == digest):
            if digest in self._secrets and not _EXAMPLE.search(path.rpartition("/")[2]):
                return replace(seen, unkept="secret")
            contents[digest] = content
        return replace(seen, digest=digest)

    def _changes(
        self, found: Sequence[_Found], ending: Watch | None, opened: set[str], came_or_went: set[str]
    ) -> Iterator[tuple[str, Change]]:
        for path, old, new in found:
            whole = joined(self.index.root, path)
            if same(old, new) or _DRAFT.search(path) or self._is_claimed(whole):
                continue
            if opened and any(folder in opened for folder in _parents(path)):
                continue
            names = [one.rpartition("/")[2] for one in (path, *_parents(path)) if one in came_or_went]
            for watch, unsure in owners(self.watches, ending, path.rpartition("/")[2], names):
                yield watch.session, Change(watch.named(whole), old, new, watch.cause, unsure and not is_bytecode(path))


def _is_unmoved(old: Version, new: Version) -> bool:
    return (old.identity, old.touched, old.mode) == (new.identity, new.touched, new.mode) and old.unkept != "large"


def _parents(path: str) -> Iterator[str]:
    while path:
        yield (path := parent(path))
