"""Summarising a resident's conversation because the person asks. The agent's next turn waits for it."""

from msgspec.structs import replace

from berry_tui.base.failure import Failure
from berry_tui.base.masking import masked
from berry_tui.language.build import Build, revision_of
from berry_tui.language.routine import Port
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

    async def start(self, agent: str, wishes: str = "") -> None:
        """Start the run that summarises. Its routine is a copy of the resident that spoke last."""
        await self._journal.flush()
        last = next(iter(await self._journal.history.latest(1, "thread IS NOT NULL AND thread NOT GLOB '@*'")), None)
        if self._journal.state.busy:
            raise Failure("busy", "The agent is in the middle of a turn. Wait for it or interrupt it, then /compact.")
        if self._runs.of(Purpose.COMPACTION):
            raise Failure("busy", "The conversation is being summarised already.")
        current = self._builds.current(agent)
        routines = current.build.routines.values()
        resident = next((one for one in routines if last and one.name == last.thread and one.model), None)
        if not resident or isinstance(last, Summarised):
            raise Failure("usage", "There is nothing new in the agent's conversation to summarise.")
        # With the resident's tools, so that the request starts as its own do.
        routine = replace(
            resident, id=f"{resident.id}/compact", input=None, next=None, configure=None, port=Port(), limits={}
        )
        built = current.build.routines | {routine.id: routine}
        linked = Linked(Build(built, routine.id, revision_of(built, routine.id)), current.tools)
        started = self._runs.opening(Purpose.COMPACTION, linked, masked(wishes) or None)
        started.name = "compact"
        self._runs.launch(linked, started)

    def wake_agent(self, run: Run, ended: Ended) -> None:
        if main := self._runs.main:
            main.wake()
