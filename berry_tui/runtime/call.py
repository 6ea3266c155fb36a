"""A call: it enters a routine, follows `next`, and owns the steps that it admits on the way."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar

from berry_tui.base.failure import Failure, Problem
from berry_tui.base.values import Json
from berry_tui.language.instructions import render
from berry_tui.language.paths import follow
from berry_tui.language.routine import LOAD, Kind, Port, Routine, ToolUse
from berry_tui.protocol.events import Emitted, Ended, Entered, Read, Started, Summarised
from berry_tui.runtime import budget
from berry_tui.runtime.abandon import abandon
from berry_tui.runtime.contracts import check_input, check_output
from berry_tui.runtime.invocation import Invocation, Refusal, Slot, value_of
from berry_tui.runtime.kinds.classifier import classify
from berry_tui.runtime.kinds.code import run_code
from berry_tui.runtime.kinds.generator import generate
from berry_tui.runtime.mailbox import report_unread
from berry_tui.runtime.past import Past
from berry_tui.runtime.step import CANCELLED, NO_PAST, Step, diverged
from berry_tui.runtime.tool_step import ToolStep

if TYPE_CHECKING:
    from berry_tui.runtime.talking.dialogue import Dialogue

Instant = TypeVar("Instant", Read, Emitted, Summarised)


async def _content(call: "Call") -> Json:
    return render(call.routine, {})


async def _prompt(call: "Call") -> Json:
    from berry_tui.runtime.kinds.promptforge.runner import run_prompt

    return await run_prompt(call)


_RUNNERS: dict[Kind, Callable[["Call"], Awaitable[Json]]] = {
    "generator": generate,
    "classifier": classify,
    "code": run_code,
    "prompt": _prompt,
    "content": _content,
}


class Call(Invocation):
    is_main = False
    """It is the root of the run that holds the session's ports."""
    result_said = False
    """It ended in a prompt whose result adds nothing to the replies that the person has seen."""
    replaying = False
    """Its script has yet to hear results from before a restart. It may end on one, so it takes no new message."""

    def __init__(self, caller: "Call", started: Started) -> None:
        super().__init__(caller, started)
        self.parent_input = (self.past.admitted_by or caller).input
        self.connected = started.forward
        """What it emits reaches the session's output."""
        self.preparing = caller.preparing
        self._set_up()

    def _set_up(self) -> None:
        position = self.past.position or self.started
        self.routine: Routine = self.run.linked.build.routines[position.routine]
        self.input: Json = position.input
        self.entered = self.past.position
        self._visited = {self.routine.id, *self.past.visited}
        self.steps: dict[str, Step[Any]] = {}
        self.tasks: dict[str, Step[Any]] = {}
        self.receivers: list[Step[Any]] = []
        """Its steps that wait for a message, oldest first."""
        self.dialogue: Dialogue | None = None
        self.slots: asyncio.Semaphore | None = None
        self.slots_allowed = 0.0
        self.stopwatch = budget.Stopwatch(self)
        self.on_response: Callable[[Step[Any]], None] | None = None
        self.reported: Problem | None = None
        """The last failure of its own that the transcript shows already."""
        self._admitted = self.entered.steps if self.entered else 0

    @property
    def interrupted(self) -> bool:
        return self.is_main and self.session.state.held

    @property
    def speaks(self) -> bool:
        """Whether the person sees what this position says, rather than what it returns."""
        routine = self.routine
        streams = routine.kind == "generator" and routine.model and routine.model.interaction == "stream"
        says = routine.port.output or self.result_said or bool(streams and not routine.output and not self.caller)
        return self.connected and says

    @property
    def port(self) -> Port:
        """Code can use the ports of earlier positions too. A generator converses only through its own."""
        if self.routine.kind != "code" or len(self._visited) == 1:
            return self.routine.port
        ports = [self.run.linked.build.routines[routine].port for routine in self._visited]
        return Port(any(port.input for port in ports), any(port.output for port in ports), self.routine.port.limits)

    @property
    def has_tasks(self) -> bool:
        return bool(self.tasks) or any(past.is_open_task for past in self.past.steps.values())

    async def clear(self) -> None:
        budget.check_depth(self)

    async def act(self) -> Ended:
        if self.entered:
            self._restore_tasks()
            budget.apply_limits(self)
        while True:
            if not self.entered:
                await self._enter()
            routine = self.routine
            output = await _RUNNERS[routine.kind](self)
            if routine.kind == "code":
                check_output(routine, output)
            transfer = follow(routine.next, self.input, output) if routine.next else None
            if transfer is None:
                break
            if transfer[0] == LOAD:
                output = await self.use(ToolUse(LOAD), transfer[1])
                break
            self.routine, self.input = self.run.linked.build.routines[transfer[0]], transfer[1]
            self.entered = self.dialogue = None
            check_input(self.routine, self.input)
            # A loop whose positions never wait would otherwise keep every other call, and its own deadline, out.
            await self.session.activity.breathe()
        await self.wait_until(lambda: not self.steps)
        return self.ended(output)

    async def _enter(self, anew: Read | None = None) -> None:
        await budget.require(self, self, "steps")
        routine = self.routine
        self._visited.add(routine.id)
        if "deadline" in routine.limits:
            self.stopwatch.save(exactly=True)
        self.entered = Entered(self.id, routine.name, routine.id, self.input, self._admitted, routine.limits)
        if anew:
            self.entered.anew, self.entered.source = True, anew.source
        self.session.record(self.entered)
        if routine.limits:
            budget.apply_limits(self)

    def _restore_tasks(self) -> None:
        """Tasks that earlier positions started. Those of this position are admitted again as it replays."""
        for past in list(self.past.steps.values()):
            assert self.entered
            if isinstance(past.opening, Started) and past.opening.seq < self.entered.seq:
                self._step_for(past.opening).begin()

    def next_id(self) -> str:
        self._admitted += 1
        return f"{self.id}.{self._admitted}"

    def peek_past(self) -> Past | None:
        """What is on record for the step that would be admitted next."""
        return self.past.steps.get(f"{self.id}.{self._admitted + 1}") if self.past.steps else None

    def past_of(self, step: str) -> Past:
        return self.past.steps.get(step, NO_PAST)

    def instant(self, event: Instant) -> Instant:
        """A step that is done by being recorded. Its id is filled in here."""
        event.call = self.next_id()
        past = self.past_of(event.call)
        if past is NO_PAST:
            self.session.record(event)
            return event
        if not isinstance(past.outcome, type(event)):
            raise diverged(event.call, "one kind of step", "another")
        del self.past.steps[event.call]
        return past.outcome

    def invoke(self, use: ToolUse, input: Json, slot: Slot | None = None, refusal: Failure | None = None) -> Invocation:
        """Admit a call to one of its tools, not yet begun."""
        started = Started(self.next_id(), use.name, input=input)
        if slot:
            started.thread, started.slot = slot.thread, slot.index
            started.shown = self.connected and use.name != "runtime.user.request"
        try:
            if refusal:
                raise refusal
            check_input(self.run.linked.callee(use), input)
        except Failure as failure:
            return Refusal(self, started, failure)
        started.routine, started.task = use.routine, use.is_async
        started.forward = use.output and self.connected and self.port.output
        return self._step_for(started)

    async def use(self, use: ToolUse, input: Json) -> Json:
        return value_of(await self.invoke(use, input).result())

    def _step_for(self, started: Started) -> Invocation:
        return Call(self, started) if started.routine else ToolStep(self, started)

    def own(self, step: Step[Any]) -> None:
        self.steps[step.id] = step
        if step.is_task:
            self.tasks[step.id] = step

    def settle(self, step: Step[Any]) -> None:
        del self.steps[step.id]
        if self.tasks.pop(step.id, None):
            self.wake_receiver()
        elif self.on_response and step.outcome:
            self.on_response(step)
        self.wake()

    def mail_arrived(self) -> None:
        if self.is_main and self.port.input:
            budget.renew_for_message(self.run)
        self.wake_receiver()

    def wake_receiver(self) -> None:
        if self.receivers:
            self.receivers[0].wake()

    def release(self) -> None:
        self.on_response = None
        for step in list(self.steps.values()):
            step.stop(CANCELLED)
        abandon(self.session, self.past)
        report_unread(self)
        self.stopwatch.close()

    def activity_changed(self) -> None:
        self.stopwatch.switch(bool(self.active))

    def find(self, step_id: str) -> Step[Any] | None:
        """The running step of this id, at any depth."""
        if step_id == self.id:
            return self
        number = step_id[len(self.id) + 1 :].partition(".")[0]
        step = self.steps.get(f"{self.id}.{number}")
        if isinstance(step, Call):
            return step.find(step_id)
        return step if step and step.id == step_id else None

    def take_opening(self) -> Read | None:
        """The message that started the run, once."""
        return None
