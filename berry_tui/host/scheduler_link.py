"""A foreground process's link to the background host, which alone fires schedules.

It connects before a schedule is stored and leaves once that is on disk. The host looks at its schedules whenever a
client leaves, so it finds this one even if the process dies in between.
"""

import asyncio
import logging
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.host_process import host_lock
from berry_tui.protocol.commands import ServeWebhooks, Wake
from berry_tui.protocol.values import Schedule
from berry_tui.store.database import Database

if TYPE_CHECKING:
    from berry_tui.protocol.socket_client import SocketClient

log = logging.getLogger(__name__)


class SchedulerLink:
    def __init__(self, home: Home, database: Database) -> None:
        self._home = home
        self._database = database
        self._client: SocketClient | None = None
        self._turn = asyncio.Lock()
        self._waking: set[asyncio.Task[None]] = set()

    async def reach(self) -> None:
        async with self._turn:
            with suppress(Failure):  # The schedule is stored all the same, and `wake` says what is wrong.
                await self._ask_to_look()

    async def serve_webhooks(self) -> int:
        async with self._turn:
            return await self._connected().request(ServeWebhooks())

    def wake(self) -> None:
        task = asyncio.create_task(self._wake())
        self._waking.add(task)
        task.add_done_callback(self._waking.discard)

    def triggers_changed(self, schedules: Iterable[Schedule]) -> None:
        """Tell a host that runs, if any of these is a trigger. One that starts later reads them anyway."""
        if any(one.trigger for one in schedules) and host_lock(self._home).holder():
            self.wake()

    async def close(self) -> None:
        await asyncio.gather(*self._waking)
        await self._leave()

    async def _wake(self) -> None:
        async with self._turn:
            with suppress(Failure):  # Then what was not stored needs no firing.
                await self._database.flush()
            try:
                await self._ask_to_look()
            except Failure as failure:
                log.error("The schedule is stored, but fires only once the host runs. %s", failure.message)
            finally:
                await self._leave()

    async def _ask_to_look(self) -> None:
        await self._connected().request(Wake())

    def _connected(self) -> "SocketClient":
        from berry_tui.protocol.socket_client import SocketClient

        self._client = self._client or SocketClient(self._home)
        return self._client

    async def _leave(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.close()
