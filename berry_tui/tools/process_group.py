"""A command that runs as the person, in a process group of its own.

It waits behind a gate until its group is on record, so no crash can leave one that Berry cannot find.
"""

import asyncio
import fcntl
import os
import signal
import subprocess
import termios
from contextlib import suppress
from typing import Self

from berry_tui.base import offspring
from berry_tui.base.descriptors import with_own_limit
from berry_tui.base.values import JsonObject
from berry_tui.tools.launch import Launch
from berry_tui.tools.tool import ToolContext

# Linux works out start times from its boot time, which can move by a second between readings.
_START_SLACK_SECONDS = 1.5
# The gate comes in on standard error, since sh can name only descriptors up to 9 and the other two are in use.
_GATE = 'read -r _ <&2 && exec "$@" 2>&1'


class ProcessGroup:
    asking = False

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self._process = process

    @classmethod
    async def start(cls, context: ToolContext | None, launch: Launch) -> Self:
        """Only a command of Berry's own that ends at once may do without a `context`, and so without a record."""
        mark, streams = offspring.new_mark(context.home) if context else "", launch.streams
        waiting, opening = os.pipe()
        try:
            process = await asyncio.create_subprocess_exec(
                *with_own_limit("/bin/sh", "-c", _GATE, "sh", *launch.arguments),
                stdin=subprocess.DEVNULL if streams.input is None else streams.input,
                stdout=streams.output,
                stderr=waiting,
                cwd=launch.cwd,
                env={**launch.variables, offspring.VARIABLE: mark},
                start_new_session=True,
                preexec_fn=_take_terminal if streams.terminal else None,
            )
            try:
                if context:
                    offspring.mark(process.pid, context.home)
                    await context.note(note_of(process.pid, mark))
            except BaseException:
                _signal(process.pid, signal.SIGKILL)
                await process.wait()
                raise
            os.write(opening, b"\n")
        finally:
            os.close(waiting)
            os.close(opening)
        return cls(process)

    async def wait(self) -> int:
        status = await self._process.wait()
        return status if status >= 0 else 128 - status

    def signal(self, number: int) -> None:
        _signal(self._process.pid, number)

    def members(self) -> list[int]:
        return list(_members(self._process.pid))

    async def close(self, output: str) -> str:
        return ""


def _take_terminal() -> None:
    fcntl.ioctl(1, termios.TIOCSCTTY, 0)


def note_of(leader: int, mark: str) -> JsonObject:
    """What it takes to know a process group again after a crash."""
    return {"group": leader, "started": _start_time(leader), "mark": mark}


def is_led_as_noted(note: JsonObject) -> bool:
    return bool(started := _start_time(note["group"])) and abs(started - note["started"]) < _START_SLACK_SECONDS


def stop_leftover(note: JsonObject) -> None:
    """Kill the process group that a crash has left behind.

    Its number may be another group's by now, so its leader's start time or a member's mark must prove it Berry's.
    """
    group = note["group"]
    if _start_time(group):
        ours = is_led_as_noted(note)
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
