"""What all the sessions of one process share."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path

from berry_tui.base.config import load_config
from berry_tui.base.home import Home, shipped
from berry_tui.language.sources import Sources
from berry_tui.models.pool import Models
from berry_tui.protocol.values import Settings
from berry_tui.runtime.access.trust import Workspace
from berry_tui.runtime.clock import Clock
from berry_tui.scripts.checkers import CHECKERS
from berry_tui.scripts.sandbox import Sandbox
from berry_tui.store.database import Database
from berry_tui.tools.mcp.servers import Servers
from berry_tui.tools.tool import HostTool

REMEMBERED_SOURCES = 32


def routine_folders(home: Home, settings: Settings) -> tuple[Path, ...]:
    """In order of priority. Until they are trusted, a workspace's own agents come last and so replace none."""
    usual, own = (home.agents, shipped("agents")), Path(settings.folder, ".berry", "agents")
    first = own.is_dir() and Workspace(home, Path(settings.folder)).agents_first
    return (*map(Path, settings.paths), *((own, *usual) if first else (*usual, own)))


def open_sources(home: Home, folders: tuple[Path, ...], tools: Mapping[str, HostTool]) -> Sources:
    return Sources(
        folders,
        libraries=home.folder("libraries"),
        checkers=CHECKERS,
        host_tools=tools.__contains__,
        tool_paths=lambda: load_config(home).promptforge.tools,
    )


class Effects:
    """The outside effects in flight, so that a host can stop without cutting one short."""

    def __init__(self) -> None:
        self._count = 0
        self._draining = False
        self._none = asyncio.Event()

    @asynccontextmanager
    async def one(self) -> AsyncIterator[None]:
        if self._draining:
            await asyncio.Future()  # The next host does it.
        self._count += 1
        self._none.clear()
        try:
            yield
        finally:
            self._count -= 1
            if not self._count:
                self._none.set()

    async def drain(self, seconds: float) -> None:
        self._draining = True
        if self._count:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._none.wait(), seconds)


async def _nothing() -> None:
    pass


@dataclass
class Services:
    home: Home
    database: Database
    models: Models
    sandbox: Sandbox
    tools: Mapping[str, HostTool]
    clock: Clock
    hosted: bool
    """This is the background host."""
    effects: Effects = field(default_factory=Effects)
    reach_scheduler: Callable[[], Awaitable[None]] = _nothing
    """Awaited before a schedule is made active, since another process may be the one that fires it."""

    def __post_init__(self) -> None:
        self.mcp = Servers(self.home)
        self._sources = lru_cache(REMEMBERED_SOURCES)(partial(open_sources, self.home, tools=self.tools))

    def sources(self, settings: Settings) -> Sources:
        return self._sources(routine_folders(self.home, settings))
