"""A session's builds: the current source for a new run, and the stored revision for one that goes on."""

from collections.abc import Callable, Mapping

from berry_tui.base.failure import Failure
from berry_tui.language.build import Build
from berry_tui.language.routine import Routine
from berry_tui.language.sources import Sources
from berry_tui.protocol.values import Settings
from berry_tui.runtime.linking import Linked
from berry_tui.runtime.revisions import NO_SOURCE, current_source, is_same, on_old_source
from berry_tui.runtime.workers import FoundWorkers
from berry_tui.store.journal import Journal
from berry_tui.store.records import keep_build, kept_build
from berry_tui.tools.tool import AnyTool


class Builds:
    def __init__(
        self,
        journal: Journal,
        sources: Callable[[Settings], Sources],
        tools: Mapping[str, AnyTool],
        workers: FoundWorkers,
    ) -> None:
        self.workers = workers
        self._journal = journal
        self._state = journal.state
        self._sources = sources
        self._tools = tools
        self._last: Linked | None = None
        self._kept: set[str] = set()

    def agents(self) -> dict[str, str]:
        """The description of each agent that can be started, by name."""
        own = dict(self._sources(self._state.settings).agents())
        return own | {name: one.description for name, one in self.workers.find().items() if name not in own}

    def current(self, entry: str) -> Linked:
        """The source of a routine and all that it reaches, as it is on disk now."""
        build = self._build(entry)
        if not self._last or self._last.build is not build:
            self._last = Linked(build, self._tools)
        return self._last

    def _build(self, entry: str) -> Build:
        sources = self._sources(self._state.settings)
        try:
            build = sources.build(entry)
        except Failure as failure:
            if failure.code != "build" and (alone := self.workers.alone(entry, sources)):
                return alone
            raise
        return self.workers.add_to(build)

    async def stored(self, revision: str) -> Linked:
        if self._last and self._last.revision == revision:
            return self._last
        await self._journal.flush()
        dump = await kept_build(self._journal.database, self._state.id, revision)
        return Linked(Build.load(dump), self._tools)

    async def successor(self, revision: str, routine: str) -> tuple[Linked, Routine]:
        """The current source of a stored revision, and what one of its routines has become."""
        old, settings = (await self.stored(revision)).build, self._state.settings
        was = old.routines[routine]
        build = self.workers.add_to(current_source(self._sources(settings), settings, old))
        if not (now := next((one for one in build.routines.values() if is_same(settings, one, was)), None)):
            entry = build.routines[build.entry].name
            raise Failure(NO_SOURCE, f"{entry} no longer reaches {was.name}. Put that back, or delete its schedule.")
        return Linked(build, self._tools), now

    async def on_old_source(self) -> set[str]:
        """The ids of the schedules, and of the resident's run, whose source has been edited since."""

        async def stored(revision: str) -> Build:
            return (await self.stored(revision)).build

        return await on_old_source(self._state, self._sources(self._state.settings), stored)

    def keep(self, linked: Linked) -> None:
        if linked.revision not in self._kept:
            keep_build(self._journal.database, self._state.id, linked.revision, linked.build.dump())
            self._kept.add(linked.revision)
