"""A position in code: the script asks, the runtime does, and the script hears the outcomes one at a time.

Outcomes are always fed in the order of their events, so a restored script sees what it saw before: the same
winner of a race, and the same clock.
"""

import heapq
from contextlib import closing
from typing import Any

from berry_tui.base.failure import Failure
from berry_tui.base.problem import Problem
from berry_tui.base.values import Json
from berry_tui.language.instructions import render
from berry_tui.language.routine import ToolUse
from berry_tui.protocol.events import Emitted, Ended, Event, Logged, Read, Started
from berry_tui.protocol.state import SLEEP
from berry_tui.runtime.limits.pausing import wait_while_paused
from berry_tui.runtime.linking import matching_use
from berry_tui.runtime.steps.call import Call, Refusal
from berry_tui.runtime.steps.invocation import Invocation
from berry_tui.runtime.steps.mailbox import Receive
from berry_tui.runtime.steps.step import CANCELLED, Step
from berry_tui.runtime.steps.tool_step import ToolStep
from berry_tui.runtime.talking.conversation import receipt
from berry_tui.scripts.interpreters import Interpreters
from berry_tui.scripts.script import Program, Want

EMIT = "context.emit"
MOST_TRIES_AFTER_INTERRUPT = 1000
LONGEST_SLEEP_SECONDS = 10 * 365 * 86400

Result = tuple[Json, Problem | None]


async def run_code(interpreters: Interpreters, call: Call) -> Json:
    assert call.entered
    routine, tools = call.routine, tuple(use.name for use in call.routine.tools)
    program = Program(render(routine, {}), routine.file, routine.body_line, tools, call.entered.edition)
    return await run_script(interpreters, call, program, call.input, Wants(call))


async def run_script(interpreters: Interpreters, call: Call, program: Program, input: Json, wants: "Wants") -> Json:
    routine, entered, journal = call.routine, call.entered, call.journal
    assert entered
    cause: Event = entered
    tries = 0
    with closing(wants), closing(interpreters.open(routine.language, program)) as script:
        advance = await script.start(input, seed=f"{journal.state.id} {entered.seq} {entered.at}", now=entered.at)
        while True:
            if advance.logs and (cause.seq > call.run.restored_at or not wants.has_past):
                journal.record(Logged(call.id, "\n".join(advance.logs)))
            if not call.replaying and any(want.operation in ("emit", "sleep") for want in advance.wants):
                await call.meter.require(call)  # These count as no steps, so only the deadline ends a loop of them.
            for want in advance.wants:
                wants.admit(want)
            if advance.error:
                raise Failure.of(advance.error)
            if advance.done:
                await wants.wind_down()
                return advance.value
            # What it asks for now is refused at once, before any budget is looked at, so nothing else would end a loop.
            tries = tries + bool(advance.wants) if call.interrupted and not call.replaying else 0
            if tries > MOST_TRIES_AFTER_INTERRUPT:
                fix = "Have it wait in context.receive(), or not catch the error `interrupted`."
                stopped = f"was stopped after {MOST_TRIES_AFTER_INTERRUPT:,} tries"
                raise Failure("limit", f"{routine.name} went on after the interrupt, and {stopped}. {fix}")
            result = None
            while result is None:
                want_id, cause = await wants.next_response()
                result = wants.result(want_id, cause)
            advance = await script.resume(want_id, *result, now=cause.at)


class Wants:
    def __init__(self, call: Call) -> None:
        self.call = call
        self.uses = {use.name: use for use in call.routine.tools}
        self._waiting: dict[Step[Any], int] = {}
        self._responses: list[tuple[int, int, Event]] = []
        call.on_response, call.replaying = self.responded, self.has_past

    def close(self) -> None:
        self.call.on_response, self.call.replaying = None, False

    @property
    def has_past(self) -> bool:
        """Whether steps are on record that the restored script has yet to ask for."""
        return bool(self.call.past.steps)

    def admit(self, want: Want) -> None:
        call = self.call
        if want.operation == "emit" and call.port.output:
            emitted = call.instant(Emitted("", call.routine.name, want.input, shown=call.connected))
            heapq.heappush(self._responses, (emitted.seq, want.id, emitted))
            return
        if want.operation == "withdraw":
            self._withdraw(want.id)
        else:
            self.begin(self._step_for(want), want.id)

    def _withdraw(self, want: int) -> None:
        """Nothing is recorded, since a restored script withdraws it at the same point."""
        step = next((step for step, id in self._waiting.items() if id == want), None)
        if isinstance(step, Receive) and not step.has_message:
            del self._waiting[step]
            step.stop(CANCELLED)

    def begin(self, step: Step[Any], want: int) -> None:
        step.begin()
        self._waiting[step] = want
        self.responded(step)

    def result(self, want: int, event: Event) -> Result | None:
        """What the script is told of a response, if anything."""
        return _as_result(event)

    def _step_for(self, want: Want) -> Step[Any]:
        call = self.call
        if want.operation == "receive":
            return Receive(call)
        if want.operation == "sleep":
            started = Started(call.next_id(), SLEEP, input=want.input)
            return _Sleep(call.run, call, started, call.past_of(started.call))
        if want.operation == "emit":
            failure = Failure("no_output", f"{call.routine.name} emits, but has no output port. Add port.output.")
            return Refusal(call, Started(call.next_id(), EMIT), failure)
        if use := self.uses.get(want.name) or matching_use(call.routine, want.name):
            return call.invoke(use, want.input)
        failure = Failure("unknown_tool", f"{call.routine.name} does not declare {want.name}. Add it to `tools`.")
        return call.invoke(ToolUse(want.name), want.input, refusal=failure)

    def responded(self, step: Step[Any]) -> None:
        if step in self._waiting and (response := step.response):
            heapq.heappush(self._responses, (response.seq, self._waiting.pop(step), response))
            self.call.wake()

    async def next_response(self) -> tuple[int, Event]:
        call = self.call
        if call.replaying and not (self._responses and self._responses[0][0] <= call.run.restored_at):
            call.replaying = False
            call.wake_receiver()
        await call.run.activity.breathe()
        await call.wait_until(lambda: self._responses)
        return heapq.heappop(self._responses)[1:]

    async def wind_down(self) -> None:
        """After the script has returned, let its unawaited tool calls finish, and cancel its other steps."""
        for step in list(self._waiting):
            if not isinstance(step, ToolStep) or step.started.name == "runtime.user.request":
                self._waiting.pop(step)
                step.stop(CANCELLED)
        await self.call.wait_until(lambda: not self._waiting)


class _Sleep(Invocation):
    async def act(self) -> Ended:
        assert self.opened
        seconds, activity = self.opened.input, self.run.activity
        if isinstance(seconds, bool) or not isinstance(seconds, int | float) or seconds > LONGEST_SLEEP_SECONDS:
            raise Failure("invalid_input", f"context.sleep takes seconds, up to ten years, and got {seconds!r}.")
        with activity.alarm(activity.after(self.opened.at, seconds), self.wake) as rung:
            await self.wait_until(rung)
        await wait_while_paused(self.run, self, self.id, slept=True)
        return self.ended()


def _as_result(event: Event) -> Result:
    match event:
        case Started():
            return receipt(event), None
        case Ended():
            return event.value, event.error
        case Read(source="runtime", error=error) if error:
            return None, error
        case Read():
            message = {"source": event.source, "content": event.content}
            if event.origin:
                message["origin"] = event.origin
            if event.sender:
                message["call"] = event.sender
            if event.label:
                message["name"] = event.label
            if event.note:
                message["note"] = event.note
            if event.error:
                message["error"] = {"code": event.error.code, "message": event.error.message}
            return message, None
    return None, None
