"""The files of a workspace that are later run outside the sandbox, whatever they are called.

Those that are known by their name, such as `.git` and `.mcp.json`, are in `tools/workspace.py`.
"""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

import berry_tui
from berry_tui.base.home import shipped_agents
from berry_tui.base.paths import lies_in, real_path
from berry_tui.base.programs import find_program
from berry_tui.tools.sandbox.map import Map
from berry_tui.tools.sandbox.repositories import obeyed_by_git
from berry_tui.tools.scope import Scope

_START_UP_FILES = (
    *(".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_aliases", ".zshrc", ".zshenv", ".zprofile"),
    *(".zlogin", ".config/fish", ".gitconfig", ".config/git", ".tmux.conf", ".vimrc", ".config/nvim"),
)
_RUN_BY_NAME = (
    *("git", "ssh", "gh", "sh", "bash", "env", "sudo", "docker", "curl", "notify-send", "osascript", "systemctl"),
    *("xdg-open", "open", "wslview", "vi"),
)
"""What Berry runs, or the person lets out of the sandbox. A workspace's folder on PATH may not come to supply them."""
_NAMED_BY = ("VISUAL", "EDITOR", "BROWSER", "BERRY_NOTIFY")
_OWN_CODE = tuple(map(real_path, (sys.prefix, berry_tui.__path__[0], str(shipped_agents()))))


def run_outside(scope: Scope, map: Map, dot_gits: Iterable[str]) -> dict[str, str]:
    """Each such path in the folders that can be written, with what it is. It may not exist yet, or may be a link."""
    user, folders = map.user_folder, scope.environment.variables.get("PATH", "")
    on_path = [folder for folder in _real_folders(folders) if lies_in(folder, *map.projects)]
    chosen = (word for name in _NAMED_BY for word in scope.environment.variables.get(name, "").split()[:1])
    names = [name for name in (*_RUN_BY_NAME, *chosen, *(one[1] for one in scope.policy.programs)) if "/" not in name]
    kinds = {
        "would take the place of a program that is run outside": (f"{one}/{name}" for one in on_path for name in names),
        "is part of Berry": (path for path in _OWN_CODE if lies_in(path, *map.projects)),
        "is read when a shell starts": filter(os.path.islink, (f"{user}/{name}" for name in _START_UP_FILES)),
        "is run by Berry, as an MCP server or for a key": _programs(scope, map.projects[0]),
        "controls what Git runs": (path for one in dot_gits for path in obeyed_by_git(one, user)),
    }
    found = {name: what for what, paths in kinds.items() for path in paths for name in _with_target(path)}
    return {path: what for path, what in found.items() if lies_in(path, *map.projects) and path not in map.projects}


@lru_cache(maxsize=16)
def _real_folders(search_path: str) -> list[str]:
    return [real_path(folder) for folder in search_path.split(":") if folder.startswith("/")]


def _with_target(path: str) -> tuple[str, str]:
    folder, name = os.path.split(os.path.normpath(path))
    return f"{real_path(folder)}/{name}", real_path(path)


def _programs(scope: Scope, workspace: str) -> Iterator[str]:
    """What the commands that Berry itself starts name: the program and its installation, scripts and modules."""
    for folder, program, *arguments in scope.policy.programs:
        folder = os.path.join(workspace, folder)
        named = os.path.join(folder, program) if "/" in program else program
        if found := find_program(named, scope.environment.variables):
            yield found
            installs = (one for one in Path(found).parents if one.name == "node_modules" or _is_venv(one))
            yield from map(str, installs)
        if os.path.basename(program) in ("npx", "bunx"):  # These take the workspace's own package, if it has one.
            package = re.sub(r"(?<=.)@.*", "", next((word for word in arguments if word[:1] != "-"), ""))
            paths = (package, f".bin/{os.path.basename(package)}") if package else ()
            yield from (f"{folder}/node_modules/{path}" for path in paths)
        for before, word in zip((program, *arguments), arguments, strict=False):
            if before == "-m":  # Python looks in its folder first, even for a module that is installed.
                yield from (os.path.join(folder, word.partition(".")[0] + end) for end in ("", ".py"))
            elif os.path.isfile(path := os.path.join(folder, word)) and _is_program(path):
                yield path


def _is_venv(folder: Path) -> bool:
    return (folder / "pyvenv.cfg").exists()


def _is_program(path: str) -> bool:
    """As opposed to data that a server is given, such as a database."""
    scripts = (".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".sh", ".rb", ".pl", ".php", ".go", ".jar", ".lua")
    return path.endswith(scripts) or os.access(path, os.X_OK)
