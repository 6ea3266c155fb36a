"""What one path would hold if some of its changes were taken back, and all else that has happened to it stayed."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from berry_tui.tools.tracking.merging import merge
from berry_tui.tools.tracking.present import Present
from berry_tui.tools.tracking.records import Change
from berry_tui.tools.tracking.versions import Unkept, Version, holds_same, same

WHY_UNKEPT: dict[Unkept, str] = {
    "secret": "may hold secrets",
    "large": "is too large to keep",
    "rebuilt": "can be built again",
    "repository": "is a Git repository",
    "unreadable": "cannot be read",
    "special": "is a socket, pipe or device",
}


class Reverted(NamedTuple):
    path: str
    changes: Sequence[Change]
    """Oldest first."""
    now: Version | None
    target: Version | None
    stuck: int = 0
    """How many of the oldest changes cannot be taken back, since later edits overlap them."""
    merged: bool = False

    @property
    def unsure(self) -> bool:
        return any(change.unsure for change in self.changes)

    @property
    def is_void(self) -> bool:
        """Nothing is left of the changes."""
        return not self.stuck and same(self.now, self.target)


def by_path(changes: Iterable[Change]) -> dict[str, list[Change]]:
    """Each folder comes before what it holds."""
    paths: dict[str, list[Change]] = {}
    for change in changes:
        paths.setdefault(change.path, []).append(change)
    return dict(sorted(paths.items(), key=lambda item: (item[0] != ".", item[0].split("/"))))


def revert_all(present: Present, changes: Iterable[Change]) -> list[Reverted]:
    return [revert(present, path, own) for path, own in by_path(changes).items()]


def revert(present: Present, path: str, changes: Sequence[Change]) -> Reverted:
    now = target = present.at(path, changes)
    merged = False
    for count, before, after in _stretches(changes):
        if same(before, after):
            continue
        if holds_same(target, before):
            content = target
        elif holds_same(target, after) or _is_half_undone(target, before, after):
            content = before
        elif not (content := _merged(present, target, before, after)) and not holds_same(before, after):
            return Reverted(path, changes, now, target, count, merged)
        elif content:
            merged = True
        else:
            content = target
        if content and target and before and target.kind == content.kind == before.kind:
            # A mode that was changed later stays.
            is_later = after and after.kind == target.kind and after.mode != target.mode
            content = replace(content, mode=target.mode if is_later else before.mode)
        target = content
    return Reverted(path, changes, now, target, 0, merged)


def _stretches(changes: Sequence[Change]) -> Iterator[tuple[int, Version | None, Version | None]]:
    """Newest first, each series of changes with nothing else between: where it ends, and its first and last version."""
    end = len(changes)
    for index in reversed(range(end)):
        if not index or not same(changes[index - 1].after, changes[index].before):
            yield end, changes[index].before, changes[end - 1].after
            end = index


def _is_half_undone(now: Version | None, before: Version | None, after: Version | None) -> bool:
    """An undo must clear a path before it can put a thing of another kind there, and may have been cut short."""
    return bool(not now and before and after and (before.kind != after.kind or after.unkept))


def _merged(present: Present, now: Version | None, before: Version | None, after: Version | None) -> Version | None:
    if not (now and before and after and now.kind == before.kind == after.kind == "file"):
        return None
    base, ours, theirs = map(present.content, (after, now, before))
    if base is None or ours is None or theirs is None or (content := merge(base, ours, theirs)) is None:
        return None
    return present.holding(now, content)
