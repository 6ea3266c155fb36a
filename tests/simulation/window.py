"""A client of the simulated host, with a shell's variables of its own."""

import asyncio

from berry_tui.host.watching import Peer
from berry_tui.protocol.client import Client
from berry_tui.protocol.follower import Follower

SESSION = "simulated"


class _Client(Client):
    def __init__(self, host, variables):
        super().__init__()
        self._host = host
        self._peer = Peer(self.deliver, variables)

    async def request(self, command):
        self._host.join(self._peer)
        return await self._host.handle(self._peer, command)

    async def close(self):
        self._host.leave(self._peer)


class Window(Follower):
    def __init__(self, host, variables):
        self.stirred = asyncio.Event()
        super().__init__(_Client(host, variables), lambda frame: None, self.stirred.set)

    async def __aenter__(self):
        return self

    async def __aexit__(self, *raised):
        await self.close()

    async def do(self, command, *arguments, **fields):
        return await self.request(command(SESSION, *arguments, **fields))

    async def wait(self, condition):
        """Unlike `until`, it goes on waiting when the session reports a problem."""
        self.catch_up()
        while not (found := condition()):
            self.stirred.clear()
            await self.stirred.wait()
        return found
