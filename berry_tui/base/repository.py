"""Finding the Git repository that a folder lies in, and its branch."""

import os
import re
from contextlib import suppress
from pathlib import Path

from berry_tui.base.text import one_line


def repository_of(folder: Path) -> Path | None:
    """The nearest folder, from this one up, that has a `.git`."""
    return next((above for above in (folder, *folder.parents) if os.path.lexists(f"{above}/.git")), None)


def git_folder_of(folder: Path) -> Path | None:
    """Where Git keeps the state of this checkout. In a linked worktree or a submodule, `.git` is a file that says."""
    root = repository_of(folder)
    return root and root / (_first_line(root / ".git").removeprefix("gitdir: ") or ".git")


def branch_of(folder: Path) -> str:
    """The branch that is checked out, the start of the commit's id if there is none, or "" outside a repository.

    It reads two small files and starts no process, so a screen may call it often.
    """
    head = _first_line(place / "HEAD") if (place := git_folder_of(folder)) else ""
    if head.startswith("ref: refs/heads/"):
        # A repository that keeps its references in tables has only a placeholder here.
        return "" if head.endswith("/.invalid") else one_line(head.removeprefix("ref: refs/heads/"))
    return head[:7] if re.fullmatch("[0-9a-f]{40,64}", head) else ""


def _first_line(path: Path) -> str:
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                return os.fsdecode(file.readline(4096)).strip()
    return ""
