"""The runs that a session has going in this process: starting them, and restoring those left unfinished."""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import Any

from berry_tui.base.failure import Failure
from berry_tui.base.limits import COST_PER_DAY, DEFAULT_LIMITS, Limits
from berry_tui.base.masking import masked
from berry_tui.base.values import Json
from berry_tui.protocol.events import Ended, Limited, Noted, Purpose, Replied, RunStarted, Titled, run_of
from berry_tui.protocol.work import OpenRun
from berry_tui.runtime.builds import Builds
from berry_tui.runtime.linking import Linked
from berry_tui.runtime.recovery.abandon import stop_leftovers
from berry_tui.runtime.recovery.past import Past, PastReader
from berry_tui.runtime.revisions import of_source
from berry_tui.runtime.steps.call import Performers
from berry_tui.runtime.steps.root import RootCall
from berry_tui.runtime.steps.run import Run, Stage
from berry_tui.runtime.steps.step import NO_PAST, Step

Ending = Callable[[Run, Ended], None]
"""What follows from the end of a run. What it records commits together with that end."""


class Runs:
    """The owner of each run's root call, as a call is the owner of its steps."""

    interrupted = False

    def __init__(self, stage: Stage, builds: Builds, performers: Performers, *, hosted: bool) -> None:
        self.endings: Mapping[Purpose, Ending] = {}
        self.count_active = stage.activity.count_active
        self._stage = stage
        self._journal = stage.journal
        self._state = stage.journal.state
        self._builds = builds
        self._performers = performers
        self._hosted = hosted
        self._roots: dict[str, RootCall] = {}

    def __iter__(self) -> Iterator[RootCall]:
        return iter(list(self._roots.values()))

    def __len__(self) -> int:
        return len(self._roots)

    def __contains__(self, run: str) -> bool:
        return run in self._roots

    def root_of(self, call: str) -> RootCall | None:
        return self._roots.get(run_of(call))

    def find(self, call: str) -> Step[Any] | None:
        root = self.root_of(call)
        return root.find(call) if root else None

    @property
    def main(self) -> RootCall | None:
        run = self._state.main_run
        return self._roots.get(run.id) if run else None

    def of(self, purpose: Purpose) -> list[RootCall]:
        return [root for root in self._roots.values() if root.run.purpose is purpose]

    @property
    def stopped(self) -> list[str]:
        """The runs that are open in the journal, and not going on here."""
        return [run for run in self._state.runs if run not in self._roots]

    def opening(self, purpose: Purpose, linked: Linked, input: Json) -> RunStarted:
        """The event that would start a run of a build's entry, for the caller to adjust and `launch`."""
        limits = DEFAULT_LIMITS | self._stage.setup.config.limits | self._state.settings.limits
        limits.pop(COST_PER_DAY, None)
        started = RunStarted.of(purpose, linked.entry.name, linked.entry.id, linked.revision, limits)
        started.input, started.hosted = masked(input), self._hosted
        if not purpose.is_main and started.input != input:
            # An action would do something else with a mask in place of the key.
            raise Failure("usage", "That holds a key, and Berry records no key. Have it read from a file instead.")
        return started

    def launch(self, linked: Linked, started: RunStarted) -> str:
        state, journal = self._state, self._journal
        is_edited = of_source(state.revision) != of_source(linked.revision)
        if started.purpose.is_main and state.agent == started.name and is_edited:
            journal.record(Noted(f"The source of {started.name} has changed; this run takes the new one.", shown=True))
        if not state.title:
            journal.record(Titled(started.name))
        if started.purpose.is_main:
            self._builds.workers.report(linked.build, chat=started.purpose is Purpose.CHAT)
        self._builds.keep(linked)
        started.call = str(state.seq + 1)
        self._begin(linked, started, NO_PAST)
        return started.call

    def _begin(self, linked: Linked, started: RunStarted, past: Past) -> None:
        run = Run(self._stage, linked, started, restored=past is not NO_PAST)
        root = self._roots[run.id] = RootCall(run, self, past, self._performers)
        root.begin()

    def own(self, step: Step[Any]) -> None:
        """Nothing to do: `_begin` lists a root call before it begins, since its first event may look for it."""

    def settle(self, step: Step[Any]) -> None:
        root = self._roots.pop(step.id)
        assert root.outcome
        # A run that is cancelled while it waits changes no count, yet leaves the session quiet.
        self._stage.activity.announce_if_quiet()
        self.endings[root.run.purpose](root.run, root.outcome)

    async def cancel(self, call: str) -> None:
        """End a task or a run, also one that is not going on here."""
        if run_of(call) in self.stopped:
            await self.restore([run_of(call)])
        if root := self.root_of(call):
            root.cancel(call)
            # A run that is being restored only remembers it, and another crash would forget.
            await self._stage.activity.until(lambda: call not in self._state.work)

    async def stop_leftovers(self) -> None:
        """End the processes that a crash has left of runs which are not going on here."""
        if opened := [self._state.runs[run] for run in self.stopped]:
            await self._read_stopped(opened, PastReader())

    async def _read_stopped(self, runs: list[OpenRun], reader: PastReader) -> tuple[dict[str, Linked], int]:
        """Gives their builds, and the `seq` to read on from."""
        linked = {run.id: await self._builds.stored(run.revision) for run in runs}
        seq = await self._read_on(reader, list(linked), min(map(int, linked)))
        for run in linked:
            if run in reader.runs and run not in self._roots:
                stop_leftovers(linked[run].tools, reader.runs[run])
        return linked, seq

    async def restore(
        self, runs: list[str], check: Callable[[Linked], Awaitable[None]] | None = None, limits: Limits | None = None
    ) -> None:
        """Go on with runs from the journal, on the revisions that they were accepted with.

        `check` may refuse the main run's build, and then none of the runs goes on. A side run is not checked, as it
        was not when it started. `limits` replace those that they started with.
        """
        if not runs:
            return
        state, history = self._state, self._journal.history
        # Any of them may be cancelled, and leave the state, while this waits.
        opened = [state.runs[run] for run in runs]
        reader, first = PastReader(), min(map(int, runs))
        # Before anything can fail: a process that a crash left must not live on because a key is missing.
        linked, seq = await self._read_stopped(opened, reader)
        if check and (main := next((run for run in opened if run.purpose.is_main), None)):
            await check(linked[main.id])
        if script := self._stage.setup.script:
            # A chat has one script for all its runs, and each `berry run` has its own.
            async for event in history.since(1 if state.chat else first, "kind = 'replied'"):
                assert isinstance(event, Replied)
                script.skip(event.opaque)
        await self._read_on(reader, runs, seq)
        for run in runs:
            past = reader.runs.get(run)
            if past and isinstance(past.opening, RunStarted) and run not in self._roots:
                if limits:
                    self._journal.record(Limited(run, limits))
                self._begin(linked[run], past.opening, past)

    async def _read_on(self, reader: PastReader, runs: list[str], seq: int) -> int:
        """Read the runs' events from `seq` until no more come, since answers may be accepted meanwhile."""
        while seq <= (last := self._state.seq):
            await self._journal.flush()
            async for event in self._journal.history.of_runs(runs, seq, last):
                reader.apply(event)
            seq = last + 1
        return seq
