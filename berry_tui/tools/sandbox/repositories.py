"""Where Git keeps a repository, and which files it would run or obey there."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from berry_tui.base.kept import kept_text
from berry_tui.base.paths import lies_in, real_path
from berry_tui.base.repository import repository_of, stores_of

_SETTING = re.compile(r'^\s*(?:\[[^]\n]*\]\s*)?([\w-]+)\s*=\s*"?(.*?)"?\s*$', re.MULTILINE)
_NAMES_A_PROGRAM = ("fsmonitor", "clean", "smudge", "process", "driver", "textconv", "command", "sshcommand", "helper")


def stores_outside(workspace: str, user_folder: str) -> list[str]:
    """What Git must read outside a workspace that is a linked worktree, a submodule or a folder of a repository.

    A command could write a `.git` file that names any repository, so that repository must name this one in turn.
    """
    if not (top := repository_of(Path(workspace))) or lies_in(user_folder, str(top)):
        return []
    stores = stores_of(dot_git := f"{top}/.git")
    if lies_in(stores[0], workspace):
        return []
    back = [kept_text(f"{stores[0]}/gitdir").strip(), *(f"{tree}/.git" for tree in _values(stores[0], "worktree"))]
    agreed = any(real_path(os.path.join(stores[0], path)) == dot_git for path in back if path)
    return [dot_git, *stores] if agreed or str(top) != workspace else []


def _values(store: str, name: str) -> list[str]:
    return [value for key, value in _SETTING.findall(kept_text(f"{store}/config")) if key.lower() == name]


def obeyed_by_git(dot_git: str, user_folder: str) -> Iterator[str]:
    """The paths, present or not, from which Git takes this repository's settings, hooks and programs."""
    top, stores = os.path.dirname(dot_git), stores_of(dot_git)
    yield from stores
    with suppress(OSError), os.scandir(f"{stores[-1]}/hooks") as hooks:
        yield from (hook.path for hook in hooks if hook.is_symlink())
    files = [f"{stores[-1]}/config", f"{user_folder}/.gitconfig", f"{user_folder}/.config/git/config"]
    for file in files:
        for key, value in _SETTING.findall(kept_text(file)):
            key, value = key.lower(), user_folder + value[1:] if value.startswith("~/") else value
            if key == "hookspath" and value:
                yield os.path.join(top, value)
            elif key == "path" and (included := os.path.join(os.path.dirname(file), value)) not in files:
                files += [included] * (len(files) < 20)
                yield included
            elif key in _NAMES_A_PROGRAM:
                paths = (os.path.join(top, word) for word in value.lstrip("!").split())
                yield from filter(os.path.isfile, paths)
    if os.path.islink(f"{stores[-1]}/hooks"):
        yield f"{stores[-1]}/hooks"
