"""Looking at the background host and stopping it, whatever its version and whether or not it answers."""

import asyncio
import os
import signal
import sys
import time
from contextlib import suppress
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.host_process import host_lock, successor_lock
from berry_tui.base.locks import FileLock
from berry_tui.protocol.commands import Status, Stop
from berry_tui.protocol.greeting import NOT_LISTENING, ask_who_hosts, may_replace, other_code, runs_own_code
from berry_tui.protocol.silence import why_silent
from berry_tui.protocol.socket_client import SocketClient
from berry_tui.protocol.wire import Welcome, peer_pid, unix_socket

ANSWER_SECONDS = 1.5
KILL_SECONDS = 8
"""How long a host may take to stop before it is killed. It gives its outside effects five seconds."""


class HostReport(Struct):
    """What `berry host status --json` prints. What the host did not say is null."""

    state: Literal["running", "other_code", "failing", "silent"]
    pid: int
    version: str | None = None
    started: float | None = None
    clients: int | None = None
    sessions: int | None = None
    runs: int | None = None
    advice: str = ""
    """What is wrong, and what to do."""

    @property
    def is_stuck(self) -> bool:
        return self.state in ("silent", "failing")


async def look_at_host(home: Home) -> HostReport | None:
    """The state of the host, or None if there is none. It waits only briefly, and changes nothing."""
    try:
        welcome = await asyncio.wait_for(_welcome(home), ANSWER_SECONDS)
    except TimeoutError:
        return HostReport("silent", host_lock(home).holder(), advice=why_silent(home))
    except Failure as failure:
        return HostReport("failing", host_lock(home).holder(), advice=failure.message)
    if not welcome:
        return None
    known = welcome.pid, welcome.version, welcome.started or None
    if not runs_own_code(welcome):
        return HostReport("other_code", *known, advice=f"{other_code(welcome)} {_how_to_replace(home, welcome)}")
    try:
        status = await asyncio.wait_for(SocketClient(home, may_start=False).request_once(Status()), ANSWER_SECONDS)
    except TimeoutError:
        advice = "The host does not answer; it may be opening the database. If that lasts, run 'berry host stop'."
        return HostReport("silent", *known, advice=advice)
    except Failure as failure:
        return None if failure.code == "no_host" else HostReport("failing", *known, advice=failure.message)
    return HostReport("running", **asdict(status))


async def _welcome(home: Home) -> Welcome | None:
    """A host holds its lock for a moment before it listens, and for a moment after."""
    while True:
        with suppress(*NOT_LISTENING):
            return await ask_who_hosts(home)
        if not (host_lock(home).holder() or successor_lock(home).holder()):
            return None
        await asyncio.sleep(0.05)


def _how_to_replace(home: Home, host: Welcome) -> str:
    if successor_lock(home).holder():
        return "It is handing its work over."
    if may_replace(host):
        return "Run 'berry host start' to hand its work over; opening a chat does that too."
    return "To use this one instead, run 'berry host stop' and then 'berry host start'."


def stop_host(home: Home) -> bool:
    """Stop the host, and any that waits to replace it. Gives whether there was one."""
    if successor := successor_lock(home).holder():
        _end(successor, successor_lock(home))
    try:
        with unix_socket(home, "connect") as connected:
            pid = peer_pid(connected)
    except NOT_LISTENING:
        pid = host_lock(home).holder()
    else:
        if not pid:  # It runs in another container, where no signal from here reaches it.
            asyncio.run(SocketClient(home, may_start=False).request_once(Stop()))
            return True
    if pid:
        _end(pid, host_lock(home))
    return bool(pid or successor)


def _end(pid: int, lock: FileLock) -> None:
    """Every version of the host stops on SIGTERM, once SIGCONT has woken it if it was suspended."""
    try:
        os.kill(pid, signal.SIGTERM)
        os.kill(pid, signal.SIGCONT)
        if _released(pid, lock, ANSWER_SECONDS):
            return
        print(f"Waiting for the host, process {pid}, to finish what it is doing.", file=sys.stderr)
        if _released(pid, lock, KILL_SECONDS - ANSWER_SECONDS):
            return
        print("It is stuck, so it is killed. All that it accepted is safe.", file=sys.stderr)
        os.kill(pid, signal.SIGKILL)
    except ProcessLookupError:
        return
    if not _released(pid, lock, KILL_SECONDS):
        raise Failure("host", f"Process {pid} does not end. It may be waiting for a disk; check {lock.path.parent}.")


def _released(pid: int, lock: FileLock, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while lock.holder() == pid:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True
