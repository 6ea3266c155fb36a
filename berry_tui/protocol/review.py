"""What a session has changed in files, and what undoing that would do.

A diff is what still stands: each file as an undo would leave it, against the file as it is now. So it holds none of the
person's own edits, and nothing that has been taken back.
"""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from berry_tui.base.text import count, spelled_out

CHANGED, UNDONE = "changed", "undone"
"""The codes of the notes that end a turn which changed files, and that follow an undo."""

_WORDS = {
    "restore": ("Restore", "Restored"),
    "remove": ("Remove", "Removed"),
    "merge": ("Restore", "Restored"),
    "move": ("Move back", "Moved back"),
    "leave": ("Leave", "Left"),
}


class Selection(Struct, frozen=True, omit_defaults=True):
    """Some of a session's changes. Each field that is set narrows it."""

    turn: int = 0
    """The `seq` of the person's message that the work followed from."""
    task: str = ""
    since: int = 0
    """Only the steps from this event on."""
    path: str = ""
    """A file or a folder, as `FileChange.path` names it. Either name of a renamed file selects both."""
    hunk: str = ""
    """The id of a hunk that was read with the same selection."""
    redo: bool = False
    """The last undo's own changes, instead of the agent's."""


class FileChange(Struct, frozen=True, omit_defaults=True):
    path: str
    """Relative to the session's folder, if it is inside."""
    status: Literal["added", "removed", "changed", "renamed"]
    kind: Literal["file", "link", "folder"] = "file"
    added: int = 0
    removed: int = 0
    note: str = ""
    """What the counts do not say, such as "binary" or "mode 644 → 755"."""
    unsure: bool = False
    """It changed while a step was going on, but the person may have done it."""
    former_path: str = ""
    """Where a renamed file was. It holds what it held there."""

    @property
    def name(self) -> str:
        """Its path for the person to read, after the former one if it was renamed."""
        return " → ".join(map(shown_path, filter(None, (self.former_path, self.path))))


class Hunk(Struct, frozen=True):
    id: str
    old_start: int
    new_start: int
    lines: list[str]
    """Each starts with " ", "-" or "+", and has its line end, if any. They are not printable yet."""
    exact: bool = True
    """Otherwise the lines differ from the file's, in which a key is masked or bytes are not UTF-8."""


class FileDiff(Struct, frozen=True, omit_defaults=True):
    file: FileChange
    hunks: list[Hunk] = []
    modes: tuple[int, int] = (0, 0)
    """Before and after, as Git writes them; 0 for none."""


class TaskChanges(Struct, frozen=True):
    """Of a worker, a started process or a schedule."""

    task: str
    title: str
    files: list[FileChange]


class TurnChanges(Struct, frozen=True):
    turn: int
    message: str
    files: list[FileChange]
    """With those of its tasks."""
    tasks: list[TaskChanges]


class Review(Struct, frozen=True):
    files: list[FileChange]
    turns: list[TurnChanges]
    """Newest first."""
    can_redo: bool = False


class UndoAction(Struct, frozen=True, omit_defaults=True):
    path: str
    verb: Literal["restore", "remove", "merge", "move", "leave"]
    reason: str = ""
    unsure: bool = False
    final: bool = False
    """What it replaces cannot be brought back, nor built again."""

    @property
    def is_notable(self) -> bool:
        return self.verb == "leave" or self.unsure or self.final

    def line(self, *, done: bool = False) -> str:
        if self.verb == "leave":
            return f"{_WORDS['leave'][done]} {shown_path(self.path)} alone: {self.reason}."
        remarks = [self.reason, "this change may be your own" * (self.unsure and not done)]
        return ", ".join([f"{_WORDS[self.verb][done]} {shown_path(self.path)}", *filter(None, remarks)]) + "."


class UndoPlan(Struct, frozen=True):
    id: str
    """A digest of the actions, so it changes whenever the undo would do something else."""
    actions: list[UndoAction]
    notes: list[str]
    """What else cannot be taken back."""

    @property
    def acts(self) -> bool:
        return any(action.verb != "leave" for action in self.actions)

    @property
    def unsure(self) -> bool:
        """Some of what it would take back may be the person's own work."""
        return any(action.unsure and action.verb != "leave" for action in self.actions)

    def lines(self, *, done: bool = False, most: int | None = None, warn_first: bool = False) -> list[str]:
        """What needs the person's attention comes last, or else first, and is never left out for `most`."""
        plain = [one for one in self.actions if not one.is_notable]
        others = sorted((one for one in self.actions if one.is_notable), key=lambda one: one.verb)
        lines = [one.line(done=done) for one in plain[:most]]
        lines += [f"… and {len(plain) - len(lines):,} more."] * (len(plain) > len(lines))
        if warn_first:
            others.sort(key=lambda one: (not one.final, not one.unsure))
        warnings = [*(one.line(done=done) for one in others), *self.notes]
        return warnings + lines if warn_first else lines + warnings


def shown_path(path: str) -> str:
    """A file's name can hold anything, also a line break or an escape sequence."""
    return spelled_out(path).replace("\n", "\\n").replace("\t", "\\t")


def summary(files: Sequence[FileChange]) -> str:
    """Such as "3 files (+10 −2)"."""
    added, removed = sum(file.added for file in files), sum(file.removed for file in files)
    noun = "folder" if files and all(file.kind == "folder" for file in files) else "file"
    return count(len(files), noun) + f" (+{added:,} −{removed:,})" * bool(added or removed)
