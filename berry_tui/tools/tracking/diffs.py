"""Changes as the person reads them: counts, and hunks that can be taken back one by one."""

import stat
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Literal

from berry_tui.base.failure import Failure
from berry_tui.base.masking import masked
from berry_tui.base.text import well_formed
from berry_tui.protocol.review import FileChange, FileDiff, Hunk
from berry_tui.tools.tracking.merging import Edit, applied, edits_between, hunks_between, is_binary, lines_of
from berry_tui.tools.tracking.present import Present
from berry_tui.tools.tracking.records import Change, is_bytecode
from berry_tui.tools.tracking.renames import with_renames
from berry_tui.tools.tracking.reverting import WHY_UNKEPT, Reverted, revert_all
from berry_tui.tools.tracking.versions import Version, digest_of, holds_same

MOST_COMPARED_BYTES = 4 << 20
_REMEMBERED_COUNTS = 50_000
_TYPES = {"file": stat.S_IFREG, "link": stat.S_IFLNK, "folder": stat.S_IFDIR}

_counts: dict[tuple[str, str], tuple[int, int]] = {}
"""The lines added and removed between two digests. The same file is listed for its task, its turn and its session."""


def file_changes(present: Present, changes: Sequence[Change]) -> list[FileChange]:
    found = with_renames(listed(revert_all(present, changes)))
    return [_renamed(former, one) if former else _file_change(present, one) for former, one in found]


def file_diffs(present: Present, changes: Sequence[Change]) -> list[FileDiff]:
    found = with_renames(listed(revert_all(present, changes)))
    return [FileDiff(_renamed(former, one)) if former else _file_diff(present, one) for former, one in found]


def _renamed(former: Reverted, one: Reverted) -> FileChange:
    kind, unsure = one.now.kind if one.now else "file", former.unsure or one.unsure
    return FileChange(well_formed(one.path), "renamed", kind, unsure=unsure, former_path=well_formed(former.path))


def listed(found: Sequence[Reverted]) -> list[Reverted]:
    """Those worth a row: no folder that only came or went with its files, and no work of Git's or a build's."""
    standing = [one for one in found if not (one.is_void or is_bytecode(one.path) or _is_background(*sides(one)))]
    folders = {one.path.rpartition("/")[0] for one in standing}
    folders |= {str(above) for folder in folders for above in PurePosixPath(folder).parents}

    def is_implied(one: Reverted) -> bool:
        versions = [version for version in sides(one) if version]
        return one.path in folders and len(versions) == 1 and versions[0].kind == "folder"

    return [one for one in standing if not is_implied(one)]


def _is_background(old: Version | None, new: Version | None) -> bool:
    return bool(new and (new.unkept == "rebuilt" or (new.unkept == "repository" and old)))


def sides(one: Reverted) -> tuple[Version | None, Version | None]:
    """The two versions to compare. Where later edits overlap, they are those on record."""
    return (one.changes[0].before, one.changes[-1].after) if one.stuck else (one.target, one.now)


def _file_change(present: Present, one: Reverted) -> FileChange:
    old, new = sides(one)
    key = old.digest if old else "", new.digest if new else ""
    counts, notes = _counts.get(key) if all(key) else None, []
    if counts is None and isinstance(texts := _texts(present, old, new), str):
        notes.append(texts)
    elif counts is None:
        assert not isinstance(texts, str)
        edits = edits_between(*texts)
        counts = sum(len(edit.lines) for edit in edits), sum(edit.end - edit.start for edit in edits)
        if len(_counts) > _REMEMBERED_COUNTS:
            _counts.clear()
        _counts[key] = counts
    if old and new and old.kind != new.kind:
        notes.append(f"was a {old.kind}")
    elif old and new and old.mode != new.mode:
        notes.append(f"mode {old.mode:o} → {new.mode:o}")
    note = ", ".join(filter(None, [*notes, "changed since" * bool(one.stuck)]))
    status: Literal["added", "removed", "changed"] = "changed" if old and new else "added" if new else "removed"
    last = new or old
    return FileChange(well_formed(one.path), status, last.kind if last else "file", *counts or (0, 0), note, one.unsure)


def _file_diff(present: Present, one: Reverted) -> FileDiff:
    old, new = sides(one)
    texts = _texts(present, old, new)
    hunks = [] if isinstance(texts, str) else [hunk for hunk, _ in _hunks(*texts)]
    modes = [_TYPES[version.kind] | version.mode if version else 0 for version in (old, new)]
    return FileDiff(_file_change(present, one), hunks, (modes[0], modes[1]))


def change_of_hunk(present: Present, one: Reverted, hunk_id: str) -> Change | None:
    """A change that makes only this hunk, or None if the hunk is all of the file."""
    old, new = sides(one)
    texts = _texts(present, old, new)
    hunks = [] if isinstance(texts, str) else list(_hunks(*texts))
    if all(hunk.id != hunk_id for hunk, _ in hunks):
        raise Failure("conflict", f"{well_formed(one.path)} has changed since that hunk was shown. Look at it again.")
    if not (old and new and old.kind == new.kind) or (len(hunks) == 1 and old.mode == new.mode):
        return None
    assert not isinstance(texts, str)
    others = [edit for hunk, edits in hunks if hunk.id != hunk_id for edit in edits]
    return Change(one.path, present.holding(new, applied(texts[0], others)), new, one.changes[-1].cause, one.unsure)


def _texts(present: Present, old: Version | None, new: Version | None) -> tuple[list[bytes], list[bytes]] | str:
    """The lines of both, or else a note that says why they are not compared."""
    if holds_same(old, new):
        return ""
    texts = []
    for version in (old, new):
        if version and version.unkept:
            return WHY_UNKEPT[version.unkept].removeprefix("is ")
        if version and version.size > MOST_COMPARED_BYTES:
            return "too large to compare"
        if (content := present.content(version) if version and version.has_content else b"") is None:
            return "holds a key"
        if is_binary(content):
            return "binary"
        texts.append(lines_of(content))
    return texts[0], texts[1]


def _hunks(old: list[bytes], new: list[bytes]) -> Iterator[tuple[Hunk, list[Edit]]]:
    for start, new_start, signed, edits in hunks_between(old, new):
        lines = [sign + masked(line.decode(errors="replace")) for sign, line in signed]
        exact = [line[1:].encode() for line in lines] == [line for _, line in signed]
        yield Hunk(digest_of(ascii((start, lines)).encode())[:12], start + 1, new_start + 1, lines, exact), edits
