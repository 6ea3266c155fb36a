"""Carrying out an undo.

What it will replace is on the disk before it begins, and each file changes in one step. So an undo that is cut short
loses nothing, and asking for it again does the rest.
"""
# ruff: noqa: PTH101, PTH103, PTH104, PTH105, PTH106, PTH108, PTH120, PTH123, PTH211

import os
import secrets
import shutil
import stat
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from berry_tui.base.files import rewrite_file
from berry_tui.tools import disk
from berry_tui.tools.tracking.locked import beside
from berry_tui.tools.tracking.planning import DRAFT, Task
from berry_tui.tools.tracking.present import Present
from berry_tui.tools.tracking.records import Cause, Change
from berry_tui.tools.tracking.service import Tracking
from berry_tui.tools.tracking.versions import Version, holds_same, version_of


def undo(tracking: Tracking, session: str, seq: int, present: Present, tasks: Sequence[Task], redoing: int = 0) -> None:
    """A task that fails gets a `refusal`. `redoing` is the undo that this one takes back, if any."""
    store, acting, number = tracking.store, [task for task in tasks if task.acts], 0
    if acting and not redoing:  # A redo needs no record: the undo's has both sides, and later edits are merged.
        with store.transaction(synced=True):
            number = store.unfinished_undo(session) or secrets.randbits(62) + 1
            digests = {one.digest for task in acting for one in (task.now, task.target) if one}
            store.put_contents({digest: present.extra[digest] for digest in digests & present.extra.keys()})
            cause = Cause("undo", seq=seq, began=time.time_ns())
            made = [(session, Change(task.reverted.path, task.now, task.target, cause)) for task in acting]
            store.add_changes(made, number)
    if acting:
        unkept = [task for task in acting for one in (task.now, task.target) if one and one.unkept]
        trees = [task.whole for task in unkept if _is_folder(task.now) or _is_folder(task.target)]
        with tracking.claiming({task.whole for task in acting}, trees), disk.changing:
            _Restorer(present).carry_out(tasks)
    done = [change for task in tasks if not task.refusal for change in task.reverted.changes[task.reverted.stuck :]]
    if redoing:
        with store.transaction(synced=True):
            store.mark_redone(redoing, done)
    elif number := number or (store.unfinished_undo(session) if store.exists else 0):
        with store.transaction(synced=True):
            store.mark_undone(done, number)


def _is_folder(version: Version | None) -> bool:
    return bool(version and version.kind == "folder")


class _Restorer:
    def __init__(self, present: Present) -> None:
        self._present = present

    def carry_out(self, tasks: Sequence[Task]) -> None:
        for folder in {os.path.dirname(task.whole) for task in tasks}:
            with suppress(OSError):
                os.unlink(f"{folder}/{DRAFT}")
        # A folder's old mode may forbid writing in it, and its present one may too.
        stages: tuple[tuple[Callable[[Task], None], Sequence[Task]], ...] = (
            (self._make_folder, [task for task in tasks if _is_folder(task.target) and not task.source]),
            (self._move, [task for task in tasks if task.source]),
            (self._remove, [task for task in reversed(tasks) if _is_in_the_way(task)]),
            (self._write, [task for task in tasks if _is_written(task)]),
            (self._set_mode, [task for task in reversed(tasks) if _needs_mode(task)]),
        )
        for stage, chosen in stages:
            for task in chosen:
                if task.acts:
                    try:
                        _attempt(stage, task)
                    except OSError as error:
                        for one in filter(None, (task, task.source)):
                            one.refusal = str(error.strerror or error).lower()

    def _make_folder(self, task: Task) -> None:
        assert task.target
        if not _is_folder(task.now):
            if task.now:
                _check(task, task.now)
                os.unlink(task.whole)
            _make_way(task)
            os.makedirs(task.whole, task.target.mode | stat.S_IRWXU, exist_ok=True)
        elif not os.access(task.whole, os.R_OK | os.X_OK):
            os.chmod(task.whole, task.target.mode | stat.S_IRWXU)

    def _move(self, task: Task) -> None:
        assert task.source
        _check(task.source, task.source.now)
        _check(task, None)
        _make_way(task)
        os.rename(task.source.whole, task.whole)

    def _remove(self, task: Task) -> None:
        assert task.now
        _check(task, task.now)
        if task.now.kind != "folder":
            os.unlink(task.whole)
        elif task.now.unkept:
            shutil.rmtree(task.whole)
        else:
            os.rmdir(task.whole)

    def _write(self, task: Task) -> None:
        target, draft = task.target, f"{os.path.dirname(task.whole)}/{DRAFT}"
        if not target or (content := self._present.content(target)) is None:
            raise OSError(0, "it held a key, which Berry does not store")
        status = _check(task, None if task.moved or _is_folder(task.now) else task.now)
        if status and target.kind == "file" and _is_more_than_content(task.whole, status):
            rewrite_file(Path(task.whole), content)
            os.chmod(task.whole, target.mode)
            return
        if not status:
            _make_way(task)
        try:
            if target.kind == "link":
                os.symlink(content, os.fsencode(draft))
            else:
                with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                    file.write(content)
                    file.flush()
                    os.fchmod(file.fileno(), target.mode)
            os.replace(draft, task.whole)
        except OSError:
            with suppress(OSError):
                os.unlink(draft)
            raise

    def _set_mode(self, task: Task) -> None:
        assert task.target
        _check_way(task.whole)
        if not stat.S_ISLNK(os.lstat(task.whole).st_mode):
            os.chmod(task.whole, task.target.mode)


def _is_in_the_way(task: Task) -> bool:
    if not task.now or task.moved or _is_folder(task.target):
        return False
    return not task.target or _is_folder(task.now)


def _is_written(task: Task) -> bool:
    return bool(task.target and task.target.has_content and not holds_same(task.now, task.target))


def _needs_mode(task: Task) -> bool:
    return bool(task.target and not _is_written(task))


def _attempt(stage: Callable[[Task], None], task: Task) -> None:
    try:
        stage(task)
    except PermissionError:
        beside(os.path.dirname(task.whole), partial(_attempt_unlocked, stage, task))


def _attempt_unlocked(stage: Callable[[Task], None], task: Task, folder: str) -> None:
    with _writable(folder):
        stage(task)


@contextmanager
def _writable(folder: str) -> Iterator[None]:
    mode = stat.S_IMODE(os.lstat(folder).st_mode)
    os.chmod(folder, mode | stat.S_IRWXU)
    try:
        yield
    finally:
        os.chmod(folder, mode)


def _check(task: Task, expected: Version | None) -> os.stat_result | None:
    """Refuse to go on if the path is no longer as it was planned for."""
    _check_way(task.whole)
    try:
        status = os.lstat(task.whole)
    except (FileNotFoundError, NotADirectoryError):
        status = None
    if (status and version_of(status).identity) != (expected and expected.identity):
        raise OSError(0, "it changed during the undo")
    return status


def _check_way(whole: str) -> None:
    if os.path.realpath(folder := os.path.dirname(whole)) != folder:
        raise OSError(0, "a link has taken the place of its folder")


def _make_way(task: Task) -> None:
    _check_way(task.whole)
    os.makedirs(os.path.dirname(task.whole), exist_ok=True)


def _is_more_than_content(path: str, status: os.stat_result) -> bool:
    """Whether putting a new file in its place would lose its other names, its owner or its attributes."""
    if not stat.S_ISREG(status.st_mode):
        return False
    if status.st_nlink > 1 or (status.st_uid, status.st_gid) != (os.geteuid(), os.getegid()):
        return True
    with suppress(OSError):
        return sys.platform == "linux" and any(name != "security.selinux" for name in os.listxattr(path))
    return False
