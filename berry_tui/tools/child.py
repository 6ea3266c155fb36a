"""A shell line in a process group of its own, and what it prints.

The line waits behind a gate until its group is on record, so no crash can leave one that Berry cannot find.
"""

import asyncio
import codecs
import os
import signal
import subprocess
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import cast

from berry_tui.base import offspring
from berry_tui.base.descriptors import with_own_limit
from berry_tui.base.failure import Failure
from berry_tui.base.masking import without_cut_key
from berry_tui.base.programs import find_program
from berry_tui.base.text import well_formed
from berry_tui.base.values import JsonObject
from berry_tui.tools.timeouts import awake_timeout
from berry_tui.tools.tool import ToolContext
from berry_tui.tools.unattended import unattended

KEPT_BYTES = 1 << 20
"""How much is kept of the output's start, and again of its end."""

_LIVE_BYTES = 2 << 10
_DRAIN_SECONDS = 0.1
_GRACE_SECONDS = 0.5
# Linux works out start times from its boot time, which can move by a second between readings.
_START_SLACK_SECONDS = 1.5
_GATE = 'read -r _ && exec "$0" -c "$1" </dev/null'


class Output:
    """What a command has printed, of which only the start and the end are kept."""

    def __init__(self) -> None:
        self.size = 0
        self._start = bytearray()
        self._end = bytearray()

    def add(self, data: bytes) -> None:
        self.size += len(data)
        self._start += data[: KEPT_BYTES - len(self._start)]
        self._end += data
        del self._end[:-KEPT_BYTES]

    def ends(self, kept: int = KEPT_BYTES) -> str:
        """The whole output or, if that is long, its first and last `kept` bytes."""
        start = self._start[:kept]
        return self._joined(start, self.size - len(start), kept)

    def since(self, position: int, kept: int) -> str:
        """What came after this many bytes, or the last `kept` bytes of that."""
        return self._joined(bytearray(), self.size - position, kept)

    def holds(self, text: str, position: int) -> bool:
        """Whether the text is in what came after this many bytes."""
        return self._end.find(well_formed(text).encode(), max(len(self._end) - self.size + position, 0)) >= 0

    @property
    def unfinished_bytes(self) -> int:
        """How many bytes at the end belong to a character that is not complete yet."""
        last = self._end[-3:]
        return len(last) - codecs.utf_8_decode(last, "replace", False)[1]

    def tail(self, kept: int) -> str:
        return without_cut_key(self._end[-kept:].decode(errors="replace"), start=self.size > kept)

    def _joined(self, start: bytearray, rest: int, kept: int) -> str:
        if rest <= kept:
            return (start + self._end[len(self._end) - rest :]).decode(errors="replace")
        head = without_cut_key(start.decode(errors="replace"), end=True)
        return f"{head}\n… {rest - kept:,} bytes left out …\n{self.tail(kept)}"


class Child(asyncio.SubprocessProtocol):
    """One run of a shell line."""

    def __init__(self, context: ToolContext, output: Output, on_change: Callable[[], None] = lambda: None) -> None:
        self.exited = asyncio.Event()
        self.status = 0
        """The exit status as a shell would give it. It is set once the group has been stopped."""
        self._context = context
        self._output = output
        self._on_change = on_change
        self._drained = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._output.add(data)
        self._context.report(self._output.tail(_LIVE_BYTES))
        self._on_change()

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self._drained.set()

    def process_exited(self) -> None:
        self.exited.set()
        self._on_change()

    @asynccontextmanager
    async def running(self, command: str) -> AsyncIterator[None]:
        """Runs the command during the block. Afterwards no process of its group is left."""
        mark = offspring.new_mark(self._context.home)
        transport = await self._spawn(command, mark)
        group = transport.get_pid()
        try:
            offspring.mark(group, self._context.home)
            await self._context.note({"group": group, "started": _start_time(group), "mark": mark})
            cast(asyncio.WriteTransport, transport.get_pipe_transport(0)).write(b"\n")
            yield
            if self.exited.is_set():
                # A child left in the background may hold the pipe open for ever.
                await happens(self._drained, _DRAIN_SECONDS)
        finally:
            try:
                await self._stop(group)
            finally:
                status = transport.get_returncode()
                status = -signal.SIGKILL if status is None else status
                self.status = status if status >= 0 else 128 - status
                transport.close()

    async def _spawn(self, command: str, mark: str) -> asyncio.SubprocessTransport:
        # Models write for bash, whichever shell the person uses.
        folder, environment = self._context.scope.folder, self._context.scope.environment.for_children
        shell = find_program("bash", environment) or find_program("bash", {}) or "/bin/sh"
        try:
            transport, _ = await asyncio.get_running_loop().subprocess_exec(
                lambda: self,
                *with_own_limit("/bin/sh", "-c", _GATE, shell, command),
                stderr=subprocess.STDOUT,
                cwd=folder,
                env={**unattended(environment, self._context.home), offspring.VARIABLE: mark},
                start_new_session=True,
            )
        except OSError as error:
            raise Failure("process_error", f"Cannot run a command in {folder}: {error.strerror}.") from error
        except ValueError as error:
            raise Failure("invalid_input", f"That cannot be a command: {error}.") from error
        return transport

    async def _stop(self, group: int) -> None:
        """End all that is left of the group, after a moment in which to remove its lock files."""
        try:
            _signal(group, signal.SIGTERM)
            await happens(self._drained, _GRACE_SECONDS)
        finally:
            _signal(group, signal.SIGKILL)
        await happens(self.exited, _GRACE_SECONDS)


async def happens(event: asyncio.Event, seconds: float) -> bool:
    """Waits for the event for up to this long, not counting a suspension of the host. Says whether it came."""
    with suppress(TimeoutError):
        async with awake_timeout(seconds):
            await event.wait()
    return event.is_set()


def stop_leftover(note: JsonObject) -> None:
    """Kill the process group that a crash has left behind.

    Its number may be another group's by now, so its leader's start time or a member's mark must prove it Berry's.
    """
    group = note["group"]
    if started := _start_time(group):
        ours = abs(started - note["started"]) < _START_SLACK_SECONDS
    else:
        ours = any(_is_marked(process, note["mark"]) for process in _members(group))
    if ours:
        _signal(group, signal.SIGKILL)


def _members(group: int) -> dict[int, int]:
    """The processes of the group's session, each with its own group: programs such as `timeout` split one off."""
    import psutil

    members = {}
    for process in psutil.pids():
        with suppress(OSError):
            if process and os.getsid(process) == group:
                members[process] = os.getpgid(process)
    return members


def _signal(group: int, number: int) -> None:
    for member in {group, *_members(group).values()}:
        # macOS refuses to signal a group that holds only dead processes.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(member, number)


def _is_marked(process: int, mark: str) -> bool:
    import psutil

    try:
        return psutil.Process(process).environ().get(offspring.VARIABLE) == mark
    except psutil.Error:
        return False


def _start_time(process: int) -> float:
    """When the process began, or 0 if there is none."""
    import psutil

    try:
        return psutil.Process(process).create_time()
    except psutil.Error:
        return 0
