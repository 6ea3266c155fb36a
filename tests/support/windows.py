"""Clients of the background host."""

import asyncio
from contextlib import asynccontextmanager

from berry_tui.protocol import commands
from berry_tui.protocol.events import Replied
from berry_tui.protocol.follower import Follower
from berry_tui.protocol.frames import Snapshot, Update
from berry_tui.protocol.socket_client import SocketClient
from berry_tui.protocol.values import Settings
from berry_tui.protocol.wire import encode
from tests.support.hosts import fork_host


class Window(Follower):
    def __init__(self, home, may_start=True):
        self.frames = []
        starting = fork_host(home) if may_start else None
        super().__init__(SocketClient(home, starting=starting, may_start=may_start, catch_up=True), self.frames.append)

    @property
    def events(self):
        pages = (f.page if isinstance(f, Snapshot) else f for f in self.frames if isinstance(f, Snapshot | Update))
        return [event for page in pages for event in page.events]

    @property
    def replies(self):
        return [event.text for event in self.events if isinstance(event, Replied) and event.shown and event.text]

    async def do(self, command, *arguments, **fields):
        return await self.client.request(command(self.state.id, *arguments, **fields))

    async def wait(self, condition):
        await asyncio.wait_for(self.until(condition), 30)


@asynccontextmanager
async def window(home, workspace, session="", agent="chat", may_start=True, **fields):
    opened = Window(home, may_start=may_start)
    try:
        await opened.open(commands.Open(Settings(str(workspace), agent, (str(workspace),)), session, **fields))
        yield opened
    finally:
        await opened.close()


def framed(message):
    data = encode(message)
    return len(data).to_bytes(4) + data
