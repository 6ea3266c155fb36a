"""The snapshots that one process keeps, for all its sessions. Every method blocks."""
# ruff: noqa: PTH116, PTH120

import os
import re
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.paths import lies_in, outermost
from berry_tui.tools.tracking.index import Bounds, Index, joined
from berry_tui.tools.tracking.landmarks import Landmarks, secrecy
from berry_tui.tools.tracking.present import Present
from berry_tui.tools.tracking.records import Watch
from berry_tui.tools.tracking.snapshot import Snapshot
from berry_tui.tools.tracking.store import SnapshotGone, Store
from berry_tui.tools.workspace import user_folder

REMEMBERED_FOLDERS = 8
UNUSED_DAYS = 30
"""A snapshot that has not been used for this long is removed. It is made again when it is needed."""

Variables = Mapping[str, str]


class Tracking:
    def __init__(self, home: Home) -> None:
        self.store = Store(home)
        self.tolerated = 0
        """The size up to which the person has let the store pass its bound."""
        self._home = home
        self._lock = threading.Lock()
        self._workspaces: dict[str, Snapshot] = {}
        """By real path, the most recently used last."""
        self._uses: dict[str, int] = {}
        self._claims: list[tuple[set[str], Sequence[str]]] = []

    def close(self) -> None:
        while self._workspaces:
            _close(self._workspaces.popitem()[1])
        self.store.close()

    def landmarks(self, folder: Path, variables: Variables) -> Landmarks:
        with self._workspace(os.path.realpath(folder), variables) as snapshot, snapshot.turn:
            snapshot.index.refresh()
            return snapshot.index.landmarks()

    def paths_like(self, folder: Path, variables: Variables, pattern: re.Pattern[str]) -> list[str]:
        """The paths in a folder that match, relative to it, as of the last look."""
        with self._workspace(os.path.realpath(folder), variables) as snapshot, snapshot.turn:
            return snapshot.index.like(pattern)

    @contextmanager
    def watching(self, watch: Watch, folders: Iterable[Path], variables: Variables) -> Iterator[None]:
        """Record all that changes in these folders during the block."""
        with ExitStack() as stack:
            self._close_crashed(roots := outermost(map(os.path.realpath, folders)), variables)
            for root in roots:
                snapshot = stack.enter_context(self._workspace(root, variables))
                if watch.session or snapshot.watches:  # The person's own command need only be told from others.
                    stack.enter_context(self._watched(snapshot, watch, None))
            yield

    @contextmanager
    def watching_only(self, watch: Watch, paths: Iterable[str], variables: Variables) -> Iterator[None]:
        """Record what changes at these real paths during the block, wherever they are."""
        with ExitStack() as stack:
            roots = {path: _first_missing(path) for path in outermost(paths)}
            ways = {str(one) for path, root in roots.items() for one in Path(path).parents if lies_in(str(one), root)}
            self._close_crashed(list(roots), variables)
            stack.enter_context(self.claiming(ways, list(roots)))
            for path, root in roots.items():
                only = path[len(root) :].lstrip("/")
                snapshot = Snapshot(self.store, self._index(root, only, watch.folder, variables))
                stack.callback(self._finish_with, snapshot)
                stack.enter_context(self._watched(snapshot, watch, only))
            yield

    @contextmanager
    def claiming(self, paths: set[str], trees: Sequence[str] = ()) -> Iterator[None]:
        """What changes at these paths, or in these trees, during the block is put down to no open command."""
        self._collect_open()
        self._claims.append(claim := (paths, trees))
        try:
            yield
        finally:
            try:
                self._collect_open()
            finally:
                self._claims.remove(claim)

    def catch_up(self, session: str, variables: Variables, *, for_good: bool) -> None:
        """Record what a session's open steps have changed so far, and what those did that a crash cut short.

        The latter are closed only `for_good`, since what a dead Berry started may still be running.
        """
        for number, root, only in self._in_use("session = ?", session):
            if (snapshot := self._workspaces.get(root)) and snapshot.id == number:
                _catch_up(snapshot, for_good)
            else:
                self._recover(number, root, only, variables, for_good)

    def _close_crashed(self, paths: Sequence[str], variables: Variables) -> None:
        """Finish the records of steps that a crash cut short here, so that no later change is put down to them."""
        own = {snapshot.id for snapshot in list(self._workspaces.values())}
        for number, root, only in self._in_use("1"):
            if number not in own and any(lies_in(path, root) or lies_in(root, path) for path in paths):
                self._recover(number, root, only, variables, True)

    def _in_use(self, condition: str, *parameters: str) -> list[tuple[int, str, str | None]]:
        query = f"SELECT DISTINCT id, root, only FROM watches JOIN snapshots ON snapshot = id WHERE {condition}"
        rows = self.store.rows(query, *parameters) if self.store.exists else ()
        return [(number, os.fsdecode(root), None if only is None else os.fsdecode(only)) for number, root, only in rows]

    def _recover(self, number: int, root: str, only: str | None, variables: Variables, for_good: bool) -> None:
        if self.store.lock(number).holder():
            return
        folder = root if only is None else next((watch.folder for watch in self.store.watches(number)), root)
        snapshot = Snapshot(self.store, self._index(root, only, folder, variables))
        try:
            if snapshot.take(number):
                _catch_up(snapshot, for_good)
        finally:
            (_close if only is None else self._finish_with)(snapshot)

    def present(self, folder: Path, variables: Variables) -> Present:
        real = os.path.realpath(folder)
        return Present(self.store, real, secrecy(self._home, real, variables))

    def may_be_past(self, bound: int) -> bool:
        """A quick look, which does not block."""
        size = 0
        for path in (self.store.path, f"{self.store.path}-wal"):
            with suppress(OSError):
                size += os.stat(path).st_size
        return size > max(bound, self.tolerated)

    def size_past(self, bound: int) -> int:
        """The store's size if that is too large, even without the snapshots of other folders than ours. Else 0."""
        if self.store.size() > (bound := max(bound, self.tolerated)):
            mine = ", ".join(str(snapshot.id) for snapshot in list(self._workspaces.values()))
            with self.store.transaction():
                self.store.drop_snapshots(f"only IS NULL AND id NOT IN ({mine})")
        return size if (size := self.store.size()) > bound else 0

    def copy(self, origin: str, copy: str, before: int) -> None:
        """Give a fork the changes of the steps before this event."""
        self.catch_up(origin, os.environ, for_good=False)
        if self.store.exists:
            with self.store.transaction(synced=True):
                self.store.copy_changes(origin, copy, "seq < ?", before)

    def copy_undo(self, origin: str, copy: str) -> None:
        """Let a fork take back the last undo of its origin."""
        with self.store.transaction(synced=True):
            self.store.copy_changes(origin, copy, "undo AND undo = ?", self.store.last_undo(origin))

    def _index(self, root: str, only: str | None, folder: str, variables: Variables) -> Index:
        bounds = Bounds.of(joined(root, only or ""), user_folder(variables))
        return Index(root, secrecy(self._home, folder, variables), bounds, only)

    @contextmanager
    def _workspace(self, root: str, variables: Variables) -> Iterator[Snapshot]:
        with self._lock:
            snapshot = self._workspaces.pop(root, None)
            snapshot = snapshot or Snapshot(self.store, self._index(root, None, root, variables), self._is_claimed)
            self._workspaces[root], self._uses[root] = snapshot, self._uses.get(root, 0) + 1
            for unused in [one for one in self._workspaces if not self._uses[one]][:-REMEMBERED_FOLDERS]:
                _close(self._workspaces.pop(unused))
                del self._uses[unused]
        try:
            yield snapshot
        finally:
            with self._lock:
                self._uses[root] -= 1

    @contextmanager
    def _watched(self, snapshot: Snapshot, shared: Watch, only: str | None) -> Iterator[None]:
        watch = replace(shared)
        with snapshot.turn:
            while True:
                try:
                    self._attach(snapshot, only)
                    snapshot.begin(watch)
                    break
                except SnapshotGone:
                    snapshot.release()
                except OSError as error:
                    fix = "Check that the disk has room"
                    raise Failure("undo_storage", f"Cannot keep changes for undo: {error}. {fix}.") from error
        try:
            yield
        finally:
            with snapshot.turn, suppress(SnapshotGone):
                snapshot.end(watch)

    def _attach(self, snapshot: Snapshot, only: str | None) -> None:
        """Give it a stored snapshot that no other process has."""
        if snapshot.id:
            return
        store, root = self.store, snapshot.index.root
        if only is None:
            self._drop_stale()
            query = "SELECT id FROM snapshots WHERE root = ? AND only IS NULL ORDER BY used DESC"
            stored = store.rows(query, os.fsencode(root))
            if any(snapshot.take(number) for (number,) in stored):
                return
        while not snapshot.id:
            with store.transaction():
                number = store.add_snapshot(root, only)
            snapshot.take(number)

    def _drop_stale(self) -> None:
        store, long_ago = self.store, time.time() - UNUSED_DAYS * 86400
        for number, root, used in store.rows("SELECT id, root, used FROM snapshots WHERE only IS NULL"):
            if used < long_ago or not os.path.lexists(root):
                with store.transaction():
                    store.drop_snapshots("id = ?", number)

    def _finish_with(self, snapshot: Snapshot) -> None:
        try:
            if snapshot.id:
                with self.store.transaction():
                    self.store.drop_snapshots("id = ?", snapshot.id)
        finally:
            _close(snapshot)

    def _collect_open(self) -> None:
        for snapshot in list(self._workspaces.values()):
            if snapshot.watches:
                _catch_up(snapshot, False)

    def _is_claimed(self, path: str) -> bool:
        return any(path in paths or lies_in(path, *trees) for paths, trees in self._claims[:])


def _catch_up(snapshot: Snapshot, for_good: bool) -> None:
    with snapshot.turn, suppress(SnapshotGone):
        if snapshot.watches:
            snapshot.collect()
        if for_good:
            snapshot.close_cut_short()


def _close(snapshot: Snapshot) -> None:
    with snapshot.turn:
        snapshot.release()
        snapshot.index.close()


def _first_missing(path: str) -> str:
    """The path or, if its folder does not exist yet, the first of the folders that would be made for it."""
    while not os.path.lexists(folder := os.path.dirname(path)):
        path = folder
    return path
