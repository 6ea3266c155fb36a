"""Deciding what an undo does at each path. It looks at the disk, and changes nothing.

An undo keeps a copy of all that it replaces. The one exception is what Berry cannot keep and a step itself has made.
"""
# ruff: noqa: PTH120, PTH208

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from berry_tui.base.paths import lies_in
from berry_tui.base.text import well_formed
from berry_tui.protocol.review import UndoAction, UndoPlan, shown_path
from berry_tui.tools.tracking.present import Present
from berry_tui.tools.tracking.records import Change, is_bytecode
from berry_tui.tools.tracking.reverting import WHY_UNKEPT, Reverted, by_path
from berry_tui.tools.tracking.versions import MOST_FILE_BYTES, Version, digest_of, holds_same, same

DRAFT = ".berry-undo.tmp"
_MAY_BE_THEIRS = "a change to it may be your own"
_BLOCK_BYTES = 4096
_CLOCK_SLACK_NANOSECONDS = 20_000_000
"""Files are stamped by a clock that lags."""


@dataclass(slots=True)
class Task:
    """What is done at one path."""

    reverted: Reverted
    whole: str
    now: Version | None
    target: Version | None
    source: "Task | None" = None
    """Where the target is now. Berry has no copy of it, and moves it back."""
    moved: bool = False
    """What is here now is another task's source."""
    refusal: str = ""
    """Why it is left alone."""

    @property
    def acts(self) -> bool:
        return not (self.refusal or same(self.now, self.target))

    @property
    def result(self) -> Version | None:
        return self.now if self.refusal else self.target


def plan(present: Present, found: Sequence[Reverted], standing: Sequence[Change]) -> list[Task]:
    """Folders come before what they hold. `standing` is all that the session has changed, selected or not."""
    tasks = [Task(one, present.whole(one.path), one.now, one.target) for one in found]
    tasks = [inner for task in _with_moves(present, tasks) for inner in _opened(present, task)]
    returning = {task.reverted.path for task in tasks if task.source}
    lost = any(_loses(present, path, own) for path, own in by_path(standing).items() if path not in returning)
    known = {identity for change in standing for identity in _accounted_for(change)}
    for task in tasks:
        task.refusal = _refusal(present, task, not lost and _is_expendable(task, known))
    _check_folders(present, tasks)
    return tasks


def _with_moves(present: Present, tasks: list[Task]) -> list[Task]:
    leaving = {task.now.identity: task for task in tasks if task.now and not holds_same(task.now, task.target)}
    for task in tasks:
        if not (task.target and task.target.unkept and not task.now) or not (
            source := leaving.get(task.target.identity)
        ):
            continue
        is_folder = task.target.kind == "folder"
        there = present.as_unkept(source.reverted.path, task.target.unkept) if is_folder else source.now
        if holds_same(there, task.target) and not (source.moved or (source.target and source.target.kind == "folder")):
            task.source, source.moved, source.now = source, True, there
    folders = [task.whole for task in tasks if task.moved and task.now and task.now.kind == "folder"]
    return [task for task in tasks if task.moved or not lies_in(task.whole, *folders)]


def _opened(present: Present, task: Task) -> list[Task]:
    """A small repository that a step has made, and nobody has worked in since, is removed file by file, with a copy."""
    if not (task.now and task.now.unkept == "repository" and not task.target and not task.moved):
        return [task]
    inside, size = [], 0
    for folder, folders, files in os.walk(task.whole):
        for name in (*folders, *files):
            path = task.reverted.path + (whole := f"{folder}/{name}").removeprefix(task.whole)
            now = present.at(path)
            if not now or now.unkept or (size := size + max(now.size, _BLOCK_BYTES)) > MOST_FILE_BYTES:
                return [task]
            inside.append(Task(Reverted(path, (), now, None), whole, now, None))
    return [Task(task.reverted, task.whole, replace(task.now, unkept="", digest=""), None), *inside]


def _loses(present: Present, path: str, changes: Sequence[Change]) -> bool:
    """Whether something that Berry has no copy of has gone from here. It may live on in a file that a step made."""
    first = changes[0].before
    if not (first and first.unkept in ("secret", "large", "unreadable", "repository")):
        return False
    now = present.at(path, changes)
    return not (now and now.identity == first.identity)


def _accounted_for(change: Change) -> Iterator[object]:
    """The identities of the files that Berry has a copy of from before this change, or that it has surely written."""
    before, after = change.before, change.after
    if before and before.has_content:
        yield before.identity
    if after and not change.unsure and after.modified >= change.cause.began - _CLOCK_SLACK_NANOSECONDS:
        yield after.identity


def _is_expendable(task: Task, known: set[object]) -> bool:
    """Whether what is here can go without a copy, since it holds nothing of the person's that would be lost."""
    if not (now := task.now) or now.unkept in ("", "rebuilt", "special") or now.kind == "link":
        return True
    if now.kind == "file":
        return now.identity in known
    try:
        return now.unkept == "secret" and not os.listdir(task.whole)
    except OSError:
        return False


def _refusal(present: Present, task: Task, is_expendable: bool) -> str:
    one, now, target = task.reverted, task.now, task.target
    if same(now, target):
        if not one.stuck:
            return ""
        if not now:
            return "it has been moved or removed since"
        return _no_copy(now) if now.unkept else "it has changed since, and undoing would overwrite that"
    if holds_same(now, target):
        return ""
    if target and target.unkept and not task.source:
        return _no_copy(target)
    if target and target.has_content and not present.has(target):
        return "it held a key, which Berry does not store"
    return _no_copy(now) if now and now.unkept and not (task.moved or is_expendable) else ""


def _no_copy(version: Version) -> str:
    return f"it {WHY_UNKEPT[version.unkept]}, so Berry has no copy of it"


def _check_folders(present: Present, tasks: Sequence[Task]) -> None:
    """Put nothing under what will not be a folder, and remove no folder that will still hold something."""
    at = {task.whole: task for task in tasks}
    can_hold: dict[str, bool] = {"/": True}

    def will_be_folder(path: str) -> bool:
        if path not in can_hold:
            version = at[path].result if path in at else present.at(path)
            is_free = not version or version.kind == "folder"
            can_hold[path] = is_free and will_be_folder(os.path.dirname(path))
        return can_hold[path]

    for task in tasks:
        if task.acts and task.target and not will_be_folder(os.path.dirname(task.whole)):
            task.refusal = "a file or a link has taken the place of its folder"
            if task.source:
                task.source.refusal = "it cannot be moved back"
    for task in reversed(tasks):
        now, target = task.now, task.target
        if task.acts and now and now.kind == "folder" and not now.unkept and not (target and target.kind == "folder"):
            try:
                inside = [f"{task.whole}/{name}" for name in os.listdir(task.whole) if name != DRAFT]
            except OSError as error:
                task.refusal = str(error.strerror).lower()
                continue
            if any(path not in at or at[path].result for path in inside):
                task.refusal = "it holds files that stay"


def described(tasks: Sequence[Task], spared: Sequence[str] = (), notes: Sequence[str] = ()) -> UndoPlan:
    """`spared` are the paths where a change stays since it may be the person's."""
    actions, remarks = [UndoAction(well_formed(path), "leave", _MAY_BE_THEIRS, True) for path in spared], list(notes)
    repositories = tuple(f"{task.whole}/" for task in tasks if task.acts and task.whole.endswith("/.git"))
    steps = [(task.whole, _stamp(task.now), _stamp(task.target)) for task in tasks if task.acts]
    tasks = [task for task in tasks if not task.whole.startswith(repositories)]
    implied = {os.path.dirname(task.whole) for task in tasks if task.acts}
    for task in tasks:
        one, now, target = task.reverted, task.now, task.target
        is_folder = {version.kind for version in (now, target) if version} == {"folder"}
        path = well_formed(one.path) + "/" * is_folder
        if task.refusal and is_folder and now and target and now.unkept == "repository":
            remarks.append(f"Commits, branches and what is staged in {shown_path(path)} stay as they are.")
        elif task.refusal:
            actions.append(UndoAction(path, "leave", task.refusal))
        elif not task.acts or (task.moved and not target) or is_bytecode(one.path):
            continue
        elif task.source:
            actions.append(UndoAction(path, "move", f"from {shown_path(well_formed(task.source.reverted.path))}"))
        elif not (is_folder and not (now and target) and task.whole in implied):
            actions.append(_action(task, path))
    return UndoPlan(digest_of(ascii(steps).encode())[:8], actions, remarks)


def _action(task: Task, path: str) -> UndoAction:
    one, now = task.reverted, task.now
    lost = now.unkept if now and not task.moved and not holds_same(now, task.target) else ""
    reasons = [
        "in part: other edits overlap the rest" * bool(one.stuck),
        "keeping later edits" * (one.merged and not one.stuck),
        "for good" * bool(lost),
    ]
    verb: Literal["remove", "merge", "restore"] = "remove" if not task.target else "merge" if one.merged else "restore"
    return UndoAction(path, verb, ", ".join(filter(None, reasons)), one.unsure, lost not in ("", "rebuilt", "special"))


def _stamp(version: Version | None) -> object:
    return version and (version.kind, version.mode, version.digest or version.identity)
