"""The map of a scope's sandbox: what can be written, what can be read, and what is out of sight.

Commands and file tools both follow it. It holds what seldom changes. What comes and goes inside the workspace, such as
a secret file, is in `covers.py`.
"""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal

from berry_tui.base.home import Home
from berry_tui.base.paths import above, lies_in, links_to, outermost
from berry_tui.base.repository import repository_of
from berry_tui.tools.foreign.places import their_folders
from berry_tui.tools.private import PrivatePlaces, has_secret_name, user_folder
from berry_tui.tools.sandbox.own_folders import OwnFolders
from berry_tui.tools.sandbox.repositories import stores_outside
from berry_tui.tools.sandbox.toolchains import SYSTEM, private_in_etc, toolchains
from berry_tui.tools.scope import Scope

Reach = Literal["write", "read", "hidden"]

_FOR_AGENTS = ("agents", "skills", "plugins")
"""In Berry's settings. A skill may bring scripts to run."""


@dataclass(frozen=True)
class Map:
    """All its paths are real ones."""

    zones: Mapping[str, Reach]
    """Of the zones that hold a path, the innermost decides. A path in none is hidden."""
    links: Mapping[str, str]
    """The symbolic links, outside every zone, by which zones are usually reached."""
    projects: tuple[str, ...]
    """The folders of the person's work, in which secrets come and go. The workspace is the first."""
    own: OwnFolders
    user_folder: str

    def reach(self, path: str) -> Reach:
        return _reach(self.zones, path)

    def is_own(self, path: str) -> bool:
        """Whether it is in the scratch folder or the caches, where nothing is secret or guarded."""
        return lies_in(path, self.own.scratch, self.own.tmp, self.own.caches)

    def has_visible_under(self, folder: str) -> bool:
        return any(reach != "hidden" and path.startswith(f"{folder}/") for path, reach in self.zones.items())

    def outside_name(self, path: str) -> str:
        """Where a file really is that a command knows by this path. On Linux, commands have a /tmp of their own."""
        if sys.platform != "linux" or not path.startswith("/tmp/") or os.path.lexists("/".join(path.split("/")[:3])):
            return path
        return self.own.tmp + path.removeprefix("/tmp")


def _reach(zones: Mapping[str, Reach], path: str) -> Reach:
    return next((zones[zone] for zone in (path, *above(path)) if zone in zones), "hidden")


def map_of(scope: Scope, home: Home) -> Map:
    workspace, variables = os.path.realpath(scope.folder), scope.environment.variables
    # An added folder that has become a link could lead anywhere.
    added = tuple(path for path in map(str, scope.added) if os.path.realpath(path) == path and os.path.isdir(path))
    origin = os.path.realpath(scope.origin) if scope.origin else ""
    stores = stores_outside(origin or workspace, os.path.realpath(user_folder(variables)))
    if origin and (top := repository_of(Path(workspace))):
        stores = [*stores, str(top)]  # The copy of a subfolder has its repository around it.
    writable = scope.policy.mode != "read-only"
    return _draw(home, str(scope.folder), workspace, added, origin, tuple(stores), tuple(variables.items()), writable)


@lru_cache(maxsize=64)
def _draw(
    home: Home,
    named: str,
    workspace: str,
    added: tuple[str, ...],
    origin: str,
    stores: tuple[str, ...],
    environment: tuple[tuple[str, str], ...],
    writable: bool,
) -> Map:
    variables, own = dict(environment), OwnFolders.of(home, workspace, origin)
    user, work = os.path.realpath(user_folder(variables)), (workspace, *added)
    projects = (*work, origin) if origin else work
    tools = toolchains(user, variables, (*projects, own.temporary, own.lasting))
    for_agents = [f"{home.settings}/{name}" for name in _FOR_AGENTS] + [f"{user}/.agents/skills"]
    for_agents += [f"{folder}/skills" for folder in their_folders(variables)]
    readable = [path for path in (*SYSTEM, *tools, *stores, *for_agents, origin) if os.path.exists(path)]

    zones: dict[str, Reach] = dict.fromkeys(map(os.path.realpath, readable), "read")
    zones = {path: reach for path, reach in zones.items() if not lies_in(path, *work)}
    private = PrivatePlaces(home, user, variables).paths
    installed = str(home.plugins)
    plugins = [f"{installed}/{name}/{file}" for name in _names(installed) for file in ("mcp.json", ".mcp.json")]
    loose = [f"{folder}/{name}" for folder in tools for name in _names(folder) if _is_loose_secret(folder, name)]
    for path in map(os.path.realpath, (user, *private, *private_in_etc(), *plugins, *loose)):
        if os.path.exists(path):
            zones[path] = "hidden"
    zones |= dict.fromkeys(outermost(work), "write" if writable else "read")
    zones |= dict.fromkeys((own.scratch, own.tmp, own.caches), "write")
    zones[own.views] = "read"
    zones = {path: reach for path, reach in zones.items() if reach != _reach(zones, os.path.dirname(path))}

    ways = (links_to(path) for path in (*readable, named, user_folder(variables), variables.get("PWD", "")))
    links = {link: text for way in ways for link, text in way.items() if _reach(zones, link) == "hidden"}
    return Map(zones, links, projects, own, user)


def _is_loose_secret(folder: str, name: str) -> bool:
    """A folder of programs may hold a `.env` for them. A folder of certificates holds nothing secret."""
    return name.startswith(".") and has_secret_name(name) and os.path.isfile(f"{folder}/{name}")


def _names(folder: str) -> list[str]:
    with suppress(OSError):
        return os.listdir(folder)
    return []
