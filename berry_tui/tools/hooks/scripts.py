"""The scripts in a workspace that a hook's command runs. A change to one waits for trust."""

import os
import re
from contextlib import suppress
from hashlib import file_digest
from pathlib import Path

from berry_tui.tools.shell import programs

_INTERPRETER = re.compile(r"source|\.|(?:ba|z|da|k|fi)?sh|python[\d.]*|node|deno|bun|tsx|ts-node|ruby|perl|php|lua")


def scripts_of(command: str, folder: Path) -> list[str]:
    """As relative paths. What those scripts run is not followed, and an installed package is no script."""
    variables, named = {"CLAUDE_PROJECT_DIR": str(folder), "PWD": str(folder)}, []
    for words in programs.likely_commands(command, variables, folder):
        for program, *arguments in programs.invocations(words):
            named += [program] if "/" in program or "." in program else []
            if _INTERPRETER.fullmatch(programs.name_of(program)) and "-m" not in arguments:
                named += [word for word in arguments if word[:1] != "-" and word != "run"][:1]
    paths = (os.path.relpath(folder / name, folder) for name in named if "\0" not in name)
    return sorted({path for path in paths if _is_own(folder, path)})


def _is_own(folder: Path, path: str) -> bool:
    above = (folder / path).parents[: path.count("/")]
    installed = any(one.name == "node_modules" or os.path.isfile(one / "pyvenv.cfg") for one in above)  # noqa: PTH113
    return not (path.startswith("../") or installed or os.path.isdir(folder / path))  # noqa: PTH112 - Never raises.


def digests_of(command: str, folder: Path) -> dict[str, str]:
    """A script that is not there has an empty digest."""
    return {path: _digest(folder / path) for path in scripts_of(command, folder)}


def changed_script(digests: dict[str, str], folder: Path) -> str:
    return next((path for path, digest in digests.items() if _digest(folder / path) != digest), "")


def _digest(file: Path) -> str:
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as opened:
                return file_digest(opened, "sha256").hexdigest()
    return ""
