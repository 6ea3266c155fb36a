"""What a hook's command runs of the workspace. A changed script waits for trust, and runs in the sandbox."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from hashlib import file_digest
from pathlib import Path

from berry_tui.base.programs import find_program
from berry_tui.tools.shell import programs

_INTERPRETER = re.compile(r"source|\.|(?:ba|z|da|k|fi)?sh|python[\d.]*|node|deno|bun|tsx|ts-node|ruby|perl|php|lua")
_READS_THE_PROJECT = re.compile(
    r"np[mx]|pnp[mx]|yarn|bunx?|deno|make|just|task|cargo|go|gradle|mvn|dotnet|bundle|rake|mix|composer|pre-commit"
    r"|uv|poetry|pdm|hatch|pipenv|pixi|tox|nox|pytest|mypy|pylint|eslint|prettier|jest|vitest|rubocop"
)
"""Each runs code that the project holds, or that its settings name."""
_OWN_FILE = re.compile(r"(?<![\w/])~/|\$\{?(?:HOME|CLAUDE_PLUGIN_ROOT)\b")


def runs_the_project(command: str, folder: Path, variables: Mapping[str, str]) -> bool:
    """Whether it would run what an agent can write. One that needs a file of the person's cannot be in the sandbox."""
    if _OWN_FILE.search(command):
        return False
    for words in programs.likely_commands(command, {}, folder):
        for program, *arguments in programs.invocations(words):
            name = programs.name_of(program)
            if _READS_THE_PROJECT.fullmatch(name) or (name.startswith("python") and {"-m", "-c"} & {*arguments}):
                return True
            if find_program(name, variables) and not find_program(name, variables, outside=[folder]):
                return True
    return bool(scripts_of(command, folder))


def scripts_of(command: str, folder: Path) -> list[str]:
    """As relative paths. What those scripts run is not followed, and an installed package is no script."""
    variables, named = {"CLAUDE_PROJECT_DIR": str(folder), "PWD": str(folder)}, []
    for words in programs.likely_commands(command, variables, folder):
        for program, *arguments in programs.invocations(words):
            named += [program] if "/" in program or "." in program else []
            if _INTERPRETER.fullmatch(programs.name_of(program)) and not {"-m", "-c"} & {*arguments}:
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
