"""What a hook's command runs of the workspace. A changed script waits for trust, and runs in the sandbox."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from hashlib import file_digest
from itertools import pairwise
from pathlib import Path

from berry_tui.base.paths import lies_in
from berry_tui.base.programs import find_program
from berry_tui.tools.foreign.places import claude_folder
from berry_tui.tools.shell import programs

_INTERPRETER = re.compile(r"source|\.|(?:ba|z|da|k|fi)?sh|python[\d.]*|node|deno|bun|tsx|ts-node|ruby|perl|php|lua")
_READS_THE_PROJECT = re.compile(
    r"np[mx]|pnp[mx]|yarn|bunx?|deno|make|just|task|cargo|go|gradle|mvn|dotnet|bundle|rake|mix|composer|pre-commit"
    r"|uv|poetry|pdm|hatch|pipenv|pixi|tox|nox|pytest|mypy|pylint|eslint|prettier|jest|vitest|rubocop"
    r"|rspec|rails|phpunit|flake8|stylelint|playwright|mocha|vite|turbo|nx|lefthook|cmake|ninja|bazel|sbt|swift|zig"
)
"""Each runs code that the project holds, or that its settings name."""
_LAUNCHERS = ("uv", "bun", "deno")
"""Those of them that are also how a single script is started."""
_LOADS_A_FILE = ("-r", "--require", "--import", "--loader", "--preload")
_TAKES_A_VALUE = ("-W", "-X", "-o", "-O", "--with", "--python")
_PLUGIN = "/a-plugin-of-the-persons"
"""Stands for the folder of any plugin."""


def runs_the_project(command: str, folder: Path, variables: Mapping[str, str]) -> bool:
    """Whether any command of the line would run what an agent can write. Other files that it names do not count."""
    known = programs.known_variables(variables, folder) | {"CLAUDE_PROJECT_DIR": str(folder)}
    known |= dict.fromkeys(("CLAUDE_PLUGIN_ROOT", "CLAUDE_PLUGIN_DATA"), _PLUGIN)
    real, settings = os.path.realpath(folder), claude_folder(variables)

    def is_the_projects(name: str) -> bool:
        path = os.path.normpath(folder / name.replace("\0", ""))
        if settings and lies_in(path, settings) and not lies_in(str(folder), settings):
            return lies_in(os.path.realpath(path), real) and not lies_in(settings, str(folder))
        return lies_in(path, str(folder)) or lies_in(os.path.realpath(path), real)

    for words in programs.likely_commands(command, known, folder):
        for invocation in programs.invocations(words):
            program, name = invocation[0], programs.name_of(invocation[0])
            if "/" in program or "$" in program:
                if is_the_projects(program):
                    return True
            elif find_program(name, variables) and not find_program(name, variables, outside=[folder]):
                return True
            if name in _LAUNCHERS or _INTERPRETER.fullmatch(name):
                scripts = _scripts_given(invocation)
                if not programs.inner_line(invocation) and (not scripts or any(map(is_the_projects, scripts))):
                    return True
            elif _READS_THE_PROJECT.fullmatch(name):
                return True
    return False


def _scripts_given(invocation: Sequence[str]) -> list[str]:
    """The files that an interpreter is told to run. There are none if it runs a module, a text or its input."""
    scripts = []
    for before, word in pairwise(invocation):
        option, _, value = word.partition("=")
        if word in ("-m", "-c"):
            return []
        if before in _LOADS_A_FILE or (value and option in _LOADS_A_FILE):
            scripts.append(value or word)
        elif not (word[:1] == "-" or word == "run" or before in _TAKES_A_VALUE or _INTERPRETER.fullmatch(word)):
            return [*scripts, word]
    return []


def scripts_of(command: str, folder: Path) -> list[str]:
    """As relative paths. What those scripts run is not followed, and an installed package is no script."""
    variables, named = {"CLAUDE_PROJECT_DIR": str(folder), "PWD": str(folder)}, []
    for words in programs.likely_commands(command, variables, folder):
        for invocation in programs.invocations(words):
            program = invocation[0]
            named += [program] if "/" in program or "." in program else []
            if _INTERPRETER.fullmatch(programs.name_of(program)):
                named += _scripts_given(invocation)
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
