"""The places in a folder that need care: what is secret, guarded, too large to keep, or rebuilt."""
# ruff: noqa: PTH208

import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from berry_tui.base.home import Home
from berry_tui.tools.private import PrivatePlaces, has_secret_name
from berry_tui.tools.tracking.versions import digest_of, version_of
from berry_tui.tools.workspace import user_folder

MARKS_OF_REBUILT = frozenset({"pyvenv.cfg", "CACHEDIR.TAG"})
SAMPLED_ENTRIES = 2000
"""How much of a rebuilt folder is looked at."""

_OF_A_PROJECT = re.compile(
    r".+\.py|pyproject\.toml|requirements.*\.txt|package\.json|Cargo\.toml|go\.mod|CMakeLists\.txt"
)
_OF_A_VENV = MARKS_OF_REBUILT | {
    *("bin", "lib", "lib64", "include", "share", "etc", "man", "Scripts", "Lib", "Include"),
    *(".gitignore", ".lock", ".DS_Store"),
}
_IN_PACKAGES = (".pem", ".key", ".p12", ".pfx", ".jks", ".keystore")
"""Packages bring such files, like their list of trusted certificates, and fail without them."""

IsSecret = Callable[[str], bool]
"""Judges an absolute path."""


class Landmarks(NamedTuple):
    """Paths are relative to the folder's real path, and have no link on the way. Each may itself be a link."""

    secrets: frozenset[str] = frozenset()
    guarded: frozenset[str] = frozenset()
    """Names such as `.git`, at any depth."""
    too_large: frozenset[str] = frozenset()
    """What Berry has no copy of, because of its size or because it cannot be read."""
    sockets: frozenset[str] = frozenset()
    """With pipes and devices."""
    rebuilt: frozenset[str] = frozenset()


def holds_project(names: Iterable[str]) -> bool:
    """Whether a folder with these entries has source in it, whatever mark a `python -m venv .` has left there."""
    return any(map(_OF_A_PROJECT.fullmatch, names))


def is_rebuilt(folder: str, names: set[str]) -> bool:
    """Whether a tool has made all that is in a folder with these entries."""
    *above, name = folder.split("/")
    if name == "site-packages":  # Of a venv that shares its folder with the person's files.
        return os.path.lexists("/".join([*above[:-2], "pyvenv.cfg"]))
    if "pyvenv.cfg" in names and name not in (".venv", "venv"):
        # A `tools` with a venv made in it may have the person's scripts in `bin`. Tox and the like hide theirs.
        is_only_for_it = "env" in name.lower() or any(one.startswith(".") for one in (name, *above[-1:]))
        return is_only_for_it and names <= _OF_A_VENV
    return name == "node_modules" or bool(names & MARKS_OF_REBUILT and not holds_project(names))


def secrecy(home: Home, folder: str, variables: Mapping[str, str]) -> IsSecret:
    """Judges paths as the guard does for a workspace at `folder`, which is a real path."""
    private, start = PrivatePlaces(home, user_folder(variables), variables), f"{folder.rstrip('/')}/"
    # A worker's copy of a workspace lies among Berry's own files.
    is_copy = folder.startswith(f"{os.path.realpath(home.data)}/")

    def is_secret(path: str) -> bool:
        if has_secret_name(path.removeprefix(start)):
            return True
        return not (is_copy and f"{path}/".startswith(start)) and private.holds(path)

    return is_secret


class Sample(NamedTuple):
    digest: str
    """It changes when what was looked at does."""
    found: Landmarks = Landmarks()
    """Relative to the folder that was sampled."""


def sample_rebuilt(folder: str, watch: Callable[[str], None]) -> Sample:
    """Look at the top of a rebuilt folder. `watch` is given each folder before it is listed."""
    seen: list[object] = []
    secrets, repositories, sockets = set(), set(), set()
    waiting = deque([""])
    while waiting and len(seen) < SAMPLED_ENTRIES:
        inner = waiting.popleft()
        watch(f"{folder}/{inner}")
        with suppress(OSError):
            for name in sorted(os.listdir(f"{folder}/{inner}"))[:SAMPLED_ENTRIES]:
                if name == "__pycache__":
                    continue
                version = version_of(os.lstat(f"{folder}/{(path := inner + name)}"))
                seen.append((path, version.size, version.modified))
                if version.unkept == "special":
                    sockets.add(path)
                elif name == ".git":
                    repositories.add(path)
                elif has_secret_name(name) and not (inner and name.endswith(_IN_PACKAGES)):
                    secrets.add(path)
                elif version.kind == "folder":
                    waiting.append(f"{path}/")
    found = Landmarks(frozenset(secrets), frozenset(repositories), sockets=frozenset(sockets))
    return Sample(digest_of(ascii(seen).encode()), found)


def sample_repository(folder: str, watch: Callable[[str], None]) -> Sample:
    """Its digest changes with a commit, a checkout or what is staged, and not when Git only looks."""
    watch(folder)
    sizes = []
    for name in ("HEAD", "logs/HEAD", "index", "packed-refs", "logs/refs/stash", "config"):
        with suppress(OSError):
            sizes.append(f"{name} {os.lstat(f'{folder}/{name}').st_size}")
    with suppress(OSError):
        sizes += sorted(os.listdir(f"{folder}/refs/heads"))
    return Sample(digest_of(ascii(sizes).encode()))
