"""Making all the changes of a merge, or none.

What they replace is on the disk before the first is made. If one fails, or Berry is killed, all are taken back.
"""

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from berry_tui.base.files import remove_folder, replace_file, rewrite_file
from berry_tui.tools import disk
from berry_tui.tools.copies.base import Content, content_at
from berry_tui.tools.copies.places import Copy
from berry_tui.tools.copies.planning import Change

_Record = tuple[bytes, list[tuple[bytes, Content | None, str]]]
"""The folder and, for each change, its path, what was there and the `_mark` of what comes."""


def apply(copy: Copy, folder: Path, changes: Sequence[Change], built: Collection[str], since: float) -> None:
    """The files that were `built` get the time `since`, so that `make` trusts them over no later change of others."""
    for file in (folder / change.path for change in changes if change.before and change.before.kind == "file"):
        try:
            disk.check_writable(file)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(file)) from error
    record: _Record = bytes(folder), [(os.fsencode(path), before, _mark(after)) for path, before, after in changes]
    replace_file(_record_of(copy), msgspec.msgpack.encode(record))
    try:
        for path, _, after in changes:
            put(folder / path, after)
            if path in built and after and after.kind == "file":
                os.utime(folder / path, (since, since))
    except OSError:
        roll_back(copy)
        raise


def roll_back(copy: Copy) -> None:
    """Take back the copy's last merge, as far as it got. What has been changed again since is left alone."""
    if not (file := _record_of(copy)).exists():
        return
    folder, changes = msgspec.msgpack.decode(file.read_bytes(), type=_Record)
    paths = [Path(os.fsdecode(folder + b"/" + name)) for name, _, _ in changes]
    for draft in (draft for parent in {path.parent for path in paths} for draft in parent.glob(".berry-*.tmp")):
        if draft.lstat().st_mtime >= file.stat().st_mtime:
            draft.unlink()
    for path, (_, before, mark) in reversed(list(zip(paths, changes, strict=True))):
        with suppress(OSError):  # Such as a new folder into which somebody has put a file.
            present = content_at(path)
            # Where one kind of thing takes the place of another, there is nothing for a moment.
            in_place = before is not None and before.kind == "file" and mark.startswith("file ")
            cut_short = present is None and not in_place
            if os.path.realpath(path.parent) == str(path.parent) and (_mark(present) == mark or cut_short):
                put(path, before)
    file.unlink()


def put(path: Path, content: Content | None) -> None:
    is_folder = path.is_dir() and not path.is_symlink()
    if is_folder and not (content and content.kind == "folder"):
        remove_folder(path / "__pycache__")
        path.rmdir()
    elif not is_folder and (path.is_symlink() or not (content and content.kind == "file")):
        path.unlink(missing_ok=True)
    if not content:
        return
    if content.kind == "folder":
        path.mkdir(exist_ok=True)
    elif content.kind == "link":
        path.symlink_to(os.fsdecode(content.data))
    else:
        rewrite_file(path, content.data)
        if path.stat().st_mode & 0o7777 != content.mode:
            path.chmod(content.mode)


def set_aside(copy: Copy, files: Mapping[str, Content | None]) -> None:
    """Keep those of a copy's files that had to give way to the folder's."""
    for path, content in files.items():
        if content and content.kind == "file":
            replace_file(copy.beside("unmerged").folder / path, content.data)


def _record_of(copy: Copy) -> Path:
    return copy.records / "merging"


def _mark(content: Content | None) -> str:
    """It leaves out the mode, which is set after the content."""
    return f"{content.kind} {content.digest}" if content else ""
