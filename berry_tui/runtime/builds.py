"""A session's builds: the current source for a new run, and the stored revision for one that goes on."""

from collections.abc import Callable, Mapping

from berry_tui.language.build import Build
from berry_tui.language.sources import Sources
from berry_tui.protocol.values import Settings
from berry_tui.runtime.linking import Linked
from berry_tui.store.journal import Journal
from berry_tui.store.records import keep_build, kept_build
from berry_tui.tools.tool import AnyTool


class Builds:
    def __init__(self, journal: Journal, sources: Callable[[Settings], Sources], tools: Mapping[str, AnyTool]) -> None:
        self._journal = journal
        self._state = journal.state
        self._sources = sources
        self._tools = tools
        self._last: Linked | None = None
        self._kept_revision = ""

    def agents(self) -> dict[str, str]:
        """The description of each agent that can be started, by name."""
        return dict(self._sources(self._state.settings).agents())

    def current(self, entry: str) -> Linked:
        """The source of a routine and all that it reaches, as it is on disk now."""
        build = self._sources(self._state.settings).build(entry)
        if not self._last or self._last.build is not build:
            self._last = Linked(build, self._tools)
        return self._last

    async def stored(self, revision: str) -> Linked:
        if self._last and self._last.revision == revision:
            return self._last
        await self._journal.flush()
        dump = await kept_build(self._journal.database, self._state.id, revision)
        return Linked(Build.load(dump), self._tools)

    def keep(self, linked: Linked) -> None:
        if linked.revision != self._kept_revision:
            keep_build(self._journal.database, self._state.id, linked.revision, linked.build.dump())
            self._kept_revision = linked.revision
