"""The open sandboxes of one process. Scopes with the same map share one, so a command can reach another's server."""

import asyncio
import os
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.paths import lies_in
from berry_tui.tools.launch import Launch, Running
from berry_tui.tools.scope import Scope
from berry_tui.tools.tool import ToolContext

if TYPE_CHECKING:
    from berry_tui.tools.sandbox.map import Map
    from berry_tui.tools.sandbox.site import Site
    from berry_tui.tools.tracking.service import Tracking

IDLE_SECONDS = 600
"""A sandbox in which nothing has run for this long is closed. The next command opens it again."""


class Sandboxes:
    def __init__(self, home: Home, tracking: Callable[[], "Tracking"]) -> None:
        self.allowed_writes = 0
        """Counts the calls that have been allowed to write where no sandboxed command may."""
        self._home = home
        self._tracking = tracking
        self._sites: dict[object, asyncio.Task[Site]] = {}
        self._timers: dict[object, asyncio.TimerHandle] = {}
        self._chores: set[asyncio.Future[None]] = set()
        self._pruned = False

    async def prove(self, scope: Scope) -> None:
        """Return once the scope's sandbox is open and has passed its probes. Otherwise fail, and say why."""
        await self._site(scope)

    async def start(self, context: Callable[[], ToolContext], launch: Launch) -> Running:
        from berry_tui.tools.sandbox.command import Command

        try:
            site = await self._site(context().scope)
        except Failure as failure:
            raise Failure(failure.code, f"The command was not run, as it has no sandbox: {failure.message}.") from None
        command = Command(site, context, launch, lambda: self.allowed_writes, self._site)
        await command.start()
        return command

    async def why_guarded(self, scope: Scope, paths: Collection[str]) -> str:
        """Why a command could not change these real paths, or all that is in them. A file tool must then ask."""
        covers = await asyncio.to_thread((await self._site(scope)).covers, scope)
        around = (why for one, why in covers.absent.items() if any(lies_in(path, one) for path in paths))
        touched = (
            why
            for one, why in covers.read_only.items()
            if any(lies_in(path, one) or lies_in(one, path) for path in paths)
        )
        return next(touched, "") or next(around, "")

    async def _site(self, scope: Scope) -> "Site":
        from berry_tui.tools.sandbox.map import map_of
        from berry_tui.tools.sandbox.obstacles import NO_SANDBOX, check_possible
        from berry_tui.tools.sandbox.site import Site

        map = map_of(scope, self._home)
        if (site := _opened(self._sites.get(key := _key(map)))) and site.box.alive:
            self._close_later(key)
            return site
        check_possible(scope, self._home)
        try:
            self._home.folder()
            map.own.make()
        except OSError as error:
            raise Failure(NO_SANDBOX, f"{error.filename} cannot be made: {error.strerror}") from error
        if not self._pruned:
            self._pruned = True
            self._do(asyncio.ensure_future(asyncio.to_thread(map.own.remove_unused_siblings)))
        if (key := _key(map)) not in self._sites or self._sites[key].done():
            self._close(key)
            self._sites[key] = asyncio.create_task(
                Site.open(scope, map, self._home, self._tracking(), self._open_sites)
            )
            self._sites[key].add_done_callback(_opened)  # Its caller may have gone by the time that it fails.
        self._close_later(key)
        return await asyncio.shield(self._sites[key])

    def _open_sites(self) -> Iterator["Site"]:
        return filter(None, map(_opened, self._sites.values()))

    def _close_later(self, key: object) -> None:
        def look() -> None:
            if (site := _opened(self._sites.get(key))) and site.tenants:
                self._close_later(key)
            else:
                self._close(key)

        if key in self._timers:
            self._timers[key].cancel()
        self._timers[key] = asyncio.get_running_loop().call_later(IDLE_SECONDS, look)

    def _close(self, key: object) -> None:
        if key in self._timers:
            self._timers.pop(key).cancel()
        if opening := self._sites.pop(key, None):
            opening.cancel()
            self._do(asyncio.create_task(_close_site(opening)))

    def _do(self, chore: asyncio.Future[None]) -> None:
        self._chores.add(chore)
        chore.add_done_callback(self._chores.discard)

    async def forget(self, folder: Path) -> None:
        """For a workspace that is about to be removed: end its commands, and remove its scratch folder and caches."""
        from berry_tui.tools.sandbox.own_folders import OwnFolders

        real = os.path.realpath(folder)
        for key, site in [(key, _opened(opening)) for key, opening in self._sites.items()]:
            if site and site.map.projects[0] == real:
                self._close(key)
        await asyncio.gather(*self._chores, return_exceptions=True)
        await asyncio.to_thread(OwnFolders.of(self._home, real).remove)

    async def close(self) -> None:
        for key in list(self._sites):
            self._close(key)
        await asyncio.gather(*self._chores, return_exceptions=True)


def _key(map: "Map") -> object:
    """A mount stays with its folder. So a folder that has been replaced needs a new sandbox, as another map does."""
    inodes = []
    for path in (*map.projects, map.own.scratch, map.own.tmp, map.own.caches):
        with suppress(OSError):
            inodes.append(os.stat(path).st_ino)
    return map.projects, frozenset(map.zones.items()), frozenset(map.links.items()), tuple(inodes)


def _opened(opening: "asyncio.Future[Site] | None") -> "Site | None":
    return opening.result() if opening and opening.done() and not (opening.cancelled() or opening.exception()) else None


async def _close_site(opening: "asyncio.Task[Site]") -> None:
    await asyncio.wait([opening])
    if site := _opened(opening):
        await site.close()
