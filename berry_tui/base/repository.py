"""Finding the Git repository that a folder lies in, and its branch."""

import os
import re
from contextlib import suppress
from pathlib import Path

from berry_tui.base.paths import real_path
from berry_tui.base.text import one_line


def repository_of(folder: Path) -> Path | None:
    """The nearest folder, from this one up, that has a `.git`."""
    return next((above for above in (folder, *folder.parents) if os.path.lexists(f"{above}/.git")), None)


def git_folder_of(folder: Path) -> Path | None:
    """Where Git keeps the state of this checkout."""
    root = repository_of(folder)
    return root and Path(stores_of(f"{root}/.git")[0])


def stores_of(dot_git: str) -> list[str]:
    """The folder that a `.git` stands for and, for a linked worktree, then the one that it shares with the others.

    In a linked worktree or a submodule, `.git` is a file that names that folder.
    """
    link = _text(Path(dot_git)).removeprefix("gitdir: ")
    own = real_path(Path(dot_git).parent / link if link else dot_git)
    shared = _text(Path(own, "commondir"))
    return [own, real_path(Path(own, shared))] if shared else [own]


def branch_of(folder: Path) -> str:
    """The branch that is checked out, the start of the commit's id if there is none, or "" outside a repository.

    It reads two small files and starts no process, so a screen may call it often.
    """
    head = _text(place / "HEAD") if (place := git_folder_of(folder)) else ""
    if head.startswith("ref: refs/heads/"):
        # A repository that keeps its references in tables has only a placeholder here.
        return "" if head.endswith("/.invalid") else one_line(head.removeprefix("ref: refs/heads/"))
    return head[:7] if re.fullmatch("[0-9a-f]{40,64}", head) else ""


def _text(path: Path) -> str:
    """As Git reads such a file: up to a NUL, and without its line's end."""
    with suppress(OSError, ValueError):
        if path.is_file() and path.stat().st_size <= 1 << 20:
            return os.fsdecode(path.read_bytes()).partition("\0")[0].strip()
    return ""
