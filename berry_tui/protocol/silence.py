"""Telling the person when the background host keeps a client waiting. Nothing runs while the client awaits nothing."""

import asyncio
import time
from collections.abc import Callable

from berry_tui.base.home import Home
from berry_tui.base.host_process import host_lock, host_log, is_suspended, successor_lock
from berry_tui.protocol.wire import PING, SOCKET_NAME, Channel

NOTICE_SECONDS = 3
"""How long the host may be silent before the person is told."""
SLOW_START_SECONDS = 8
"""The same for a host that is starting, and for the first answer on a connection."""
STUCK_SECONDS, MAKING_WAY_SECONDS = 20, 90
"""How long a client waits for a silent host, and for one that is finishing its outside effects before an upgrade."""


def why_silent(home: Home) -> str:
    """Why the host does not answer, and what to do about it."""
    if not (pid := host_lock(home).holder()):
        return f"The host has not started. See {host_log(home)}."
    if is_suspended(pid):
        return f"The host does not answer: process {pid} is suspended. Run 'berry host stop', or 'kill -CONT {pid}'."
    if successor_lock(home).holder():
        return "The host is finishing its commands before an upgrade, for up to a minute. 'berry host stop' ends that."
    still = " yet" if _has_just_started(home) else ""
    return f"The host, process {pid}, does not answer{still}. If that lasts, run 'berry host stop'."


def _has_just_started(home: Home) -> bool:
    """A host listens before it has loaded the runtime, and answers only after that."""
    try:
        return 0 <= time.time() - (home.data / SOCKET_NAME).stat().st_mtime < SLOW_START_SECONDS
    except OSError:
        return False


class SilenceWatch:
    """Looks once a second while `awaits_host` holds. It counts its looks, so a client's own pause is not counted."""

    def __init__(
        self, home: Home, awaits_host: Callable[[], bool], say: Callable[[str], None], abandon: Callable[[str], bool]
    ) -> None:
        """`abandon` is called with the reason once waiting is hopeless, and gives whether the client stopped."""
        self._home = home
        self._awaits_host = awaits_host
        self._say = say
        self._abandon = abandon
        self._channel: Channel | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._received_bytes = 0
        self._silent_seconds = 0
        self._served = False
        self._unserved_seconds = 0
        self._said = ""

    def start(self) -> None:
        self._timer = self._timer or asyncio.get_running_loop().call_later(1, self._look)

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer, self._silent_seconds, self._unserved_seconds = None, 0, 0

    def follow(self, channel: Channel | None) -> None:
        """Listen to a new connection, or to none while the client is connecting."""
        self._channel, self._served = channel, False
        self._received_bytes, self._silent_seconds = channel.received_bytes if channel else 0, 0
        self.start()

    def served(self) -> None:
        """The host has answered a command."""
        self._served, self._silent_seconds = True, 0
        self._tell("")

    def _look(self) -> None:
        if not self._awaits_host():
            self.stop()
            self._tell("")
            return
        self._timer = None
        self.start()
        self._unserved_seconds = 0 if self._served else self._unserved_seconds + 1
        self._silent_seconds += 1
        if self._channel and self._channel.received_bytes > self._received_bytes:
            self._received_bytes, self._silent_seconds = self._channel.received_bytes, 0
        elif self._channel:
            self._channel.send(PING)
        if self._silent_seconds >= NOTICE_SECONDS:
            self._deal_with_silence()
        elif self._unserved_seconds >= SLOW_START_SECONDS:
            self._tell("Waiting for the host, which is still opening the database and its sessions.")
        else:
            self._tell("")

    def _deal_with_silence(self) -> None:
        home, pid = self._home, host_lock(self._home).holder()
        suspended = pid and is_suspended(pid)
        starting = _has_just_started(home) if pid else self._silent_seconds < SLOW_START_SECONDS
        if starting and not (suspended or self._channel):
            return
        patience = MAKING_WAY_SECONDS if successor_lock(home).holder() else STUCK_SECONDS
        if not ((suspended or self._silent_seconds >= patience) and self._abandon(why_silent(home))):
            self._tell(why_silent(home))

    def _tell(self, text: str) -> None:
        if text != self._said:
            self._said = text
            self._say(text)
