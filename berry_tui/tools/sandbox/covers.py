"""What is hidden or read-only, at this moment, inside the folders that a command can see."""

import os
import stat
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from berry_tui.base.paths import above, lies_in, outermost, real_path
from berry_tui.tools.sandbox.harmless import is_harmless
from berry_tui.tools.sandbox.map import Map
from berry_tui.tools.sandbox.run_outside import run_outside
from berry_tui.tools.scope import Scope
from berry_tui.tools.tracking.landmarks import Landmarks
from berry_tui.tools.workspace import PROTECTED

SECRET, SOCKET, DENIED = "may hold secrets", "is a socket or pipe that leads outside", "is denied by a rule"
GUARDED, TOO_LARGE = "controls what Git or Berry runs", "is too large for Berry to put back, or unreadable"


@dataclass
class Covers:
    """The paths are absolute. Each of the first three maps a path to words that say why."""

    hidden: dict[str, str] = field(default_factory=dict)
    read_only: dict[str, str] = field(default_factory=dict)
    absent: dict[str, str] = field(default_factory=dict)
    """Guarded paths that do not exist, and that a command may not make."""
    pinned: set[str] = field(default_factory=set)
    """What cannot be moved or removed: the folders that hold a covered path, and the links that stand for one."""
    replaced: dict[str, str] = field(default_factory=dict)
    """Files, each with the one that a command sees in its place."""
    repositories: set[str] = field(default_factory=set)
    """Each `.git`."""


def covers_of(
    scope: Scope, map: Map, landmarks: Mapping[str, Landmarks], sockets: Collection[str], denied: Mapping[str, bool]
) -> Covers:
    """`landmarks` is by project. `denied` has the paths that rules name, each with whether it may still be read."""

    def paths(kind: str) -> list[str]:
        return [f"{project}/{path}" for project, marks in landmarks.items() for path in getattr(marks, kind)]

    covers = Covers(repositories={path for path in paths("guarded") if path.endswith("/.git")})
    harmless = set(filter(is_harmless, secrets := paths("secrets")))
    read_only = {
        **{path: SECRET for path in harmless if not os.path.isdir(path)},
        **{path: DENIED for path, readable in denied.items() if readable},
        **dict.fromkeys(paths("too_large"), TOO_LARGE),
        **run_outside(scope, map, covers.repositories),
        **dict.fromkeys(paths("guarded"), GUARDED),
        **{f"{project}/{name}": GUARDED for project in map.projects for name in PROTECTED - {".git"}},
    }
    hidden = {
        **{path: SECRET for path, reach in map.zones.items() if reach == "hidden"},
        **{path: SECRET for path in secrets if path not in harmless},
        **dict.fromkeys(sockets, SOCKET),
        **{path: DENIED for path, readable in denied.items() if not readable},
    }
    for wanted, found in ((read_only, covers.read_only), (hidden, covers.hidden)):
        for path, why in wanted.items():
            _add(covers, map, path, why, found)
    covers.hidden = {path: covers.hidden[path] for path in outermost(covers.hidden)}
    _pin_folders(covers, map, paths("rebuilt"))
    return covers


def _add(covers: Covers, map: Map, path: str, why: str, found: dict[str, str]) -> None:
    hiding = found is covers.hidden
    try:
        if stat.S_ISLNK(os.lstat(path).st_mode):
            covers.pinned.add(path)
            os.stat(path := real_path(path))
    except OSError:
        if not hiding and map.reach(path) == "write" and not os.path.islink(path):
            covers.absent[path] = why
        return
    if map.reach(path) == "write" or (hiding and map.reach(os.path.dirname(path)) != "hidden"):
        if hiding and map.has_visible_under(path):
            covers.pinned.add(path)  # The map itself leaves it out.
        elif path not in map.projects:
            found[path] = why


def _pin_folders(covers: Covers, map: Map, rebuilt: list[str]) -> None:
    """If such a folder moved, a secret could lose the name that hides it, and undo could not move it back.

    Package managers move folders all the time, so those in a rebuilt folder are left free.
    """
    for path in (*covers.hidden, *covers.read_only, *covers.pinned):
        if not lies_in(path, *rebuilt):
            covers.pinned.update(above(path))
    writable = (path for path in covers.pinned if map.reach(os.path.dirname(path)) == "write")
    covers.pinned = {path for path in writable if lies_in(path, *map.projects)}
