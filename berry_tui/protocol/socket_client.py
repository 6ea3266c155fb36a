"""The client of the background host.

It starts a host when there is none or it is lost, and starts a successor to a host that runs other code.
"""

import asyncio
import logging
import os
from subprocess import Popen

from berry_tui import __version__
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.host_process import ANOTHER_HOST, host_lock, host_log, spawn_host, spawn_successor, successor_lock
from berry_tui.base.own_code import STARTING_SECONDS, is_starting, loaded_code
from berry_tui.base.text import well_formed
from berry_tui.protocol.channel_client import ChannelClient
from berry_tui.protocol.commands import Command, Open, Result, Wake
from berry_tui.protocol.events import Ended, RunStarted
from berry_tui.protocol.frames import AnyFrame, Progress, Snapshot, Stalled, Update
from berry_tui.protocol.greeting import (
    NOT_LISTENING,
    OWN_FOLDER,
    greet,
    may_replace,
    other_code,
    runs_own_code,
    superseded,
)
from berry_tui.protocol.silence import SilenceWatch
from berry_tui.protocol.wire import (
    Channel,
    Done,
    Hello,
    Welcome,
)

log = logging.getLogger(__name__)


class SocketClient(ChannelClient):
    def __init__(
        self, home: Home, *, starting: "Popen[bytes] | None" = None, may_start: bool = True, catch_up: bool = False
    ) -> None:
        """`starting` is a host that this process has spawned. Without `may_start`, no host is started or replaced."""
        super().__init__(catch_up=catch_up)
        self._home = home
        self._child = starting
        self._may_start = may_start
        self._has_replaced = False
        self._superseded: Failure | None = None
        self._runs: set[str] = set()
        self._stalled = False
        self._watch = SilenceWatch(home, self._awaits_host, self._say, self._abandon)

    async def request(self, command: Command[Result]) -> Result:
        self._watch.start()
        return await super().request(command)

    async def close(self) -> None:
        self._watch.stop()
        await super().close()

    async def lend_channel(self) -> Channel:
        """A connection to a host of this code, for a caller that speaks to it by itself."""
        try:
            return await self._greet_own_host()
        except OSError as error:
            fix = "Fix that, or set BERRY_HOME to a folder you can write."
            raise Failure("host", f"Cannot use the host in {self._home.data}: {error.strerror}. {fix}") from error

    async def _reach(self) -> Channel:
        self._watch.follow(None)
        channel = await self.lend_channel()
        self._has_replaced = False
        self._watch.follow(channel)
        # After an upgrade it would be too late to learn which code this process runs. A thread keeps keys waiting less.
        loop = asyncio.get_running_loop()
        loop.call_later(STARTING_SECONDS, loop.run_in_executor, None, loaded_code)
        return channel

    def _keeps_stopping(self) -> Failure:
        return Failure("host", f"The host keeps stopping. See {host_log(self._home)}.")

    async def _greet_own_host(self) -> Channel:
        if self._superseded:  # It stays so, or it could start a host with its old code while the new one is away.
            raise self._superseded
        environment = {well_formed(name): well_formed(value) for name, value in os.environ.items()}
        pause = 0.002
        while True:
            # A host that was spawned a moment ago has this code, and neither process needs to read its files.
            spawned = self._child.pid if self._child and is_starting() else 0
            wants_code = not spawned or spawned != host_lock(self._home).holder()
            try:
                channel, welcome = await greet(
                    self._home, Hello(__version__, environment, folder=OWN_FOLDER, wants_code=wants_code)
                )
            except NOT_LISTENING:
                self._start_host()
            else:
                is_child = welcome.pid == spawned and welcome.folder == OWN_FOLDER
                usable = is_child or (wants_code and (runs_own_code(welcome) or self._only_wakes(welcome)))
                if usable and not channel.transport.is_closing():
                    return channel
                channel.transport.close()
                if not usable and wants_code:
                    self._replace_host(welcome, channel.pid)
            await asyncio.sleep(pause := min(pause * 1.2, 0.2))

    def _only_wakes(self, welcome: Welcome) -> bool:
        """A run that has outlived an upgrade may still tell the new host that it has stored a schedule."""
        wakes = not self._opened and all(isinstance(command, Wake) for command, _ in self._pending.values())
        return wakes and welcome.version == __version__ and not may_replace(welcome)

    def _start_host(self) -> None:
        if host_lock(self._home).holder() or successor_lock(self._home).holder():
            return
        if not self._may_start:
            raise Failure("no_host", "The host is not running.")
        if not self._child_runs():
            self._child = spawn_host(self._home)

    def _replace_host(self, welcome: Welcome, pid: int) -> None:
        """The successor asks the old host to make way, so the hand-over is finished even if this process is killed."""
        if not self._may_start:
            raise Failure("host", f"{other_code(welcome)} Run 'berry host start' to hand its work over.")
        if (self._child and self._child.pid != pid and self._child_runs()) or successor_lock(self._home).holder():
            return
        if self._has_replaced or not may_replace(welcome):
            self._superseded = superseded(welcome)
            raise self._superseded
        self._has_replaced, self._child = True, spawn_successor(self._home, pid)

    def _child_runs(self) -> bool:
        """Whether the host that this client spawned is still there. If it has failed, this raises the reason."""
        code = self._child.poll() if self._child else 0
        if code is None:
            return True
        self._child = None
        if code > 0 and code != ANOTHER_HOST:
            self._has_replaced = False
            path = host_log(self._home)
            reason = path.read_text("utf-8", "replace").strip().rpartition("\n")[2]
            raise Failure("host", f"The host could not start: {reason} See {path}.")
        return False

    def _awaits_host(self) -> bool:
        return bool(self._pending or self._connecting or (self._channel and self._runs and not self._stalled))

    @property
    def _shows_session(self) -> bool:
        return bool(self._opened) or any(isinstance(command, Open) for command, _ in self._pending.values())

    def _say(self, text: str) -> None:
        """Tell the person why they wait. An empty text takes that back."""
        if self._shows_session:
            self.deliver(Progress(text))
        elif text:
            log.warning("%s", text)

    def _abandon(self, reason: str) -> bool:
        """Stop waiting for a silent host. A window that has its session waits on, since the host may come back."""
        if self._connecting:
            self._connecting.cancel()
            self._connecting = None
            self._give_up(Failure("host", reason))
        elif not self._opened:
            self._give_up(Failure("host", f"{reason} It may still do what was asked."))
        else:
            return False
        return True

    def _heard(self, frame: AnyFrame | Done) -> None:
        """Keep track of whether the session has work in progress, which the host should report on."""
        if isinstance(frame, Done):
            self._watch.served()
        elif isinstance(frame, Snapshot):
            self._runs, self._stalled = set(frame.state.runs), bool(frame.owner)
            self._watch.start()
        elif isinstance(frame, Update):
            self._stalled = False
            for event in frame.events:
                if isinstance(event, RunStarted):
                    self._runs.add(event.call)
                elif isinstance(event, Ended):
                    self._runs.discard(event.call)
            self._watch.start()
        elif isinstance(frame, Stalled):
            self._stalled = True
