"""A session's builds: the current source for a new run, and the stored revision for one that goes on."""

from berry_tui.language.build import Build
from berry_tui.runtime.linking import Linked
from berry_tui.runtime.services import Services
from berry_tui.store.journal import Journal
from berry_tui.store.records import keep_build, kept_build


class Builds:
    def __init__(self, services: Services, journal: Journal) -> None:
        self._services = services
        self._journal = journal
        self._state = journal.state
        self._last: Linked | None = None
        self._kept_revision = ""

    def current(self, entry: str) -> Linked:
        """The source of a routine and all that it reaches, as it is on disk now."""
        build = self._services.sources(self._state.settings).build(entry)
        if not self._last or self._last.build is not build:
            self._last = Linked(build, self._services.tools)
        return self._last

    async def stored(self, revision: str) -> Linked:
        if self._last and self._last.revision == revision:
            return self._last
        await self._journal.flush()
        dump = await kept_build(self._services.database, self._state.id, revision)
        return Linked(Build.load(dump), self._services.tools)

    def keep(self, linked: Linked) -> None:
        if linked.revision != self._kept_revision:
            keep_build(self._services.database, self._state.id, linked.revision, linked.build.dump())
            self._kept_revision = linked.revision
