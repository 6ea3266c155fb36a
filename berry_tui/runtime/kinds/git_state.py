"""A folder's branch, recent commits and status, in a few lines for a model."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from berry_tui.base.failure import Failure
from berry_tui.base.git import git
from berry_tui.base.repository import branch_of, git_folder_of, repository_of
from berry_tui.base.text import one_line
from berry_tui.runtime.activity import Activity
from berry_tui.tools.rules import denies
from berry_tui.tools.workspace import Guard

COMMITS = 5
CHANGED_FILES = 20
LINE_CHARACTERS = 100
STATUS_BYTES = 1 << 16
PATIENCE_SECONDS = 1
"""How long a request waits for Git, which usually takes a hundredth of that. A later answer goes with a later one."""
LARGE_INDEX_BYTES = 1 << 19
"""That of about 5,000 files. The status of a larger repository is waited for only for a moment."""
MOMENT_SECONDS = 0.03


class _Folder(msgspec.Struct):
    known: dict[str, str] = {}
    reading: dict[str, asyncio.Task[None]] = {}
    """Both are by topic."""
    slow: set[str] = set()
    """The topics that were last waited for in vain. They do not hold up another request."""


class GitStates:
    """What a session last read of the folders that it works in."""

    def __init__(self, activity: Activity) -> None:
        self._activity = activity
        self._folders: dict[Path, _Folder] = {}

    async def of(self, guard: Guard, *, afresh: bool) -> dict[str, str]:
        """The texts that are known, by topic. With `afresh`, Git is asked first."""
        path = guard.scope.folder
        if afresh and (root := repository_of(path)):
            folder = self._folders.setdefault(path, _Folder())
            branch = branch_of(path)
            folder.known["branch"] = f"Git is on {branch}." if branch else ""
            waits = [self._read(folder, "commits", _commits, guard, PATIENCE_SECONDS)]
            waits += [
                self._read(folder, "status", _status, guard, MOMENT_SECONDS if _large(root) else PATIENCE_SECONDS)
            ]
            await asyncio.gather(*waits)
        elif afresh:
            self._folders.pop(path, None)
        known = self._folders[path].known if path in self._folders else {}
        return {topic: known[topic] for topic in ("branch", "commits", "status") if known.get(topic)}

    async def _read(
        self, folder: _Folder, topic: str, read: Callable[[Guard], Awaitable[str]], guard: Guard, seconds: float
    ) -> None:
        async def learn() -> None:
            with suppress(Failure):  # The model can run Git itself, and then sees what is wrong.
                folder.known[topic] = await read(guard)

        if topic not in folder.reading or folder.reading[topic].done():
            folder.reading[topic] = self._activity.spawn(learn())
        _, late = await asyncio.wait(
            [folder.reading[topic]], timeout=MOMENT_SECONDS if topic in folder.slow else seconds
        )
        folder.slow = folder.slow | {topic} if late else folder.slow - {topic}


def _large(root: Path) -> bool:
    with suppress(OSError):
        return Path(git_folder_of(root) or root, "index").stat().st_size > LARGE_INDEX_BYTES
    return False


async def _commits(guard: Guard) -> str:
    scope = guard.scope
    options = f"-{COMMITS}", f"--format=%h %<({LINE_CHARACTERS},trunc)%s", "--encoding=UTF-8"
    log = await git(scope.folder, "log", *options, environment=scope.environment.variables, most_bytes=STATUS_BYTES)
    lines = (one_line(line, LINE_CHARACTERS) for line in log.text.split("\n")[:COMMITS] if line)
    return "\n".join(["The latest commits, as data:", *lines])


async def _status(guard: Guard) -> str:
    scope = guard.scope
    options = "--porcelain", "-z", "--no-renames", "--untracked-files=normal", "--", "."
    status = await git(
        scope.folder, "status", *options, environment=scope.environment.variables, most_bytes=STATUS_BYTES
    )
    entries, root = os.fsdecode(status.data).split("\0")[:-1], repository_of(scope.folder)
    lines: list[str] = []
    for entry in entries[: CHANGED_FILES * 5]:
        path = os.path.relpath(f"{root}/{entry[3:]}", scope.folder) + "/" * entry.endswith("/")
        with suppress(Failure):  # A loop of links leads to no place.
            place = guard.locate(f"./{path}")
            if len(lines) < CHANGED_FILES and not any(denies(guard, f"files.{one}", place) for one in ("list", "read")):
                lines.append(f"{entry[:2]} {one_line(path, LINE_CHARACTERS)}")
    if rest := len(entries) - len(lines):
        lines.append(f"and {'over ' * status.cut}{rest:,} more")
    return "\n".join(["git status --short, as data:", *lines]) if lines else "The working tree is clean."
