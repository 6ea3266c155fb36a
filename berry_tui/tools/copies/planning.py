"""Working out a three-way merge of a copy's changes with a folder. Nothing here writes."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePath
from typing import NamedTuple

from berry_tui.tools.copies.base import Base, Content, Entry, content_at
from berry_tui.tools.copies.moved import MOST_NEW_FILES, new_files, new_place
from berry_tui.tools.tracking.merging import is_binary, merge_marked

_SIDES = "the folder", "your copy"
_MARKER = re.compile(rf"^(<{{7}} {_SIDES[0]}|>{{7}} {_SIDES[1]})\r?$".encode(), re.MULTILINE)


class Change(NamedTuple):
    path: str
    before: Content | None
    after: Content | None


@dataclass
class Plan:
    changes: list[Change] = field(default_factory=list)
    """In the order in which to make them. A text that conflicts is among them, with markers."""
    conflicts: dict[str, str] = field(default_factory=dict)
    """For each path that cannot be merged, why not."""
    left_out: dict[str, Content | None] = field(default_factory=dict)
    """What the copy has that is not among the changes, since the folder's version is in its way."""


def plan_merge(
    base: Base,
    changed: Mapping[str, Content | None],
    source: Path,
    *,
    target: Path | None = None,
    ignored: Collection[str] = (),
) -> Plan:
    """`source` is the folder that was copied. The merge goes into `target`, which is that folder unless given.

    Where both sides have built an `ignored` file, the folder's stays, and that is no conflict.
    """
    planner = _Planner(replace(base, entries=dict(base.entries)), dict(changed), source, target or source, ignored)
    for path in changed:
        planner.follow_move(path)
    for path, theirs in planner.changed.items():
        planner.add(path, theirs)
    plan = planner.plan
    # What is in a folder goes before the folder does, and comes after it has come.
    going = [change for change in reversed(plan.changes) if change.after is None]
    plan.changes = going + [change for change in plan.changes if change.after]
    return plan


@dataclass
class _Planner:
    base: Base
    changed: dict[str, Content | None]
    source: Path
    target: Path
    ignored: Collection[str]
    plan: Plan = field(default_factory=Plan)
    made: set[str] = field(default_factory=set)
    """The folders that the plan makes."""

    def follow_move(self, path: str) -> None:
        """If one side has moved a text that the other has edited, make that two edits of the file in its new place."""
        entries, theirs = self.base.entries, self.changed[path]
        if not (was := entries.get(path)) or was.start < 0 or not self._is_direct(path):
            return
        ours = content_at(self.target / path)
        edited = ours or theirs
        if (ours and theirs) or not edited or edited.kind != "file" or was.holds(edited):
            return
        text = self.base.text_of(was) or b""
        added = [(new, one.data) for new, one in self.changed.items() if new not in entries and one]
        if theirs and (new := new_place(text, self._new_in_folder)) and new not in self.changed:
            entries[new], self.changed[new] = was, theirs
            del self.changed[path]
        elif ours and (new := new_place(text, added)) and (moved := self.changed[new]) and moved.kind == "file":
            data = self._merged_data(new, was, ours, moved)
            if data is not None:
                self.changed[new] = Content("file", data, ours.mode if was.mode == moved.mode else moved.mode)
                entries[path] = Entry(ours.kind, ours.digest, ours.mode)

    @cached_property
    def _new_in_folder(self) -> list[tuple[str, bytes]]:
        found = list(islice(new_files(self.target, self.base.entries), MOST_NEW_FILES + 1))
        return found if len(found) <= MOST_NEW_FILES else []

    def _is_direct(self, path: str) -> bool:
        """Whether no link lies on the way to a path."""
        return os.path.realpath(parent := (self.target / path).parent) == str(parent)

    def add(self, path: str, theirs: Content | None) -> None:
        was = self.base.entries.get(path)
        if (was and was.kind == "borrowed") or self._is_borrowed(theirs):
            self._leave_out(path, "a secret or very large file, which can be changed or moved only in the folder")
            return
        above = [str(folder) for folder in PurePath(path).parents][-2::-1]
        missing = next((at for at, folder in enumerate(above) if not self._is_folder(folder)), len(above))
        blocked = next((one for one in above[missing:] if one not in self.made), None)
        ours = content_at(self.target / path) if missing == len(above) else None
        if ours == theirs:
            return
        if blocked and self.made.isdisjoint(above) and os.path.lexists(self.target / blocked):
            self._leave_out(path, f"{blocked} is no longer a folder")
        elif (after := self._merged(path, was, ours, theirs)) != ours:
            for folder in (one for one in above[missing:] if one not in self.made):
                self._change(Change(folder, None, Content("folder")))
            self._change(Change(path, ours, after))
            if path in self.base.marked and after and _MARKER.search(after.data):
                self.plan.conflicts.setdefault(path, "it still has conflict markers")

    def _merged(self, path: str, was: Entry | None, ours: Content | None, theirs: Content | None) -> Content | None:
        if was.holds(ours) if was else ours is None:
            if not (ours and ours.kind == "folder") or self._empties(path):
                return theirs
            if theirs:
                self._leave_out(path, "the copy has a file here, and the folder has files under this name")
            return ours
        if not ours:
            self.plan.conflicts[path] = "changed in the copy, deleted or moved in the folder"
            return theirs
        if not theirs:
            self._leave_out(path, "deleted or moved in the copy, changed in the folder")
            return ours
        if path in self.ignored and (not was or was.start < 0):
            self.plan.left_out[path] = theirs
            return ours
        data = self._merged_data(path, was, ours, theirs) if ours.kind == theirs.kind == "file" else None
        if data is None:
            self._leave_out(path, f"{'changed' if was else 'created'} in both, and it is not text")
            return ours
        return Content("file", data, ours.mode if was and was.mode == theirs.mode else theirs.mode)

    def _merged_data(self, path: str, was: Entry | None, ours: Content, theirs: Content) -> bytes | None:
        if ours.data == theirs.data or (was and was.digest in (ours.digest, theirs.digest)):
            return theirs.data if was and was.digest == ours.digest else ours.data
        text = self.base.text_of(was) if was else b""
        if text is None or is_binary(ours.data) or is_binary(theirs.data):
            return None
        data, overlaps = merge_marked(text, ours.data, theirs.data, _SIDES)
        if overlaps or not was:
            self.plan.conflicts[path] = "both changed the same lines" if was else "created in both"
        return data

    def _change(self, change: Change) -> None:
        self.plan.changes.append(change)
        if change.after and change.after.kind == "folder":
            self.made.add(change.path)

    def _leave_out(self, path: str, reason: str) -> None:
        self.plan.conflicts[path] = reason
        self.plan.left_out[path] = self.changed[path]

    def _is_folder(self, path: str) -> bool:
        folder = self.target / path
        return path not in self.made and folder.is_dir() and not folder.is_symlink()

    def _is_borrowed(self, content: Content | None) -> bool:
        """Whether it is one of the links that stand in for an original, under another name."""
        if not (content and content.kind == "link" and content.data.startswith(bytes(self.source) + b"/")):
            return False
        entry = self.base.entries.get(os.fsdecode(content.data.removeprefix(bytes(self.source) + b"/")))
        return entry is not None and entry.kind == "borrowed"

    def _empties(self, path: str) -> bool:
        """Whether the merge removes all that a folder holds, apart from compiled Python."""
        for entry in (self.target / path).iterdir():
            was = self.base.entries.get(inner := f"{path}/{entry.name}")
            goes = was and inner in self.changed and not self.changed[inner] and was.holds(content_at(entry))
            if entry.name != "__pycache__" and not (goes and was and (was.kind != "folder" or self._empties(inner))):
                return False
        return True
