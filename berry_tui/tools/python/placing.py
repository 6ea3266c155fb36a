"""Where the functions of a `tools.py` run: with which Python, and whether in the sandbox."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import decode_source
from pathlib import Path

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.programs import find_program
from berry_tui.tools.sandbox.own_folders import OwnFolders
from berry_tui.tools.scope import Scope
from berry_tui.tools.unattended import unattended


@dataclass(frozen=True, slots=True)
class Placement:
    """All that a server is started with. One that runs can take a call only if the call's placement is equal."""

    file: Path
    source: str
    python: str
    options: tuple[str, ...]
    folder: Path
    variables: Mapping[str, str]
    import_from: tuple[str, ...]
    import_not_from: tuple[str, ...]
    confined: bool
    deny: tuple[str, ...]


def placement_of(file: Path, root: Path, scope: Scope, home: Home) -> Placement:
    """For a `tools.py` in the agents folder `root`. It reads the disk, and blocks."""
    try:
        source = decode_source(file.read_bytes())
    except (OSError, SyntaxError, ValueError) as error:
        raise Failure("tool_error", f"Cannot read {file}: {error}. Put it back, or correct it.") from error
    python, policy = interpreter(file, root, scope), scope.policy
    own = is_the_workspaces(scope, home, file, python)
    confined = policy.sandboxed and (own or policy.mode == "read-only")
    if policy.mode == "read-only" and not confined:
        raise Failure("read_only", "The function was not called: this work has become read-only.")
    # The person's own tool runs outside the sandbox, so it must not import what an agent has written in there.
    # -E keeps PYTHONPATH out, and with -S not even a sitecustomize is imported before the runner can check it.
    shunned = tuple(sorted(map(str, _writable(scope, home)))) if policy.sandboxed and not confined else ()
    options = ("-E",) * (not own) + ("-S",) * bool(shunned)
    folders = (str(file.parent), *[str(scope.folder)] * is_the_workspaces(scope, home, file))
    variables = unattended(scope.environment.for_children, home)
    return Placement(file, source, python, options, scope.folder, variables, folders, shunned, confined, policy.deny)


def interpreter(file: Path, root: Path, scope: Scope) -> str:
    for environment in _environments(file, root, scope):
        python = environment / "bin" / "python"
        with suppress(OSError):  # In a shared folder, it could be another user's.
            if os.access(python, os.X_OK) and environment.stat().st_uid in (os.getuid(), file.stat().st_uid):
                return str(python)
    return find_program("python3", scope.environment.for_children) or sys.executable


def _environments(file: Path, root: Path, scope: Scope) -> Iterator[Path]:
    top = root.parent.parent if root.parent.name == ".berry" else root.parent
    for folder in (*(one for one in file.parents if one.is_relative_to(top)), scope.real_folder):
        yield from (folder / ".venv", folder / "venv")
    variables = scope.environment.variables
    yield from (Path(variables[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if variables.get(name))


def _writable(scope: Scope, home: Home) -> set[Path]:
    """The workspace, and the sandbox's scratch folder and caches."""
    own = OwnFolders.of(home, os.path.realpath(scope.real_folder))
    folders = *scope.writable, Path(own.temporary), Path(own.lasting)
    return {one for folder in folders for one in (folder, folder.resolve())}


def is_the_workspaces(scope: Scope, home: Home, *paths: str | Path) -> bool:
    """Whether an agent could have changed any of these, or a link on the way to it."""
    roots = _writable(scope, home)
    ways = (Path(way) for path in map(Path, paths) for way in (path, path.parent.resolve(), path.resolve()))
    return any(way.is_relative_to(root) for way in ways for root in roots)
