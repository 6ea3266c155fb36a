"""The tool that runs a shell line.

The line waits behind a gate until its process group is on record, so no crash can leave one that Berry cannot find.
"""

import asyncio
import os
import re
import shlex
import shutil
import signal
import subprocess
from contextlib import suppress
from typing import cast

from berry_tui.base.failure import Failure
from berry_tui.base.values import JsonObject
from berry_tui.tools.tool import Access, Tool, ToolContext

TIMEOUT_SECONDS = 120
KEPT_BYTES = 128 << 10
"""How much is kept of the output's start, and again of its end."""

_ERROR_BYTES = 4 << 10
_DRAIN_SECONDS = 0.1
_GRACE_SECONDS = 0.5
# Linux works out start times from its boot time, which can move by a second between readings.
_START_SLACK_SECONDS = 1.5
_GATE = 'read -r _ && exec "$0" -c "$1" </dev/null'
_SIMPLE_LINE = re.compile(r"""(?:[^;&|<>()`$#\\'"\r\n]|\\[^\r\n]|'[^']*+'|"(?:[^"`$\\]|\\[^\r\n])*+")*+""")


class _Child(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self.exited = asyncio.Event()
        self.drained = asyncio.Event()
        self._start = b""
        self._end = b""
        self._size = 0

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._size += len(data)
        room = KEPT_BYTES - len(self._start)
        self._start += data[:room]
        self._end = (self._end + data[room:])[-KEPT_BYTES:]

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self.drained.set()

    def process_exited(self) -> None:
        self.exited.set()

    def output(self, kept: int) -> str:
        held = self._start + self._end
        if self._size > 2 * kept:
            held = held[:kept] + f"\n… {self._size - 2 * kept:,} bytes left out …\n".encode() + held[-kept:]
        return held.decode(errors="replace")


async def _run(context: ToolContext, input: JsonObject) -> JsonObject:
    timeout = input.get("timeout", TIMEOUT_SECONDS)
    transport, child = await _spawn(context, input["command"])
    group = transport.get_pid()
    try:
        await context.note({"group": group, "started": _start_time(group)})
        cast(asyncio.WriteTransport, transport.get_pipe_transport(0)).write(b"\n")
        in_time = await _wait(child.exited, timeout)
        if in_time:
            # A child left in the background may hold the pipe open for ever.
            await _wait(child.drained, _DRAIN_SECONDS)
    finally:
        try:
            await _stop(group, child)
        finally:
            transport.close()
    if not in_time:
        raise Failure(
            "timeout",
            f"The command was stopped after {timeout:g} s; give it a longer `timeout` if it needs one. "
            f"Its output so far:\n{child.output(_ERROR_BYTES) or '(none)'}",
        )
    status = transport.get_returncode() or 0
    return {"exit": status if status >= 0 else 128 - status, "output": child.output(KEPT_BYTES)}


async def _spawn(context: ToolContext, command: str) -> tuple[asyncio.SubprocessTransport, _Child]:
    # Models write for bash, whichever shell the person uses.
    shell = shutil.which("bash") or "/bin/sh"
    try:
        return await asyncio.get_running_loop().subprocess_exec(
            _Child,
            *("/bin/sh", "-c", _GATE, shell, command),
            stderr=subprocess.STDOUT,
            cwd=context.folder,
            env=context.environment,
            start_new_session=True,
        )
    except OSError as error:
        raise Failure("process_error", f"Cannot run a command in {context.folder}: {error.strerror}.") from error
    except ValueError as error:
        raise Failure("invalid_input", f"That cannot be a command: {error}.") from error


async def _stop(group: int, child: _Child) -> None:
    """End all that is left of the group, after a moment in which to remove its lock files."""
    try:
        _signal(group, signal.SIGTERM)
        await _wait(child.drained, _GRACE_SECONDS)
    finally:
        _signal(group, signal.SIGKILL)
    await _wait(child.exited, _GRACE_SECONDS)


async def _wait(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


def _signal(group: int, number: int) -> None:
    """Signal the group, and the groups that programs such as `timeout` have split off within its session."""
    import psutil

    groups = {group}
    for process in psutil.pids():
        with suppress(OSError):
            if process and os.getsid(process) == group:
                groups.add(os.getpgid(process))
    for member in groups:
        # macOS refuses to signal a group that holds only dead processes.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(member, number)


def _start_time(process: int) -> float:
    """When the process began, or 0 if there is none."""
    import psutil

    try:
        return psutil.Process(process).create_time()
    except psutil.Error:
        return 0


def _recover(note: JsonObject) -> None:
    started = _start_time(note["group"])
    if started and abs(started - note["started"]) < _START_SLACK_SECONDS:
        _signal(note["group"], signal.SIGKILL)


async def _access(context: ToolContext, input: JsonObject) -> Access:
    command = input["command"]
    return Access(asks=True, subject=command, summary="run this command", detail=command, detail_language="bash")


def covers_command(prefix: str, command: str) -> bool:
    """Whether `command` is exactly `prefix`, or one simple command whose first words are those of `prefix`."""
    if prefix == command:
        return True
    if not (_SIMPLE_LINE.fullmatch(prefix) and _SIMPLE_LINE.fullmatch(command)):
        return False
    words = shlex.split(prefix)
    return bool(words) and shlex.split(command)[: len(words)] == words


def mentions_command(prefix: str, command: str) -> bool:
    """Whether the words of `prefix` stand together anywhere in `command`, however it chains, quotes or nests."""
    wanted, words = _words(prefix), _words(command)
    return any(words[start : start + len(wanted)] == wanted for start in range(len(words)))


def _words(line: str) -> list[str]:
    unquoted = re.sub(r"""['"\\]""", "", line)
    return [word.rpartition("/")[2] or word for word in re.findall(r"[^\s;&|()<>`$]+", unquoted)]


RUN_TOOL = Tool(
    name="process.run",
    description=(
        "Run a shell line in the workspace and get its exit status and output. "
        "It has no input or terminal, and what it leaves in the background is stopped."
    ),
    input={
        "type": "object",
        "properties": {
            "command": {"type": "string", "minLength": 1, "maxLength": 100_000},
            "timeout": {
                "type": "number",
                "exclusiveMinimum": 0,
                "maximum": 86_400,
                "description": f"In seconds; {TIMEOUT_SECONDS} if left out.",
            },
        },
        "required": ["command"],
        "additionalProperties": False,
    },
    act=_run,
    effect="outside",
    access=_access,
    covers=covers_command,
    touches=mentions_command,
    recover=_recover,
)
