"""Summarising a resident's conversation because the person asks. The agent's next turn waits for it."""

from berry_tui.base.failure import Failure
from berry_tui.language.build import Build, revision_of
from berry_tui.language.routine import Routine
from berry_tui.protocol.events import Ended, Purpose, Summarised
from berry_tui.runtime.builds import Builds
from berry_tui.runtime.ledger import Ledger
from berry_tui.runtime.linking import Linked
from berry_tui.runtime.runs import Runs
from berry_tui.runtime.steps.run import Run


class Compaction:
    def __init__(self, journal: Ledger, runs: Runs, builds: Builds) -> None:
        self._journal = journal
        self._runs = runs
        self._builds = builds

    async def start(self, agent: str) -> None:
        """Start the run that summarises. Its one routine has the name and model of the resident that spoke last."""
        await self._journal.flush()
        last = next(iter(await self._journal.history.latest(1, "thread IS NOT NULL")), None)
        if self._journal.state.busy:
            raise Failure("busy", "The agent is in the middle of a turn. Wait for it or interrupt it, then /compact.")
        if self._runs.of(Purpose.COMPACTION):
            raise Failure("busy", "The conversation is being summarised already.")
        current = self._builds.current(agent)
        routines = current.build.routines.values()
        resident = next((one for one in routines if last and one.name == last.thread and one.model), None)
        if not resident or isinstance(last, Summarised):
            raise Failure("usage", "There is nothing new in the agent's conversation to summarise.")
        routine = Routine(
            "compact", resident.name, "", "generator", resident.file, resident.scope, model=resident.model
        )
        built = {routine.id: routine}
        linked = Linked(Build(built, routine.id, revision_of(built, routine.id)), current.tools)
        started = self._runs.opening(Purpose.COMPACTION, linked, None)
        started.name = "compact"
        self._runs.launch(linked, started)

    def wake_agent(self, run: Run, ended: Ended) -> None:
        if main := self._runs.main:
            main.wake()
