"""A run: a root call, with one build and one budget for all that it owns."""

import asyncio
from typing import Any

from berry_tui.base.failure import Failure, Problem
from berry_tui.base.values import Json
from berry_tui.language.routine import ToolUse
from berry_tui.protocol.events import Answered, Ended, Read, RunStarted, Started
from berry_tui.runtime import budget
from berry_tui.runtime.call import Call
from berry_tui.runtime.contracts import as_input, check_input
from berry_tui.runtime.invocation import value_of
from berry_tui.runtime.linking import Linked
from berry_tui.runtime.mailbox import Receive, expects_mail
from berry_tui.runtime.past import Past
from berry_tui.runtime.session import Session
from berry_tui.runtime.step import CANCELLED, INTERRUPTED, NO_PAST, Step, withdraw
from berry_tui.runtime.tool_step import FurtherAccess


class Run:
    def __init__(self, session: Session, linked: Linked, started: RunStarted, past: Past = NO_PAST) -> None:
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
        self._unread = run.started if past is NO_PAST else past.unread
        self._set_up()

    def take_opening(self) -> Read | None:
        if not (self._unread and self._takes_messages):
            return None
        event, self._unread = self._unread, None
        return Read("", "user" if event.source == "input" else event.source, event.input, mail=event.seq)

    @property
    def _takes_messages(self) -> bool:
        return self.is_main and self.port.input

    async def act(self) -> Ended:
        budget.apply_limits(self)
        if not self.entered and not self.run.started.tool:
            check_input(self.routine, self.input)
        if tool := self.run.started.tool:
            return self.ended(await self._act_on(next(use for use in self.routine.tools if use.name == tool)))
        while True:
            try:
                return await super().act()
            except Failure as failure:
                if not (failure.code == INTERRUPTED.code and self._takes_messages and expects_mail(self)):
                    raise
            await self._start_over()

    async def _start_over(self) -> None:
        """An interrupt has ended its script. It keeps its tasks, and takes the next message as a new run would."""
        self.dialogue = None
        for step in list(self.steps.values()):
            if not (step.is_task or isinstance(step, FurtherAccess)):
                step.stop(CANCELLED)
        entry, problem = self.run.linked.entry, INTERRUPTED
        while True:
            message = await Receive(self, problem, only_person=True).result()
            try:
                check_input(entry, input := as_input(entry, message.content))
                break
            except Failure as failure:
                problem = failure.problem
        self.routine, self.input = entry, input
        await self._enter(anew=message)
        self._unread = self.entered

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
