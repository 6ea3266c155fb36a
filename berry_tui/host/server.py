"""The background host's life: it serves a socket until it is stopped, replaced, or has been idle for a while."""

import asyncio
import gc
import logging
import signal
import socket
from contextlib import suppress
from weakref import WeakSet

from berry_tui.base.config import Config, load_config
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.host.connection import STOPPED_SECONDS, Connection
from berry_tui.host.host import Host
from berry_tui.protocol.wire import Channel

log = logging.getLogger(__name__)


class Server:
    def __init__(self, home: Home, *, exits_when_idle: bool) -> None:
        self._home = home
        self._exits_when_idle = exits_when_idle
        self._host: Host | None = None
        self._opening = asyncio.Lock()
        self._connections: WeakSet[Connection] = WeakSet()
        self._idle_timer: asyncio.TimerHandle | None = None
        self._loop = asyncio.get_running_loop()
        self._stopping: asyncio.Future[float] = self._loop.create_future()

    async def serve(self, listening: socket.socket) -> list[Channel]:
        """Returns the clients' connections, still open: their end tells them that the host is gone."""
        for number in (signal.SIGTERM, signal.SIGINT):
            self._loop.add_signal_handler(number, self._stop, STOPPED_SECONDS)
        server = await self._loop.create_unix_server(self._accept, sock=listening)
        with suppress(Failure):  # Each client is told when it asks for something.
            await self._open_host()
        gc.freeze()
        gc.enable()
        self._changed()
        patience = await self._stopping
        server.close()
        if self._host:
            await self._host.services.effects.drain(patience)
        connections = list(self._connections)
        for connection in connections:
            connection.hush()
        if self._host:
            await self._host.close()
        return [connection.channel for connection in connections]

    def _accept(self) -> Channel:
        connection = Connection(self._open_host, self._stop)
        self._connections.add(connection)
        self._changed()
        return connection.channel

    async def _open_host(self) -> Host:
        async with self._opening:
            if not self._host:
                self._host = await Host.open(self._home, hosted=True)
                self._host.on_change = self._changed
                await self._host.restore()
        return self._host

    def _stop(self, patience: float) -> None:
        if not self._stopping.done():
            self._stopping.set_result(patience)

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
        return not self._host or self._host.idle

    def _leave_if_idle(self) -> None:
        if self._idle:
            self._stop(0)
