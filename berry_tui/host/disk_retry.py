"""Retrying after the disk has failed. The background host does so by itself, since nobody may be there to ask."""

import asyncio
import shutil
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from berry_tui.base.failure import Failure

ROOM_BYTES = 1 << 20
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 1.0, 3600.0
CALM_SECONDS = 900
"""A failure this long after the last try is a new one."""


class DiskRetry:
    def __init__(self, folder: Path, go_on: Callable[[], Awaitable[None]]) -> None:
        self.waiting = False
        self._folder = folder
        self._go_on = go_on
        self._pause = FIRST_PAUSE_SECONDS
        self._tried = -float("inf")
        self._task: asyncio.Task[None] | None = None

    def begin(self) -> None:
        if not self.waiting:
            # Each try may pay for a reply that cannot be stored.
            again = time.monotonic() - self._tried < CALM_SECONDS
            self._pause = min(2 * self._pause, LONGEST_PAUSE_SECONDS) if again else FIRST_PAUSE_SECONDS
            self.waiting, self._task = True, asyncio.create_task(self._try())

    def close(self) -> None:
        if self._task:
            self._task.cancel()

    async def _try(self) -> None:
        await asyncio.sleep(self._pause)
        with suppress(OSError):
            while shutil.disk_usage(self._folder).free < ROOM_BYTES:
                await asyncio.sleep(FIRST_PAUSE_SECONDS)
        self.waiting, self._tried = False, time.monotonic()
        with suppress(Failure):
            await self._go_on()
