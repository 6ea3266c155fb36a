"""A client of a host in the same process."""

import asyncio
import os
from contextlib import suppress
from typing import cast

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.host.host import Host
from berry_tui.host.watching import Peer
from berry_tui.protocol.client import Client
from berry_tui.protocol.commands import Command, Result


class LocalClient(Client):
    """Given a home, it opens a host on first use and closes it with itself, leaving nothing running."""

    def __init__(self, host: Host | Home) -> None:
        super().__init__()
        self._peer = Peer(self.deliver, os.environ)
        self._given = host
        self._opening: asyncio.Task[Host] | None = None
        self._closed = False

    async def _host(self) -> Host:
        if isinstance(self._given, Host):
            return self._given
        if self._closed:  # Nothing would close the host that this opened.
            raise Failure("closed", "Berry has closed this connection. Open another.")
        self._opening = self._opening or asyncio.create_task(Host.open(self._given))
        return await asyncio.shield(self._opening)

    async def request(self, command: Command[Result]) -> Result:
        host = await self._host()
        host.join(self._peer)
        return cast(Result, await host.handle(self._peer, command))

    async def close(self) -> None:
        self._closed = True
        if isinstance(self._given, Host):
            self._given.leave(self._peer)
        elif self._opening:
            opening, self._opening = self._opening, None
            with suppress(Failure):
                await (await opening).close()
