"""A session that this process owns: its journal, and what its runs share."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from msgspec.structs import asdict, replace

from berry_tui.base.values import JsonObject
from berry_tui.protocol.events import Configured, Event, Noted
from berry_tui.protocol.state import SessionState
from berry_tui.protocol.values import Settings
from berry_tui.runtime.activity import Activity
from berry_tui.runtime.builds import Builds
from berry_tui.runtime.mcp import McpServers
from berry_tui.runtime.redacting import redact
from berry_tui.runtime.services import Services
from berry_tui.runtime.setup import Setup
from berry_tui.runtime.talking.residents import Conversations
from berry_tui.store.history import History
from berry_tui.store.journal import Journal

if TYPE_CHECKING:  # These two are built on a session, which only holds them.
    from berry_tui.runtime.agent import Agent
    from berry_tui.runtime.run import Run


class Session:
    def __init__(self, services: Services, state: SessionState, agent: Callable[["Session"], "Agent"]) -> None:
        self.services = services
        self.state = state
        self.id = state.id
        self.clock = services.clock
        self.journal = Journal(services.database, state, services.clock.now, hosted=services.hosted)
        self.flush = self.journal.flush
        self.history = History(services.database, state.id)
        self.activity = Activity(self.journal, services.clock)
        self.setup = Setup(services, self.journal)
        self.mcp = McpServers(services, self.setup, self.notice)
        self.builds = Builds(services, self.journal)
        self.conversations = Conversations(self.journal, self.history)
        self.runs: dict[str, Run] = {}
        """Those of `state.runs` that are running here."""
        self.attended = True
        """Someone can be asked, now or later."""
        self.closed = False
        self.tool_memory: JsonObject = {}
        self.writers: dict[str, dict[str, Callable[[], None]]] = {}
        """For each thing that tools are changing, the calls in line for it and what wakes each."""
        self.policy_changes = 0
        self.asking: list[Callable[[], None]] = []
        """Wakes each call that waits for permission."""
        self._noticed: set[str] = set()
        self.agent = agent(self)

    def record(self, event: Event, *, synced: bool = False) -> None:
        if not self.state.seq:
            self.journal.record(Configured(self.state.settings))
        redact(event)
        self.journal.record(event, synced=synced)

    def notice(self, text: str) -> None:
        """Tell the person once. A session that is not stored yet is told on its first turn."""
        if self.state.seq and text not in self._noticed:
            self._noticed.add(text)
            self.record(Noted(text, shown=True))

    def policy_changed(self) -> None:
        self.policy_changes += 1
        for wake in self.asking:
            wake()

    def configure(self, settings: Settings) -> None:
        """Take the values that are set. The folder stays, and a model takes the place of scripted replies."""
        current = self.state.settings
        changes = {name: value for name, value in asdict(settings).items() if value}
        changes |= {"folder": current.folder or settings.folder, "limits": current.limits | settings.limits}
        if settings.model:
            changes["replies"] = settings.replies
        merged = replace(current, **changes)
        self.setup.use_settings(merged)
        if merged != current and self.state.seq:
            self.record(Configured(merged))
        self.state.settings = merged

    def close(self) -> list[asyncio.Task[Any]]:
        """Stop everything and record no more, as a crash would. The tasks returned have yet to unwind."""
        self.closed = True
        self.journal.close()
        self.mcp.let_go()
        return self.activity.cancel()
