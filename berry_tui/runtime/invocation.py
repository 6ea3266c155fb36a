"""A step that calls something by name, and so has a `Started` and an `Ended`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from berry_tui.base.failure import Failure, Problem
from berry_tui.base.values import Json
from berry_tui.protocol.events import Ended, RunStarted, Started
from berry_tui.runtime import budget
from berry_tui.runtime.clock import after
from berry_tui.runtime.step import Step

if TYPE_CHECKING:
    from berry_tui.runtime.call import Call

LONGEST_SLEEP_SECONDS = 10 * 365 * 86400


class Invocation(Step[Ended]):
    OUTCOME = Ended
    preparing: "Call | None" = None
    """During `configure`, the generator's call."""
    waited_seconds = 0.0
    """For the person's permission, which is no part of its time."""

    def __init__(self, caller: "Call", started: Started) -> None:
        super().__init__(caller.run, caller, started.call, caller.past_of(started.call))
        self.started: Started | RunStarted = started

    def opening(self) -> Started | RunStarted:
        return self.started

    def ended(self, value: Json = None, error: Problem | None = None) -> Ended:
        opened = self.opened
        assert opened
        ended = Ended(self.id, opened.name, value, error, self.is_task)
        ended.seconds = round(max(self.session.clock.now() - opened.at - self.waited_seconds, 0), 4)
        if isinstance(opened, Started) and not opened.task:
            ended.slot, ended.thread, ended.shown = opened.slot, opened.thread, opened.shown
        return ended

    def failed(self, problem: Problem) -> Ended:
        return self.ended(error=problem)


class Refusal(Invocation):
    """A call that was not let through. It is on record like any other, for its caller alone to hear of."""

    def __init__(self, caller: "Call", started: Started, failure: Failure) -> None:
        super().__init__(caller, started)
        self._failure = failure

    async def act(self) -> Ended:
        assert self.caller
        await budget.require(self, self.caller, "steps", charged=1)
        raise self._failure


class Sleep(Invocation):
    async def act(self) -> Ended:
        assert self.opened
        seconds = self.opened.input
        if isinstance(seconds, bool) or not isinstance(seconds, int | float) or seconds > LONGEST_SLEEP_SECONDS:
            raise Failure("invalid_input", f"context.sleep takes seconds, up to ten years, and got {seconds!r}.")
        with self.session.activity.alarm(after(self.session.clock, self.opened.at, seconds), self.wake) as rung:
            await self.wait_until(rung)
        return self.ended()


@dataclass(frozen=True, slots=True)
class Slot:
    """Where in a model's conversation a call's result belongs."""

    thread: str
    index: int


def value_of(ended: Ended) -> Json:
    if ended.error:
        raise Failure.of(ended.error)
    return ended.value
