"""Berry's own calls to Git. They run outside any sandbox and unasked, so they run nothing that a workspace names.

A repository's configuration can name programs: hooks, filters, a file monitor, merge and diff drivers, a pager, a
signature checker, a transport. All of them are switched off here.
"""

import asyncio
import os
import signal
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from berry_tui.base.failure import Failure
from berry_tui.base.programs import find_program, split_path
from berry_tui.base.repository import repository_of
from berry_tui.base.text import one_line

_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "",
    "core.alternateRefsCommand": "",
    "core.quotePath": "false",
    "color.ui": "false",
    "color.status": "false",
    "commit.gpgSign": "false",
    "tag.gpgSign": "false",
    "log.showSignature": "false",
    "format.pretty": "medium",  # Another format may ask for the signature.
    "diff.autoRefreshIndex": "false",
    "diff.submodule": "short",
    "status.submoduleSummary": "false",
    "submodule.recurse": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "safe.bareRepository": "explicit",
}
_VARIABLES = {
    "LC_ALL": "C",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_EDITOR": ":",
    "GIT_ALLOW_PROTOCOL": "",
    "GIT_NO_LAZY_FETCH": "1",
}
_INHERITED = ("HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "TMPDIR")
"""These lead to the person's own settings, such as their ignored files and `safe.directory`."""
_DRIVERS = {
    "filter": {"clean": "", "smudge": "", "process": "", "required": "false"},
    "merge": {"driver": "false"},
    "hook": {"enabled": "false"},
}
"""Sections in which a repository chooses the names, with what switches one of them off."""
_NO_SUBMODULES = "--ignore-submodules=dirty"
"""A submodule has a configuration of its own, so Git is kept from looking at its files."""
_NO_DIFF_PROGRAMS = ("--no-ext-diff", "--no-textconv", _NO_SUBMODULES)
_OPTIONS = {
    "status": (_NO_SUBMODULES,),
    **dict.fromkeys(("diff", "diff-files", "diff-index", "diff-tree", "log", "show"), _NO_DIFF_PROGRAMS),
}


class Output(NamedTuple):
    status: int
    data: bytes
    errors: str
    cut: bool = False
    """Git had more to print than was asked for, and was stopped."""

    @property
    def text(self) -> str:
        return self.data.decode(errors="replace")


async def git(
    folder: Path,
    *arguments: str,
    environment: Mapping[str, str],
    seconds: float = 60,
    most_bytes: int | None = None,
    input: bytes = b"",
    variables: Mapping[str, str] | None = None,
    check: bool = True,
) -> Output:
    """Run a Git command in `folder`. The first argument is the command's name.

    `environment` is the session's, of which only PATH and the way to the person's settings are used. `variables` are
    added as they are. A command that only reads never writes the index; give any other its own `GIT_INDEX_FILE`.

    Fails with `no_git`, with `git_timeout` or, if `check` is set and Git fails, with `git`.
    """
    root = repository_of(folder)
    path = os.pathsep.join(split_path(environment, [folder, root or folder])[0])
    if not (program := find_program("git", {"PATH": path})):
        raise Failure("no_git", "Git is not installed. Install it, or add its folder to PATH.")
    given = {name: environment[name] for name in _INHERITED if name in environment} | _VARIABLES | {"PATH": path}
    if root and not (variables and "GIT_DIR" in variables):
        given["GIT_WORK_TREE"] = str(root)  # Or `core.worktree` could name any folder.
    given |= variables or {}
    name, *rest = arguments
    try:
        async with asyncio.timeout(seconds):
            listed = await _run([program, "--no-pager", "config", "--list", "--name-only", "-z"], folder, given)
            given |= _as_variables(_SETTINGS | _drivers_off(os.fsdecode(listed.data).split("\0")))
            command = [program, "--no-pager", name, *_OPTIONS.get(name, ()), *rest]
            output = listed if listed.status else await _run(command, folder, given, input, most_bytes)
    except TimeoutError:
        raise Failure("git_timeout", f"git {name} took more than {seconds:g} seconds in {folder}.") from None
    except OSError as error:
        raise Failure("git", f"git {name} could not start in {folder}: {error.strerror}.") from error
    if check and output.status:
        raise Failure("git", f"git {name} failed in {folder}: {one_line(output.errors, 500)}")
    return output


def _drivers_off(keys: list[str]) -> dict[str, str]:
    settings: dict[str, str] = {}
    for key in keys:
        driver = key.rpartition(".")[0]
        section, dot, _ = driver.partition(".")
        if dot and section in _DRIVERS:
            settings |= {f"{driver}.{name}": value for name, value in _DRIVERS[section].items()}
    return settings


def _as_variables(settings: Mapping[str, str]) -> dict[str, str]:
    """Unlike `-c`, variables can carry a name that has an equals sign in it."""
    variables = {"GIT_CONFIG_COUNT": str(len(settings))}
    for number, (key, value) in enumerate(settings.items()):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables


async def _run(
    command: list[str], folder: Path, variables: Mapping[str, str], input: bytes = b"", most_bytes: int | None = None
) -> Output:
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *command, cwd=folder, env=variables, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
    )
    assert process.stdin and process.stdout and process.stderr

    def stop() -> None:
        if process.returncode is None:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)

    async def read(stream: asyncio.StreamReader, most: int | None = None) -> bytes:
        data = bytearray()
        while chunk := await stream.read(1 << 16):
            data += chunk
            if most is not None and len(data) > most:
                stop()
        return bytes(data)

    try:
        process.stdin.write(input)
        process.stdin.close()
        data, errors = await asyncio.gather(read(process.stdout, most_bytes), read(process.stderr))
        status = await process.wait()
    except BaseException:
        stop()
        await process.communicate()
        raise
    cut = most_bytes is not None and len(data) > most_bytes
    return Output(0 if cut else status, data[:most_bytes], errors.decode(errors="replace"), cut)
