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
from typing import Any, ClassVar, Generic, Protocol, TypeVar, cast

from berry_tui.base.failure import Failure
from berry_tui.base.problem import Problem
from berry_tui.protocol.events import Event, RunStarted, Started
from berry_tui.runtime.recovery.past import Past
from berry_tui.runtime.steps.run import Run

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


class Owner(Protocol):
    """What a step is part of: the call that admitted it or, for a root call, the session's list of runs."""

    @property
    def interrupted(self) -> bool:
        """The person has ended the turn, so a step that begins now is interrupted at once."""

    def own(self, step: "Step[Any]") -> None:
        """The step has begun, and may have found its outcome on record."""

    def settle(self, step: "Step[Any]") -> None:
        """The step has ended."""

    def count_active(self, change: int) -> None: ...


class Step(ABC, Generic[Outcome]):
    OUTCOME: ClassVar[type[Event]]
    INTERRUPTIBLE: ClassVar[bool] = True
    # An object with over 30 attributes in its `__dict__` takes 1.3 KB more, and a call would have that many.
    __slots__ = ("__dict__", "_awake", "_owner", "_parked", "_task", "active", "answer", "id", "journal", "past", "run")

    def __init__(self, run: Run, owner: Owner, step_id: str, past: Past) -> None:
        self.run = run
        self.journal = run.journal
        self.id = step_id
        self.past = past
        self.opened: Started | RunStarted | None = past.opening
        self.outcome: Outcome | None = None
        self.answer = past.answer or run.early_answers.pop(step_id, None)
        """The person's answer to what this step asked."""
        self.active = 0
        """Count of active steps here: this one, unless parked, plus each child that has one."""
        self._owner = owner
        self._awake = False
        self._parked: list[asyncio.Future[None]] = []
        """One for each wait. A started process waits for its exit and, meanwhile, for an answer about a host."""
        self._task: asyncio.Task[None] | None = None

    def opening(self) -> Started | RunStarted | None:
        """What is recorded when it is admitted."""
        return None

    async def clear(self) -> None:
        """Return once the budget and the rules let the step act."""

    @abstractmethod
    async def act(self) -> Outcome | None: ...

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
        elif opening:
            self.journal.record(opening)
            self.opened = opening
        self.outcome = cast("Outcome | None", self.past.outcome)
        self._owner.own(self)
        if self.outcome:
            return
        self._set_awake(True)
        self._task = self.run.activity.spawn(self._perform())
        if self.id in self.run.early_cancellations:
            self.stop(CANCELLED)
        elif self._owner.interrupted:
            self.interrupt()

    async def _perform(self) -> None:
        try:
            await self.clear()
            outcome = await self.act()
        except Failure as failure:
            outcome = self.failed(failure.problem)
        except Exception as error:  # noqa: BLE001 - It is logged, and becomes the outcome.
            outcome = self._faulted(error)
        self.finish(outcome)

    def _faulted(self, error: Exception) -> Outcome | None:
        log.error("Step %s of session %s failed", self.id, self.journal.state.id, exc_info=error)
        return self.failed(own_fault(error))

    def finish(self, outcome: Outcome | None) -> None:
        if not self._task or self.journal.closed:
            return
        self._task = None
        try:
            self.release()
            self.journal.withdraw(self.id)
            if outcome:
                self.journal.record(outcome)
        except Exception as error:  # noqa: BLE001 - Whatever it is, the caller must hear that this step has ended.
            if outcome := self._faulted(error):
                self.journal.record(outcome)
        self.outcome = outcome
        self._owner.settle(self)
        self._set_awake(False)

    def stop(self, problem: Problem) -> None:
        """End it now, with all that it owns. Its code unwinds afterwards, and records nothing."""
        if task := self._task:
            self.finish(self.failed(problem))
            task.cancel()

    def find(self, step_id: str) -> "Step[Any] | None":
        """The running step of this id: itself, or one that it owns at any depth."""
        return self if step_id == self.id else None

    def interrupt(self) -> None:
        if self.INTERRUPTIBLE and not self.is_task:
            self.stop(INTERRUPTED)

    async def wait_until(self, condition: Callable[[], object]) -> None:
        while not condition():
            self._parked.append(parked := asyncio.get_running_loop().create_future())
            self._set_awake(False)
            await parked

    def wake(self) -> None:
        waiting, self._parked = [parked for parked in self._parked if not parked.done()], []
        if self._task and waiting:
            for parked in waiting:
                parked.set_result(None)
            self._set_awake(True)

    def _set_awake(self, awake: bool) -> None:
        if awake != self._awake:
            self._awake = awake
            self.count_active(1 if awake else -1)

    def count_active(self, change: int) -> None:
        self.active += change
        if self.active == (change > 0):
            self.activity_changed()
            self._owner.count_active(change)

    def activity_changed(self) -> None:
        """Called when `active` rises from zero or falls to it."""

    def _check_past(self, opening: Started | RunStarted | None) -> None:
        recorded = self.past.opening
        if opening and recorded:
            if (opening.name, opening.input) != (recorded.name, recorded.input):
                other = " with other input" if opening.name == recorded.name else ""
                raise diverged(self.id, f"a call to {recorded.name}", f"a call to {opening.name}{other}")
        elif opening or recorded or not isinstance(self.past.outcome, self.OUTCOME | None):
            raise diverged(self.id, "one kind of step", "another")
