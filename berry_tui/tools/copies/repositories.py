"""Git in a copy. It has its own branches and index, and borrows the objects, so the person's are never written."""

import json
import os
import re
import shutil
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path, PurePath

from berry_tui.base.failure import Failure
from berry_tui.base.git import git
from berry_tui.base.repository import stores_of

_COPIED = ("HEAD", "index", "sharedindex.*", "config", "config.worktree", "packed-refs", "shallow", "info", "refs")


def borrow_repository(source: Path, target: Path, worktree: Path) -> None:
    """Make `target` a `.git` that shows what `source` does. `worktree` is the path that its folder will have."""
    stores = stores_of(str(source))
    own, shared = Path(stores[0]), Path(stores[-1])
    if not ((own / "HEAD").is_file() and (shared / "objects").is_dir()):
        return
    (target / "objects/info").mkdir(parents=True)
    (target / "objects/info/alternates").write_bytes(bytes(shared / "objects") + b"\n")
    (target / "refs").mkdir()
    for folder in dict.fromkeys((shared, own)):
        for entry in (entry for pattern in (*_COPIED, "reftable") for entry in folder.glob(pattern)):
            with suppress(FileNotFoundError, shutil.Error):  # Git may be at work on it.
                if entry.is_dir():
                    skipped = shutil.ignore_patterns("*.lock")
                    shutil.copytree(entry, target / entry.name, symlinks=True, ignore=skipped, dirs_exist_ok=True)
                elif not entry.is_symlink():
                    shutil.copy2(entry, target / entry.name)
    if (shared / "hooks").is_dir():
        (target / "hooks").symlink_to(shared / "hooks")
    # Copied files keep their time and size, and with these settings Git need not read them all again.
    quoted = json.dumps(str(worktree), ensure_ascii=False)
    settings = f"\n[core]\nbare = false\nworktree = {quoted}\ncheckStat = minimal\ntrustctime = false\n"
    for name in ("config", "config.worktree"):
        with (target / name).open("ab") as file:
            file.write(os.fsencode(settings))


async def overlook(top: Path, links: Collection[str], environment: Mapping[str, str]) -> None:
    """Keep Git from showing as changes the links that stand in for parts of the repository at `top`."""
    if not links or not (top / ".git/objects").is_dir():
        return
    with suppress(Failure):  # Without Git, nobody asks for the status.
        listed = (await git(top, "ls-files", "-z", environment=environment)).data.split(b"\0")[:-1]
        tracked = [name for name in listed if _is_under(PurePath(os.fsdecode(name)), links)]
        arguments = "update-index", "--skip-worktree", "-z", "--stdin"
        await git(top, *arguments, input=b"".join(name + b"\0" for name in tracked), environment=environment)
    (top / ".git/info").mkdir(exist_ok=True)
    patterns = ("/" + re.sub(r"[\\*?[ ]", r"\\\g<0>", link) for link in links if "\n" not in link)
    with (top / ".git/info/exclude").open("ab") as file:
        file.write(os.fsencode("\n".join(("", *patterns, ""))))


def _is_under(path: PurePath, folders: Collection[str]) -> bool:
    return any(str(one) in folders for one in (path, *path.parents))


async def ignored_among(folder: Path, paths: Collection[str], environment: Mapping[str, str]) -> set[str]:
    """Those of the paths that Git ignores, and does not track."""
    with suppress(Failure):
        asked = b"".join(b"./" + os.fsencode(path) + b"\0" for path in paths)
        found = await git(folder, "check-ignore", "-z", "--stdin", input=asked, environment=environment, check=False)
        return {os.fsdecode(name).removeprefix("./") for name in found.data.split(b"\0") if name}
    return set()


def has_commits(top: Path) -> bool:
    """Whether anything has been committed in a copy. It starts with no log."""
    with suppress(OSError):
        return b"\tcommit" in (top / ".git/logs/HEAD").read_bytes()
    return False
