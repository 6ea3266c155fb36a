"""What all the sessions of one process share."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from berry_tui.base.config import load_config
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home, shipped_agents
from berry_tui.language.sources import Sources
from berry_tui.models.pool import Models
from berry_tui.protocol.events import Posted
from berry_tui.protocol.values import Settings
from berry_tui.runtime.access.trust import Workspace
from berry_tui.runtime.clock import Clock, SystemClock
from berry_tui.runtime.environments import Vault
from berry_tui.runtime.steps.effects import Effects
from berry_tui.runtime.steps.tool_step import ToolStep
from berry_tui.scripts.checkers import CHECKERS
from berry_tui.scripts.interpreters import Interpreters
from berry_tui.store.database import Database
from berry_tui.store.spending import Spending
from berry_tui.tools.mcp.servers import Servers
from berry_tui.tools.sandbox.service import Sandboxes
from berry_tui.tools.tool import AnyTool, Tool

if TYPE_CHECKING:
    from berry_tui.tools.tracking.service import Tracking

REMEMBERED_SOURCES = 32


def routine_folders(home: Home, settings: Settings) -> tuple[Path, ...]:
    """In order of priority. Until they are trusted, a workspace's own agents come last and so replace none."""
    usual, own = (home.agents, shipped_agents()), Path(settings.folder, ".berry", "agents")
    first = own.is_dir() and Workspace(home, Path(settings.folder)).agents_first
    return (*map(Path, settings.paths), *((own, *usual) if first else (*usual, own)))


def open_sources(home: Home, folders: tuple[Path, ...], tools: Mapping[str, AnyTool]) -> Sources:
    return Sources(
        folders,
        libraries=home.folder("libraries"),
        checkers=CHECKERS,
        host_tools=tools,
        tool_paths=lambda: load_config(home).promptforge.tools,
        other_agents=_OtherAgents(home),
    )


class _OtherAgents:
    """Gives each declared agent's description. While the configuration is broken, the last good ones hold."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._last: dict[str, str] = {}

    def __call__(self) -> dict[str, str]:
        with suppress(Failure):
            self._last = {name: agent.description for name, agent in load_config(self._home).agents.items()}
        return self._last


async def _nothing() -> None:
    pass


@dataclass
class Services:
    home: Home
    database: Database
    models: Models
    interpreters: Interpreters
    tools: Mapping[str, Tool[ToolStep]]
    clock: Clock
    hosted: bool
    """This is the background host."""
    effects: Effects = field(default_factory=Effects)
    reach_scheduler: Callable[[], Awaitable[None]] = _nothing
    """Awaited before a schedule is made active, since another process may be the one that fires it."""
    serve_webhooks: Callable[[], Awaitable[int]] | None = None
    """Has the background host listen for them, and gives its port. A rehearsal has none."""
    deliver: Callable[[str, Posted], Awaitable[None]] = field(init=False)
    """Gives a message to another session. The host sets it."""

    def __post_init__(self) -> None:
        self.mcp = Servers(self.home)
        self.sandboxes = Sandboxes(self.home, lambda: self.tracking)
        self.vault = Vault(self.home)
        self.spending = Spending(self.database, self.clock.now)
        self._sources = lru_cache(REMEMBERED_SOURCES)(partial(open_sources, self.home, tools=self.tools))

    @cached_property
    def tracking(self) -> "Tracking":
        from berry_tui.tools.tracking.service import Tracking

        return Tracking(self.home)

    async def stop_tracking(self) -> None:
        if "tracking" in vars(self):
            await asyncio.to_thread(self.tracking.close)

    def first_schedule_notice(self) -> str:
        """Once for each home, an offer to start the host at login. A rehearsal's schedules are not real ones."""
        from berry_tui.base.login_service import first_schedule_notice

        return first_schedule_notice(self.home) if isinstance(self.clock, SystemClock) else ""

    def sources(self, settings: Settings) -> Sources:
        return self._sources(routine_folders(self.home, settings))
