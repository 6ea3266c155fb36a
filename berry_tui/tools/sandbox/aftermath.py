"""Setting aside what a command has made that would later be run outside the sandbox.

A mount needs something to lie on, so a guarded path that does not exist cannot be protected beforehand. And a command
may make a repository, as `cargo new` does, but may leave no hook or program in it. Nothing is deleted.
"""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

from berry_tui.base.kept import kept_text
from berry_tui.base.paths import lies_in, real_path
from berry_tui.base.repository import stores_of
from berry_tui.tools.sandbox.map import Map

_SECTION = re.compile(r'\[(\w+)(?: "[^"\\\n]*")?\]')
_PLAIN_SETTING = re.compile(
    r"(?:core\.(?:repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf"
    r"|worktree|sparsecheckout\w*)|extensions\.(?:objectformat|refstorage)|user\.(?:name|email)|commit\.gpgsign"
    r"|remote\.(?:url|fetch|tagopt|promisor|partialclonefilter)|branch\.(?:remote|merge)|submodule\.(?:url|active)"
    r"|lfs\.repositoryformatversion)\s*=(?!.*::)[^\\]*",
    re.IGNORECASE,
)


def set_aside(map: Map, made: Iterable[str], new_repositories: Iterable[str], since: float) -> dict[str, str]:
    """Gives where each path has gone. A file that is older than `since` was moved here by the person, and stays."""
    moved = {}
    for path in (*made, *(path for one in new_repositories for path in _run_by_git(map, one))):
        with suppress(OSError):
            # A link on the way could lead out of the workspace.
            folder, name = real_path(os.path.dirname(path)), os.path.basename(path)
            if os.lstat(path).st_ctime < since or not lies_in(folder, *map.projects):
                continue
            settings = _plain_settings(path) if name == "config" else None
            Path(map.own.set_aside).mkdir(exist_ok=True)
            moved[path] = shutil.move(path, f"{mkdtemp(dir=map.own.set_aside)}/{name}")
            if settings:
                Path(path).write_text("\n".join([*settings, ""]), "utf-8", "surrogateescape")
    return moved


def _run_by_git(map: Map, dot_git: str) -> Iterator[str]:
    for store in stores_of(dot_git):
        if map.reach(store) != "write":
            continue
        if not lies_in(store, *map.projects):
            yield dot_git  # Its store would stay open to later commands.
            continue
        config, hooks = f"{store}/config", f"{store}/hooks"
        if os.path.islink(config) or not kept_text(config) or _plain_settings(config) != _lines(config):
            yield config
        if os.path.islink(hooks):
            yield hooks
        elif os.path.isdir(hooks):
            with suppress(OSError):
                yield from (f"{hooks}/{name}" for name in os.listdir(hooks) if not name.endswith(".sample"))


def _lines(config: str) -> list[str]:
    return [line for line in kept_text(config).split("\n") if line.strip()]


def _plain_settings(config: str) -> list[str]:
    """The lines of a repository's configuration that name nothing to run."""
    kept, section = [], ""
    for line in _lines(config):
        if line.lstrip().startswith("["):
            section = found[1] if (found := _SECTION.fullmatch(line.strip())) else ""
            kept += [line] * bool(section)
        elif _PLAIN_SETTING.fullmatch(f"{section}.{line.strip()}"):
            kept.append(line)
    return kept
