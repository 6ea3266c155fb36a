"""The background host's life: it serves a socket until it is stopped, replaced, or has been idle for a while."""

import asyncio
import gc
import signal
import socket
from contextlib import suppress
from weakref import WeakSet

from berry_tui.base.config import Config, load_config
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.own_code import STARTING_SECONDS, loaded_code
from berry_tui.host.connection import ConnectedClient
from berry_tui.host.host import Host
from berry_tui.host.replaced_files import ReplacedFiles
from berry_tui.host.upgrading import needs_migration
from berry_tui.protocol.greeting import OWN_FOLDER
from berry_tui.protocol.wire import Channel
from berry_tui.store.database import Database

REPLACED_SECONDS, STOPPED_SECONDS = 60, 5
"""How long outside effects in flight may take to end, when the host is replaced and when it is stopped."""
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 1, 60
"""Between tries to migrate a database that an older Berry still has open."""


class Server:
    def __init__(self, home: Home, *, exits_when_idle: bool) -> None:
        self.restarts = False
        """Once `serve` has returned, the process is to start again with the code that is in its folder now."""
        self._home = home
        self._exits_when_idle = exits_when_idle
        self._host: Host | None = None
        self._opening = asyncio.Lock()
        self._starting = True
        self._clients: WeakSet[ConnectedClient] = WeakSet()
        self._listening = -1
        self._files = ReplacedFiles(home)
        self._idle_timer: asyncio.TimerHandle | None = None
        self._loop = asyncio.get_running_loop()
        self._leaving = asyncio.Event()
        self._out_of_time = asyncio.Event()

    async def serve(self, listening: socket.socket) -> list[Channel]:
        """Returns the clients' connections, still open: their end tells them that the host is gone."""
        for number in (signal.SIGTERM, signal.SIGINT):
            self._loop.add_signal_handler(number, self.stop)
        self._listening = listening.fileno()
        server = await self._loop.create_unix_server(self._accept, sock=listening)
        # After an upgrade it would be too late to learn which code this process runs.
        self._loop.call_later(STARTING_SECONDS, loaded_code)
        await self._open_at_start()
        gc.freeze()
        gc.enable()
        self._changed()
        await self._leaving.wait()
        if self._host:
            await self._finish_effects(self._host)
        server.close()
        clients = list(self._clients)
        for client in clients:
            client.hush()
        if self._host:
            await self._host.close()
        return [client.channel for client in clients]

    async def open_host(self) -> Host:
        async with self._opening:
            if not self._host:
                # A migration can take minutes, in which clients must still hear that the host is alive.
                warning = await asyncio.to_thread(_migrate, self._home) if needs_migration(self._home) else ""
                self._host = await Host.open(self._home, hosted=True)
                self._host.services.database.warning += warning
                self._host.on_change = self._changed
                await self._host.restore()
        return self._host

    def stop(self) -> None:
        """Leave for good, even if a restart is under way."""
        self.restarts = False
        self._leave_within(STOPPED_SECONDS)

    def make_way(self, folder: str) -> None:
        """Leave for a successor whose code is in `folder`. If that is the host's own, restart with it instead."""
        if not self._leaving.is_set():
            self.restarts = folder == OWN_FOLDER
            self._leave_within(REPLACED_SECONDS)

    def check_files(self) -> None:
        if self._files.due and not self._leaving.is_set() and self._files.new_code_is_ready():
            self.make_way(OWN_FOLDER)

    def woke(self, descriptors: list[int]) -> None:
        """Check for replaced files, unless a client woke the host: its commands do that, and a greeting must not."""
        if self._files.due:
            sockets = {self._listening, *(client.channel.descriptor for client in self._clients)}
            if sockets.isdisjoint(descriptors):
                self.check_files()

    async def _open_at_start(self) -> None:
        """If this fails, each client is told when it asks for something.

        A migration is tried until it succeeds, since schedules must go on even if no client comes.
        """
        pause = FIRST_PAUSE_SECONDS
        while not self._leaving.is_set():
            with suppress(Failure):
                await self.open_host()
            if self._host or not needs_migration(self._home):
                break
            gc.enable()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._leaving.wait(), pause)
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
        self._starting = False

    async def _finish_effects(self, host: Host) -> None:
        draining = asyncio.create_task(host.services.effects.drain(REPLACED_SECONDS))
        waits = [draining, asyncio.create_task(self._out_of_time.wait())]
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        for wait in waits:
            wait.cancel()

    def _accept(self) -> Channel:
        client = ConnectedClient(self)
        self._clients.add(client)
        self._changed()
        return client.channel

    def _leave_within(self, seconds: float) -> None:
        self._leaving.set()
        self._loop.call_later(seconds, self._out_of_time.set)

    def _changed(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
            self._idle_timer = None
        if self._exits_when_idle and self._idle:
            try:
                config = load_config(self._home)
            except Failure:
                config = Config()
            self._idle_timer = self._loop.call_later(config.host.idle_seconds, self._leave_if_idle)

    @property
    def _idle(self) -> bool:
        return not self._starting and (not self._host or self._host.idle)

    def _leave_if_idle(self) -> None:
        if self._idle and not self._leaving.is_set():
            self._leave_within(0)


def _migrate(home: Home) -> str:
    """Gives what the person should be warned of. It blocks, so it is called in a thread."""

    async def open_and_close() -> str:
        database = await Database.open(home.database)
        await database.close()
        return database.warning

    return asyncio.run(open_and_close())
