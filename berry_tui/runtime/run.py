"""A run: a root call, with one build and one budget for all that it owns."""

import asyncio
from typing import TYPE_CHECKING, Any

from berry_tui.base.failure import Problem
from berry_tui.base.values import Json
from berry_tui.language.routine import ToolUse
from berry_tui.protocol.events import Answered, Ended, Read, RunStarted, Started
from berry_tui.runtime import budget
from berry_tui.runtime.call import Call
from berry_tui.runtime.contracts import check_input
from berry_tui.runtime.invocation import value_of
from berry_tui.runtime.linking import Linked
from berry_tui.runtime.past import Past
from berry_tui.runtime.step import CANCELLED, NO_PAST, Step, withdraw

if TYPE_CHECKING:
    from berry_tui.runtime.session import Session


class Run:
    def __init__(self, session: "Session", linked: Linked, started: RunStarted, past: Past = NO_PAST) -> None:
        self.session = session
        self.linked = linked
        self.started = started
        self.id = started.call
        self.restored_at = session.state.seq if past is not NO_PAST else 0
        """Events up to this one happened before the restart."""
        limits = started.limits if past is NO_PAST else session.state.runs[self.id].budget.limits
        self.slots = asyncio.Semaphore(int(limits["concurrency"]))
        self.over_budget: set[Step[Any]] = set()
        """Steps that wait for the person to renew the budget."""
        self.early_answers: dict[str, Answered] = {}
        """Answers that came while the run was being restored, before their steps were admitted again."""
        self.early_cancellations: set[str] = set()
        self.root = RootCall(self, past)

    def cancel(self, call: str) -> None:
        """End a call now or, while the run is being restored, as soon as it is admitted again."""
        if step := self.root.find(call):
            step.stop(CANCELLED)
        elif call in self.session.state.work:
            self.early_cancellations.add(call)


class RootCall(Call):
    def __init__(self, run: Run, past: Past) -> None:
        Step.__init__(self, run, None, run.id, past)
        self.started = run.started
        self.is_main = run.started.mode != "side"
        self.parent_input = self.preparing = None
        self.connected = True
        self._input_read = past.input_read
        self._set_up()

    def take_opening(self) -> Read | None:
        if self._input_read or not self.is_main or not self.port.input:
            return None
        self._input_read = True
        started = self.run.started
        source = "user" if started.source == "input" else started.source
        return Read("", source, started.input, mail=started.seq)

    async def act(self) -> Ended:
        budget.apply_limits(self)
        if not self.entered and not self.run.started.tool:
            check_input(self.routine, self.input)
        if tool := self.run.started.tool:
            return self.ended(await self._act_on(next(use for use in self.routine.tools if use.name == tool)))
        return await super().act()

    async def _act_on(self, use: ToolUse) -> Json:
        step = self.invoke(ToolUse(use.name, use.routine), self.input)
        if isinstance(step, Call) and isinstance(step.started, Started):
            step.connected = step.started.forward = True
        value = value_of(await step.result())
        return None if isinstance(step, Call) and step.routine.port.output else value

    def ended(self, value: Json = None, error: Problem | None = None) -> Ended:
        ended = super().ended(value, error)
        if error:
            ended.shown = error != self.reported
        elif not self.run.started.schedule:
            ended.shown = value is not None and (bool(self.run.started.tool) or not self.speaks)
        return ended

    def release(self) -> None:
        super().release()
        withdraw(self.session, budget.request_id(self.id))
