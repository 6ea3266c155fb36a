"""A tool call with hooks around it. Their two rounds are steps of that call."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from msgspec import structs

from berry_tui.base.failure import Failure
from berry_tui.base.problem import Problem
from berry_tui.base.values import Json, as_text
from berry_tui.protocol.events import Ended, Started
from berry_tui.runtime.contracts import check_input
from berry_tui.runtime.hooks.round import Plan, Round, opening, plan_of, verdict_in
from berry_tui.runtime.recovery.abandon import abandon
from berry_tui.runtime.steps.call import Call
from berry_tui.runtime.steps.step import NO_PAST, Step
from berry_tui.runtime.steps.tool_step import ToolStep, Workbench
from berry_tui.tools.hooks.hook import Moment, Verdict
from berry_tui.tools.reformatted import follow
from berry_tui.tools.tool import Access

_BEFORE, _AFTER = 1, 2


class HookedStep(ToolStep):
    def __init__(self, workbench: Workbench, caller: Call, started: Started) -> None:
        super().__init__(workbench, caller, started)
        self._screened = False
        self._result: Json = None
        self._after: Round | None = None
        self._verdicts: list[Verdict] = []
        after = self.past.steps.get(f"{self.id}.{_AFTER}", NO_PAST).opening
        self._acted: Plan | None = plan_of(after) if isinstance(after, Started) else None
        """The round after the tool. It holds the result, so neither a crash nor a stop loses that."""

    def saw(self, path: Path, fingerprint: str) -> None:
        super().saw(path, fingerprint)
        follow(self, path)

    def find(self, step_id: str) -> Step[Any] | None:
        inside = self._further.find(step_id) if isinstance(self._further, Round) else None
        return inside or super().find(step_id)

    async def clear(self) -> None:
        if self._acted:
            await self._hear(self._round(_BEFORE, None))
        else:
            await super().clear()

    async def _access(self) -> Access:
        """Hooks see only a call that could be made, and see it before the person is asked."""
        access = await super()._access()
        if not self._screened:
            self._screened = True
            if round := self._round(_BEFORE, Moment("before_tool", self.started.name, self.started.input)):
                self._obey(await self._hear(round))
                return await self._in_scope(self, self._access)
        return replace(access, insisted=self._verdicts[0].ask) if self._verdicts else access

    def _obey(self, verdict: Verdict) -> None:
        name = self.started.name
        if refusal := verdict.refuse or verdict.stop:
            raise Failure("refused", f"{name} was not run. {refusal}")
        if verdict.input is not None:
            check_input(self.tool, verdict.input)
            written, self.started = self._written(), structs.replace(self.started, input=verdict.input)
            if written != self._written():  # It has taken its place in line for the others.
                raise Failure("refused", f"{name} was not run. A hook wants this instead: {as_text(verdict.input)}")

    def _written(self) -> tuple[str, ...]:
        return self.tool.writes(self, self.started.input) if self.tool.writes else ()

    async def act(self) -> Ended:
        if self._acted:
            self._result, self.facts = self._acted.moment.result, self._acted.facts
            self._after = self._round(_AFTER, None)
        else:
            ended = await super().act()
            if self.running and not self._after and not self._begin_after(ended.value):
                return ended
        await self._hear(self._after)
        return self.ended(self._result)

    def conclude(self, value: Json) -> None:
        if not self._begin_after(value):
            super().conclude(value)

    def _begin_after(self, value: Json) -> bool:
        name = self.started.name
        edited = self._written() if name in ("files.edit", "files.write") else ()
        if after := self._round(_AFTER, Moment("after_tool", name, self.started.input, value), edited):
            self._result, self._after, self._acted = value, after, after.plan
        return bool(after)

    def _round(self, number: int, moment: Moment | None, edited: Collection[str] = ()) -> Round | None:
        """Begin the round that is on record, or else a new one if any hook is concerned."""
        past = self.past.steps.pop(step := f"{self.id}.{number}", NO_PAST)
        started = past.opening or (opening(self.caller, moment, edited, self.facts) if moment else None)
        if not isinstance(started, Started):
            return None
        started.call = step
        (round := Round(self.caller, self, started, past)).begin()
        return round

    async def _hear(self, round: Round | None) -> Verdict:
        if not round:
            return Verdict()
        await self.wait_until(lambda: round.outcome)
        assert round.outcome
        self._verdicts.append(verdict_in(round.outcome))
        return self._verdicts[-1]

    def ended(self, value: Json = None, error: Problem | None = None) -> Ended:
        ended, notes = super().ended(value, error), []
        for verdict in self._verdicts:
            notes += [f"A hook changed the input to {as_text(verdict.input)}"] * (verdict.input is not None)
            notes += [verdict.add] * bool(verdict.add)
            ended.halt = ended.halt or verdict.stop
        ended.note = "\n\n".join(notes)
        return ended

    def failed(self, problem: Problem) -> Ended:
        if not self._acted:
            return super().failed(problem)
        self.facts = self._acted.facts
        self._verdicts.append(Verdict(add=f"The hooks after it did not finish. {problem.message}"))
        return self.ended(self._acted.moment.result)

    def release(self) -> None:
        super().release()
        abandon(self.journal, self.past)


class StepOfHook(ToolStep):
    """A call that a hook makes. It has no hooks, so that none can set itself off."""

    async def _wait_for_turn(self, targets: tuple[str, ...]) -> None:
        # The call that set the hook off keeps its own place in line until the hook has ended.
        await super()._wait_for_turn(tuple(f"hook {target}" for target in targets))
