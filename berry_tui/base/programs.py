"""Finding a program on an environment's PATH."""

import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path


def find_program(name: str, environment: Mapping[str, str], outside: Iterable[Path] = ()) -> str | None:
    """Relative entries of PATH are passed over: they would mean this process's folder, or a file of the workspace.

    For a program that Berry runs unasked, `outside` are the folders that an agent can write. None may supply it.
    """
    # A person's home is full of programs, and no agent writes there unasked.
    user = f"{os.path.realpath(environment.get('HOME') or '/').rstrip('/')}/"
    roots = (f"{os.path.realpath(folder).rstrip('/')}/" for folder in outside)
    barred = tuple(root for root in roots if not user.startswith(root))
    for folder in environment.get("PATH", os.defpath).split(os.pathsep):
        found = shutil.which(name, path=folder) if folder.startswith("/") else None
        if found and not (barred and any(path.startswith(barred) for path in _ways_to(found))):
            return found
    return None


def _ways_to(program: str) -> tuple[str, ...]:
    return program, f"{os.path.realpath(Path(program).parent)}/", os.path.realpath(program)
