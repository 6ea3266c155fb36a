"""Finding a program on an environment's PATH."""

import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path


def find_program(name: str, environment: Mapping[str, str], outside: Iterable[Path] = ()) -> str | None:
    """Relative entries of PATH are passed over: they would mean this process's folder, or a file of the workspace.

    For a program that Berry runs unasked, `outside` are the folders that an agent can write. None may supply it.
    """
    barred = _barred(environment, outside)
    for folder in environment.get("PATH", os.defpath).split(os.pathsep):
        found = shutil.which(name, path=folder) if folder.startswith("/") else None
        if found and not (barred and any(path.startswith(barred) for path in _ways_to(found))):
            return found
    return None


def split_path(environment: Mapping[str, str], writable: Iterable[Path]) -> tuple[list[str], list[str]]:
    """The entries of PATH that no agent can write to, and the rest, such as the workspace's virtual environment."""
    entries, barred = environment.get("PATH", os.defpath).split(os.pathsep), _barred(environment, writable)
    safe = [one for one in entries if one.startswith("/") and not f"{os.path.realpath(one)}/".startswith(barred)]
    return safe, [one for one in entries if one not in safe]


def _barred(environment: Mapping[str, str], folders: Iterable[Path]) -> tuple[str, ...]:
    # A person's home is full of programs, and no agent writes there unasked.
    user = f"{os.path.realpath(environment.get('HOME') or '/').rstrip('/')}/"
    roots = (f"{os.path.realpath(folder).rstrip('/')}/" for folder in folders)
    return tuple(root for root in roots if not user.startswith(root))


def _ways_to(program: str) -> tuple[str, ...]:
    return program, f"{os.path.realpath(Path(program).parent)}/", os.path.realpath(program)
