"""The one way that anything is done.

A step looks for its recorded outcome; if there is none, it is cleared (budget and grant), acts, and records the
outcome. Recovery is this same path finding outcomes already there.

Steps form a tree. One that only waits for its children, a message or a person is *parked*. Whoever changes what it
waits for wakes it at once, so a tree with no active step is truly stalled, and a call's clock can stop.
"""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar, cast

from berry_tui.base.failure import Failure, Problem
from berry_tui.protocol.events import Answered, Event, RunStarted, Started
from berry_tui.runtime.past import Past
from berry_tui.runtime.session import Session

if TYPE_CHECKING:
    from berry_tui.runtime.call import Call
    from berry_tui.runtime.run import Run

Outcome = TypeVar("Outcome", bound=Event)

CANCELLED = Problem("cancelled", "Cancelled.")
INTERRUPTED = Problem("interrupted", "Interrupted by the person.")
NO_PAST = Past()

log = logging.getLogger(__name__)


def diverged(step: str, recorded: str, asked: str) -> Failure:
    return Failure(
        "replay_diverged",
        f"Step {step} is on record as {recorded}, but the restored code asked for {asked}. "
        "Code must take the same path when given the same results; start a new run.",
    )


def own_fault(error: Exception) -> Problem:
    return Problem("internal", f"Berry hit a fault of its own: {error!a}. Please report it.")


def withdraw(session: Session, request_id: str) -> None:
    """Close a request that is no longer wanted, if it is open."""
    if request := session.state.requests.get(request_id):
        session.record(Answered(request_id, "withdrawn", asker=request.asker, prompt=request.prompt))


class Step(ABC, Generic[Outcome]):
    OUTCOME: ClassVar[type[Event]]
    INTERRUPTIBLE: ClassVar[bool] = True

    def __init__(self, run: "Run", caller: "Call | None", step_id: str, past: Past) -> None:
        self.run = run
        self.session = run.session
        self.caller = caller
        self.id = step_id
        self.past = past
        self.opened: Started | RunStarted | None = past.opening
        self.outcome: Outcome | None = None
        self.answer = past.answer or run.early_answers.pop(step_id, None)
        """The person's answer to what this step asked."""
        self.active = 0
        """Itself unless it is parked, and each child with an active step."""
        self._awake = False
        self._parked: asyncio.Future[None] | None = None
        self._task: asyncio.Task[None] | None = None

    def opening(self) -> Started | RunStarted | None:
        """What is recorded when it is admitted."""
        return None

    async def clear(self) -> None:
        """Return once it may act."""

    @abstractmethod
    async def act(self) -> Outcome: ...

    @abstractmethod
    def failed(self, problem: Problem) -> Outcome | None:
        """What to record when it fails or is stopped, if anything."""

    def release(self) -> None:
        """Let go of what it owns, just before its outcome is recorded."""

    @property
    def is_task(self) -> bool:
        return isinstance(self.opened, Started) and self.opened.task

    @property
    def response(self) -> Event | None:
        """What its caller waits for: a task's receipt, or any other step's outcome."""
        return self.opened if self.is_task else self.outcome

    @property
    def running(self) -> bool:
        return self._task is not None

    def begin(self) -> None:
        opening = self.opening()
        if self.past is not NO_PAST:
            self._check_past(opening)
            if self.caller:
                # Only now: what is left in its caller's past is closed when that ends.
                del self.caller.past.steps[self.id]
        elif opening:
            self.session.record(opening)
            self.opened = opening
        if self.past.outcome:
            self.outcome = cast(Outcome, self.past.outcome)
            return
        if self.caller:
            self.caller.own(self)
        self._set_awake(True)
        self._task = self.session.activity.spawn(self._perform())
        if self.id in self.run.early_cancellations:
            self.stop(CANCELLED)
        elif self.caller and self.caller.interrupted:
            self.interrupt()

    async def result(self) -> Outcome:
        """Begin, and wait for the outcome on behalf of the caller."""
        assert self.caller
        self.begin()
        await self.caller.wait_until(lambda: self.outcome)
        assert self.outcome
        return self.outcome

    async def _perform(self) -> None:
        try:
            await self.clear()
            outcome: Outcome | None = await self.act()
        except Failure as failure:
            outcome = self.failed(failure.problem)
        except Exception as error:  # noqa: BLE001 - It is logged, and becomes the outcome.
            outcome = self._faulted(error)
        self.finish(outcome)

    def _faulted(self, error: Exception) -> Outcome | None:
        log.error("Step %s of session %s failed", self.id, self.session.id, exc_info=error)
        return self.failed(own_fault(error))

    def finish(self, outcome: Outcome | None) -> None:
        if not self._task or self.session.closed:
            return
        self._task = None
        try:
            self.release()
            withdraw(self.session, self.id)
            if outcome:
                self.session.record(outcome)
        except Exception as error:  # noqa: BLE001 - Whatever it is, the caller must hear that this step has ended.
            if outcome := self._faulted(error):
                self.session.record(outcome)
        self.outcome = outcome
        if self.caller:
            self.caller.settle(self)
        else:
            self.session.agent.run_ended(self.run)
        self._set_awake(False)

    def stop(self, problem: Problem) -> None:
        """End it now, with all that it owns. Its code unwinds afterwards, and records nothing."""
        if task := self._task:
            self.finish(self.failed(problem))
            task.cancel()

    def interrupt(self) -> None:
        if self.INTERRUPTIBLE and not self.is_task:
            self.stop(INTERRUPTED)

    async def wait_until(self, condition: Callable[[], Any]) -> None:
        while not condition():
            self._parked = asyncio.get_running_loop().create_future()
            self._set_awake(False)
            await self._parked

    def wake(self) -> None:
        if self._task and self._parked and not self._parked.done():
            self._parked.set_result(None)
            self._set_awake(True)

    def _set_awake(self, awake: bool) -> None:
        if awake != self._awake:
            self._awake = awake
            self.count_active(1 if awake else -1)

    def count_active(self, change: int) -> None:
        self.active += change
        if self.active == (change > 0):
            self.activity_changed()
            (self.caller or self.session.activity).count_active(change)

    def activity_changed(self) -> None:
        pass

    def _check_past(self, opening: Started | RunStarted | None) -> None:
        recorded = self.past.opening
        if opening and recorded:
            if (opening.name, opening.input) != (recorded.name, recorded.input):
                other = " with other input" if opening.name == recorded.name else ""
                raise diverged(self.id, f"a call to {recorded.name}", f"a call to {opening.name}{other}")
        elif opening or recorded or not isinstance(self.past.outcome, self.OUTCOME | None):
            raise diverged(self.id, "one kind of step", "another")
