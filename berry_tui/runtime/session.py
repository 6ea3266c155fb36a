"""A session that this process owns: its journal, its runs, and what they share."""

import asyncio
import os
import time
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from berry_tui.base.config import Config, Permissions, load_config
from berry_tui.base.failure import Failure
from berry_tui.base.key_variables import remember_keys, secret_names
from berry_tui.base.masking import SHORTEST_KEY
from berry_tui.base.values import JsonObject
from berry_tui.language.build import Build
from berry_tui.models.catalog import Catalog
from berry_tui.models.scripted import ReplyScript
from berry_tui.protocol.events import Configured, Event, Noted
from berry_tui.protocol.frames import Progress, Stalled
from berry_tui.protocol.state import SessionState
from berry_tui.protocol.values import Settings
from berry_tui.runtime.access.trust import Workspace
from berry_tui.runtime.agent import Agent
from berry_tui.runtime.builtin.processes import process_ended, stop_with_command
from berry_tui.runtime.linking import Linked
from berry_tui.runtime.redacting import redact
from berry_tui.runtime.run import Run
from berry_tui.runtime.schedules import occurrence_ended
from berry_tui.runtime.served import Served
from berry_tui.runtime.services import Services
from berry_tui.runtime.shell import share_output
from berry_tui.runtime.talking.compacting import is_compaction
from berry_tui.runtime.talking.conversation import Conversation
from berry_tui.runtime.tool_step import ToolStep
from berry_tui.store.history import History
from berry_tui.store.journal import Journal
from berry_tui.store.records import keep_build, kept_build

BREATH_SECONDS = 0.002


class Session:
    def __init__(self, services: Services, state: SessionState) -> None:
        self.services = services
        self.state = state
        self.id = state.id
        self.clock = services.clock
        self.journal = Journal(services.database, state, services.clock.now, hosted=services.hosted)
        self.history = History(services.database, state.id)
        self.flush = self.journal.flush
        self.agent = Agent(self)
        self.runs: dict[str, Run] = {}
        """Those of `state.runs` that are running here."""
        self.attended = True
        self.closed = False
        self.on_quiet: Callable[[], None] = lambda: None
        self.tool_memory: JsonObject = {}
        self.writers: dict[str, dict[str, ToolStep]] = {}
        """For each thing that tools are changing, the calls in line for it."""
        self.script: ReplyScript | None = None
        self.served = Served(self)
        self.policy_changes = 0
        self.asking: list[Callable[[], None]] = []
        """Wakes each call that waits for permission."""
        self.environment: Mapping[str, str] = os.environ
        """With its keys. A child gets `child_environment`."""
        self._workspace: Workspace | None = None
        self._noticed: set[str] = set()
        self._catalog: Catalog | None = None
        self._config: Config | None = None
        self._linked: Linked | None = None
        self._kept_revision = ""
        self._conversations: dict[str, Conversation] = {}
        self._tasks: set[asyncio.Task[Any]] = set()
        self._active = 0
        self._breathed = 0.0

    @property
    def quiet(self) -> bool:
        """Nothing will happen until the person acts."""
        return not self._active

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
        """Take the values that are set."""
        changes = {name: value for name, value in msgspec.structs.asdict(settings).items() if value}
        current = self.state.settings
        changes |= {"folder": current.folder or settings.folder, "limits": current.limits | settings.limits}
        if settings.replies and (not self.script or settings.replies != current.replies):
            self.script = ReplyScript.load(Path(settings.replies))
        elif settings.model:
            changes["replies"], self.script = settings.replies, self.script if settings.replies else None
        merged = msgspec.structs.replace(current, **changes)
        if merged != current and self.state.seq:
            self.record(Configured(merged))
        self.state.settings = merged
        self._catalog = None

    def use_environment(self, environment: Mapping[str, str]) -> None:
        if environment is not self.environment:
            self.environment, self._catalog, self.served = environment, None, Served(self)
        with suppress(Failure):  # A broken configuration is reported to whatever needs it.
            self._keys()

    def _keys(self) -> list[str]:
        return remember_keys(self.config, self.environment)

    def child_environment(self) -> dict[str, str]:
        names, keys = secret_names(self.config), [key for key in self._keys() if len(key) >= SHORTEST_KEY]
        variables = ((name, value) for name, value in self.environment.items() if name not in names)
        return {name: value for name, value in variables if not any(key in value for key in keys)}

    def refresh(self) -> None:
        """Read the configuration again. Until the next time, running work keeps what it has."""
        config, workspace = load_config(self.services.home), self._read_workspace()
        self._config, self._workspace, self._catalog, self.served = config, workspace, None, Served(self)
        self._keys()

    def _read_workspace(self) -> Workspace:
        return Workspace(self.services.home, Path(self.state.settings.folder))

    @property
    def workspace(self) -> Workspace:
        if self._workspace is None:
            self._workspace = self._read_workspace()
        return self._workspace

    @property
    def permissions(self) -> Permissions:
        own, brought = self.config.permissions, self.workspace.permissions
        return Permissions(own.allow + brought.allow, own.deny + brought.deny)

    @property
    def config(self) -> Config:
        if self._config is None:
            self._config = load_config(self.services.home)
        return self._config

    @property
    def catalog(self) -> Catalog:
        if self._catalog is None:
            settings = self.state.settings
            if settings.replies and not self.script:
                self.script = ReplyScript.load(Path(settings.replies))
            self._catalog = self.services.models.catalog(
                self.config,
                self.environment,
                model=settings.model,
                script=self.script,
                progress=lambda label, done, total: self.journal.tell(Progress(label, done, total)),
            )
        return self._catalog

    def link(self, entry: str) -> Linked:
        """The current source of a routine and all that it reaches."""
        build = self.services.sources(self.state.settings).build(entry)
        if not self._linked or self._linked.build is not build:
            self._linked = Linked(build, self.services.tools)
        return self._linked

    async def link_revision(self, revision: str) -> Linked:
        if self._linked and self._linked.revision == revision:
            return self._linked
        await self.flush()
        return Linked(Build.load(await kept_build(self.services.database, self.id, revision)), self.services.tools)

    def keep(self, linked: Linked) -> None:
        if linked.revision != self._kept_revision:
            keep_build(self.services.database, self.id, linked.revision, linked.build.dump())
            self._kept_revision = linked.revision

    async def conversation(self, thread: str, *, before: int) -> Conversation:
        if thread not in self._conversations:
            await self.flush()
            conversation = Conversation()
            for event in await self.history.thread(thread, before):
                conversation.apply(event)
            self._conversations[thread] = conversation
        return self._conversations[thread]

    def extend_conversation(self, event: Event) -> None:
        """With an event that another run has recorded for it."""
        if event.thread in self._conversations:
            self._conversations[event.thread].apply(event)

    def run_ended(self, run: Run) -> None:
        del self.runs[run.id]
        self.count_active(0)  # A run that is cancelled while it waits changes no count, yet leaves the session quiet.
        ended = run.root.outcome
        assert ended
        if run.root.is_main:
            if ended.error or run.restored_at:
                # A stopped run did not hear its last events, nor a restored one another's summary.
                self.forget_conversations()
            stop_with_command(self, run.started)
            self.agent.run_ended(ended)
        elif is_compaction(run.started):
            self.agent.wake()
        elif run.started.schedule:
            occurrence_ended(self, run.started.schedule, ended.error)
        elif run.started.source == "process":
            process_ended(self, run.started, ended)
        elif run.started.source == "shell":
            with suppress(Failure):  # The agent's port may refuse it. The person has seen it all the same.
                share_output(self, run.started, ended)

    def forget_conversations(self) -> None:
        self._conversations.clear()

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def work_on(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Do something outside any step, during which the session is not quiet."""
        self.count_active(1)
        task = self.spawn(work)
        task.add_done_callback(lambda _: self.count_active(-1))
        return task

    async def until(self, condition: Callable[[], bool]) -> None:
        """Wait, outside any step, for a condition on the state. It fails if the session closes first."""
        if condition():
            return
        met = asyncio.Event()

        def hear(frame: object) -> None:
            if condition():
                met.set()

        async def wait() -> None:
            await met.wait()

        self.journal.listeners.append(hear)
        try:
            await asyncio.wait([self.spawn(wait())])
        finally:
            self.journal.listeners.remove(hear)
        await self.flush()

    @contextmanager
    def alarm(self, moment: float, ring: Callable[[], None]) -> Iterator[Callable[[], bool]]:
        """Gives a way to ask whether `moment` has come."""
        rung = False

        async def wait() -> None:
            nonlocal rung
            await self.clock.sleep_until(moment)
            rung = True
            ring()

        task = self.work_on(wait())
        try:
            yield lambda: rung
        finally:
            task.cancel()

    async def breathe(self) -> None:
        """Let other work and the disk have their turn, if they have not had one lately."""
        if (now := time.monotonic()) - self._breathed > BREATH_SECONDS:
            self._breathed = now
            await asyncio.sleep(0)
            await self.services.database.keep_up()

    def count_active(self, change: int) -> None:
        self._active += change
        if self.quiet and not self.closed:
            self.spawn(self._announce_quiet())

    async def _announce_quiet(self) -> None:
        seq = -1
        while self.quiet and seq != self.state.seq:
            seq = self.state.seq
            await self.flush()
        if self.quiet:
            self.journal.tell(Stalled(seq))
            self.on_quiet()

    def close(self) -> list[asyncio.Task[Any]]:
        """Stop everything and record no more, as a crash would. The tasks returned have yet to unwind."""
        self.closed = True
        self.journal.close()
        for task in self._tasks:
            task.cancel()
        return list(self._tasks)
