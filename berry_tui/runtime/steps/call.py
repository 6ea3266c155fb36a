"""A call: it enters a routine, follows `next`, and owns the steps that it admits on the way."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

import msgspec

from berry_tui.base.failure import PASSING, Failure
from berry_tui.base.problem import Problem
from berry_tui.base.values import Json
from berry_tui.language.paths import follow
from berry_tui.language.routine import LOAD, Kind, Port, Routine, ToolUse
from berry_tui.protocol import events
from berry_tui.protocol.events import Ended, Entered, Noted, Read, RunStarted, Started
from berry_tui.runtime.contracts import check_input, check_output
from berry_tui.runtime.limits.budget import Meter
from berry_tui.runtime.recovery.abandon import abandon
from berry_tui.runtime.recovery.past import Past
from berry_tui.runtime.steps.invocation import Invocation, Slot, value_of
from berry_tui.runtime.steps.naming import copy_for, name_task
from berry_tui.runtime.steps.own_copy import MAKE, MERGE, OwnCopy
from berry_tui.runtime.steps.run import Run
from berry_tui.runtime.steps.step import CANCELLED, NO_PAST, Outcome, Owner, Step, diverged
from berry_tui.runtime.talking.conversation import Conversation, result_text
from berry_tui.scripts.script import EDITION
from berry_tui.tools.scope import Scope

Instant = TypeVar("Instant", bound=events.Instant)
Value = TypeVar("Value")

SEND_TO_TASK = "runtime.task.send"


class Performers(msgspec.Struct, frozen=True):
    """The functions that do a call's work. They are handed in, since they import this module."""

    positions: Mapping[Kind, Callable[["Call"], Awaitable[Json]]]
    """What is done in each kind of routine."""
    tool_step: Callable[["Call", Started], Invocation]
    """Makes the step that calls a host tool."""
    leave_copy: Callable[[OwnCopy], None]
    """Clears up after a task that had a copy of the folder."""


class Call(Invocation):
    is_main = False
    """Whether this is the root call of the session's main run."""
    result_said = False
    """Whether its result only repeats a PromptForge reply that the person has seen, and so is not shown."""
    replaying = False
    """Whether its script is still being fed recorded results. Until that is over it takes no new message."""

    def __init__(
        self,
        run: Run,
        owner: Owner,
        started: Started | RunStarted,
        past: Past,
        performers: Performers,
        caller: "Call | None" = None,
    ) -> None:
        """`caller` is needed only where the owner is no call."""
        super().__init__(run, owner, started, past)
        caller = self.caller = owner if isinstance(owner, Call) else caller
        self.performers = performers
        self.parent_input = (past.admitted_by or caller).input if caller else None
        self.connected = not isinstance(started, Started) or started.forward
        """What it emits reaches the session's output."""
        self.preparing: Call | None = caller.preparing if caller else None
        """During `configure`, the generator's call."""
        self.meter: Meter = Meter(run, caller.meter if caller else None, self.id, started.name, self.stop)
        position = past.position or started
        self.routine: Routine = run.linked.build.routines[position.routine]
        self.input: Json = position.input
        self.entered = past.position
        self.steps: dict[str, Step[Any]] = {}
        self.tasks: dict[str, Step[Any]] = {}
        self.receivers: list[Step[Any]] = []
        """Its steps that wait for a message, oldest first."""
        self.conversation: Conversation | None = None
        """The present position's conversation with a model, if it has one."""
        self.on_response: Callable[[Step[Any]], None] | None = None
        self.reported: Problem | None = None
        """The last failure of its own that the transcript shows already."""
        is_open = bool(self.entered) or not caller
        self.copy = OwnCopy(run, started.copy, is_open=is_open) if started.copy else None
        self._visited = {self.routine.id, *past.visited}
        self._admitted = self.entered.steps if self.entered else 0

    def scope(self) -> Scope:
        """Its folder, environment and policy as they are now."""
        scope = self.caller.scope() if self.caller else self.run.scope()
        scope = self.copy.narrow(scope) if self.copy else scope
        return scope.read_only() if self.started.read_only else scope

    @property
    def interrupted(self) -> bool:
        return self.is_main and self.journal.state.held

    @property
    def speaks(self) -> bool:
        """Whether the person sees what this position says, rather than what it returns."""
        routine = self.routine
        streams = routine.kind == "generator" and routine.model and routine.model.interaction == "stream"
        says = routine.port.output or self.result_said or bool(streams and not routine.output and not self.caller)
        return self.connected and says

    @property
    def port(self) -> Port:
        """The ports that this position can use: its routine's and, for code, those of earlier positions too."""
        if self.routine.kind != "code" or len(self._visited) == 1:
            return self.routine.port
        ports = [self.run.linked.build.routines[routine].port for routine in self._visited]
        return Port(any(port.input for port in ports), any(port.output for port in ports), self.routine.port.limits)

    @property
    def has_tasks(self) -> bool:
        return bool(self.tasks) or any(past.is_open_task for past in self.past.steps.values())

    async def clear(self) -> None:
        self.meter.check_depth()

    async def act(self) -> Ended:
        if self.entered:
            self._restore_tasks()
            self.meter.stopwatch.watch()
        elif self.copy:
            await self.use(ToolUse(MAKE), {})
            self.copy.is_open = True
        while True:
            if not self.entered:
                await self._enter()
            routine = self.routine
            output = await self.performers.positions[routine.kind](self)
            if routine.kind == "code":
                check_output(routine, output)
            transfer = follow(routine.next, self.input, output) if routine.next else None
            if transfer is None:
                break
            if transfer[0] == LOAD:
                output = await self.use(ToolUse(LOAD), transfer[1])
                break
            self.routine, self.input = self.run.linked.build.routines[transfer[0]], transfer[1]
            self.entered = self.conversation = None
            check_input(self.routine, self.input)
            # A loop whose positions never wait would otherwise keep every other call, and its own deadline, out.
            await self.run.activity.breathe()
        await self.wait_until(lambda: not self.steps)
        if self.copy:
            self.copy.is_open, self.copy.merging = False, self.invoke(ToolUse(MERGE), {})
            await self.result(self.copy.merging)
            await self.journal.flush()  # The copy goes only once the merge is on record.
        return self.ended(output)

    def ended(self, value: Json = None, error: Problem | None = None) -> Ended:
        ended = super().ended(value, error)
        if self.copy and self.caller:
            self.copy.close(ended)
            self.performers.leave_copy(self.copy)
        return ended

    async def _enter(self, anew: Read | None = None) -> None:
        await self.meter.require(self, "steps")
        routine = self.routine
        self._visited.add(routine.id)
        if "deadline" in routine.limits:
            self.meter.stopwatch.save(exactly=True)
        self.entered = Entered(self.id, routine.name, routine.id, self.input, self._admitted, routine.limits)
        self.entered.edition = EDITION if routine.language == "javascript" else 0
        if anew:
            self.entered.anew, self.entered.source = True, anew.source
        self.journal.record(self.entered)
        if routine.limits:
            self.meter.stopwatch.watch()

    def _restore_tasks(self) -> None:
        """Restore the tasks that earlier positions started. This position admits its own again as it replays."""
        for past in list(self.past.steps.values()):
            assert self.entered
            if isinstance(past.opening, Started) and past.opening.seq < self.entered.seq:
                self._step_for(past.opening).begin()

    def next_id(self) -> str:
        self._admitted += 1
        return f"{self.id}.{self._admitted}"

    def peek_past(self, ahead: int = 1) -> Past | None:
        """What is on record for the step that would be admitted next, or for one further `ahead`."""
        return self.past.steps.get(f"{self.id}.{self._admitted + ahead}") if self.past.steps else None

    def past_of(self, step: str) -> Past:
        return self.past.steps.get(step, NO_PAST)

    def instant(self, event: Instant) -> Instant:
        """Do a step that consists of one event: give it its id and record it, or return the one on record."""
        event.call = self.next_id()
        past = self.past_of(event.call)
        if past is NO_PAST:
            self.journal.record(event)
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
        started.routine, started.task, started.read_only = use.routine, use.is_async, use.read_only
        started.forward = self._forwards(use)
        if isinstance(recorded := self.past_of(started.call).opening, Started):
            started.label, started.conversation, started.copy = recorded.label, recorded.conversation, recorded.copy
        elif use.label or use.copy:
            name_task(self.journal.state, use, started)
            started.copy = copy_for(self.scope(), use, started)
        if use.name == SEND_TO_TASK and any(other.label for other in self.routine.tools):
            # The message may start a follow-up. Its id is set aside now, so that ids are the same after a restart.
            follow_up = self.past_of(self.next_id()).opening
            if isinstance(follow_up, Started):
                self._step_for(follow_up).begin()
        return self._step_for(started)

    def _forwards(self, use: ToolUse) -> bool:
        return use.output and self.connected and self.port.output

    def follow_up(self, sender: str, use: ToolUse, earlier: Started, label: str) -> Started:
        """Start a task that goes on with a finished one's conversation, for the step `sender` that writes to it."""
        step = f"{self.id}.{int(sender.rpartition('.')[2]) + 1}"
        started = Started(step, use.name, use.routine, earlier.input, task=True, forward=self._forwards(use))
        started.read_only, started.label, started.conversation = use.read_only, label, earlier.conversation
        started.copy = earlier.copy or copy_for(self.scope(), use, started)
        self._step_for(started).begin()
        return started

    @property
    def kept_thread(self) -> str:
        """The thread of this position's conversation, if it is the first position of a named task."""
        is_first = self.entered is not None and self.entered.steps == bool(self.copy)  # A copy takes one step.
        return self.started.conversation if is_first and isinstance(self.started, Started) else ""

    async def use(self, use: ToolUse, input: Json) -> Json:
        return value_of(await self.result(self.invoke(use, input)))

    async def result(self, step: Step[Outcome]) -> Outcome:
        """Begin one of its steps, and wait for the outcome."""
        step.begin()
        await self.wait_until(lambda: step.outcome)
        assert step.outcome
        return step.outcome

    def waits_for(self, failure: Failure) -> bool:
        """Whether it waits for a failure on the way to a model to pass, instead of failing."""
        return failure.code in PASSING and (self.run.audience.gives_up or not self.run.is_watched_first(self.id))

    async def outlast(self, waiter: Step[Any], attempt: Callable[[], Awaitable[Value]]) -> Value:
        """For one of its steps, make an attempt that needs a model until it succeeds or truly fails."""
        run = self.run
        return await run.delays.outlast(waiter, self.id, attempt, self.waits_for, lambda: run.is_watched_first(self.id))

    def _step_for(self, started: Started) -> Invocation:
        if started.routine:
            return Call(self.run, self, started, self.past_of(started.call), self.performers)
        return self.performers.tool_step(self, started)

    def own(self, step: Step[Any]) -> None:
        # What is left in its past when it ends was never admitted again, and is closed then.
        self.past.steps.pop(step.id, None)
        if not step.outcome:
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
        self.wake_receiver()

    def wake_receiver(self) -> None:
        if self.receivers:
            self.receivers[0].wake()

    def release(self) -> None:
        self.on_response = None
        for step in list(self.steps.values()):
            step.stop(CANCELLED)
        abandon(self.journal, self.past)
        self._give_back_mail()
        self.meter.stopwatch.close()

    def _give_back_mail(self) -> None:
        """Show the person their messages that this call never read, since its mail ends with it."""
        state = self.journal.state
        for mail in (state.mail[unread] for unread in state.work[self.id].unread):
            if mail.source == "user":
                text = f"{self.started.name} ended before it read your message: {result_text(mail.content)}"
                self.journal.record(Noted(text, "error", "unread", shown=True))

    def activity_changed(self) -> None:
        self.meter.stopwatch.switch(bool(self.active))

    def find(self, step_id: str) -> Step[Any] | None:
        number = step_id[len(self.id) + 1 :].partition(".")[0].partition("-")[0]
        step = self.steps.get(f"{self.id}.{number}")
        return step.find(step_id) if step else super().find(step_id)

    def take_opening(self) -> Read | None:
        """The message that started the run, the first time that this is called. Only a root call has one."""
        return None


class Refusal(Invocation):
    """A call that is refused before it runs, as for a bad input. It is recorded, and fails like any other call."""

    def __init__(self, caller: Call, started: Started, failure: Failure) -> None:
        super().__init__(caller.run, caller, started, caller.past_of(started.call))
        self._meter = caller.meter
        self._failure = failure

    async def act(self) -> Ended:
        await self._meter.require(self, "steps", charged=1)
        raise self._failure
