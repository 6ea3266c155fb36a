"""Has each file trigger look at its files when the system reports a change. One watcher serves them all."""

import asyncio
import os
import time
from collections.abc import Mapping
from contextlib import suppress

from watchfiles import Change, awatch

from berry_tui.host.ownership import Owned, OwnedElsewhere
from berry_tui.host.scheduler import report
from berry_tui.host.triggers.pumps import Pumps
from berry_tui.host.triggers.watch import Watch
from berry_tui.runtime.services import Services
from berry_tui.store.listing import StandingTrigger

GATHER_MILLISECONDS = 500
"""How long the library gathers changes before it reports them."""
RETRY_SECONDS = 3


class Watcher:
    def __init__(self, services: Services, owned: Owned, pumps: Pumps) -> None:
        self._services = services
        self._owned = owned
        self._pumps = pumps
        self._started = time.time()
        self._watches: dict[str, Watch] = {}
        self._due: dict[str, float] = {}
        """When to look at each queue's files, by the monotonic clock."""
        self._changed = asyncio.Event()
        self._armed: set[tuple[str, int]] | None = set()
        """The folders that are listened to, or None if that must begin afresh."""
        self._by_folder: dict[str, list[str]] = {}
        self._listening: asyncio.Task[None] | None = None
        self._stopping = asyncio.Event()
        """Ends the listening. The library waits in a thread, which cancelling its task does not reach."""
        self._troubles: dict[str, str] = {}
        self._task = asyncio.create_task(self._run())

    def follow(self, triggers: Mapping[str, StandingTrigger]) -> None:
        """Watch for these triggers from now on, by their queues."""
        for queue, watch in list(self._watches.items()):
            if queue not in triggers or not triggers[queue].is_same(watch.standing):
                del self._watches[queue]
                self._changed.set()
        for queue in triggers.keys() - self._watches.keys():
            self._watches[queue] = Watch(self._services, self._owned, self._pumps, triggers[queue], self._started)
            self.stir(queue)

    def stir(self, queue: str, seconds: float = 0) -> None:
        if queue in self._watches:
            moment = time.monotonic() + seconds
            self._due[queue] = min(moment, self._due.get(queue, moment))
            self._changed.set()

    def close(self) -> list[asyncio.Task[None]]:
        self._task.cancel()
        self._stopping.set()
        return [task for task in (self._task, self._listening) if task]

    async def _run(self) -> None:
        while True:
            self._changed.clear()
            for queue in [queue for queue, moment in self._due.items() if moment <= time.monotonic()]:
                del self._due[queue]
                await self._look(queue)
            await self._arm()
            with suppress(TimeoutError):
                async with asyncio.timeout(min(self._due.values()) - time.monotonic() if self._due else None):
                    await self._changed.wait()

    async def _look(self, queue: str) -> None:
        if not (watch := self._watches.get(queue)):
            return
        try:
            if (seconds := await watch.look()) is not None:
                self.stir(queue, seconds)
        except OwnedElsewhere:
            self.stir(queue, RETRY_SECONDS)
        except Exception as error:  # noqa: BLE001 - It must not hold up the others.
            self._report(f"Trigger {watch.standing.schedule.id} waits", error)
            watch.forget()
            self.stir(queue, RETRY_SECONDS)

    def _report(self, what: str, error: Exception) -> None:
        if self._troubles.get(what) != str(error):
            self._troubles[what] = str(error)
            report(what, error)

    async def _arm(self) -> None:
        """Listen to the folders that matter now. All look again, since a change may have come in between."""
        self._by_folder = {}
        for queue, watch in self._watches.items():
            for folder, _ in watch.folders:
                self._by_folder.setdefault(folder, []).append(queue)
        if (folders := {folder for watch in self._watches.values() for folder in watch.folders}) == self._armed:
            return
        if self._listening:
            self._stopping.set()
            await asyncio.wait([self._listening])
        self._armed, self._listening, self._stopping = folders, None, asyncio.Event()
        if folders:
            self._listening = asyncio.create_task(self._listen(list(self._by_folder)))
            await asyncio.sleep(0)  # It sets up its watches before it first waits.
        for queue in self._watches:
            self.stir(queue)

    async def _listen(self, folders: list[str]) -> None:
        reports = awatch(
            *folders,
            watch_filter=None,
            debounce=GATHER_MILLISECONDS,
            step=GATHER_MILLISECONDS,
            stop_event=self._stopping,
            rust_timeout=0,
            recursive=False,
            ignore_permission_denied=True,
        )
        try:
            async for changes in reports:
                for change, path in changes:
                    self._hear(change, path)
        except Exception as error:  # noqa: BLE001 - Such as the system's limit on watches.
            if not isinstance(error, FileNotFoundError):
                self._report(f"Watched files are looked at only every {RETRY_SECONDS} s", error)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._stopping.wait(), RETRY_SECONDS)
        self._armed = None
        self._changed.set()

    def _hear(self, change: Change, path: str) -> None:
        if change is not Change.added and path in self._by_folder:
            for queue in self._by_folder[path]:
                self.stir(queue)
            if change is Change.deleted:
                self._armed = None  # A new folder in its place may have the same inode, but not its watch.
        is_folder = os.path.isdir(path)  # noqa: PTH112 - Path's own raises where it may not look.
        for queue in self._by_folder.get(path.rpartition("/")[0] or "/", ()):
            watch = self._watches.get(queue)
            if watch and (is_folder or watch.pattern.matches(os.path.relpath(path, watch.root))):
                self.stir(queue)
