"""Holding calls to their limits. What has been spent is part of the session's state, so a restart renews nothing."""

import asyncio
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, NoReturn

from berry_tui.base.failure import Failure
from berry_tui.base.limits import TOKENS_PER_DOLLAR
from berry_tui.base.problem import Problem
from berry_tui.protocol.events import Purpose, Renewed
from berry_tui.protocol.work import Budget, used
from berry_tui.runtime.activity import Waiter
from berry_tui.runtime.limits.pausing import wait_while_paused
from berry_tui.runtime.limits.stopwatch import Deadline, Stopwatch
from berry_tui.runtime.steps.requests import SharedRequests, whether_to_go_on
from berry_tui.runtime.steps.run import Run

DEEPEST = 200
"""No configuration raises `depth` past this."""

_UNITS = {"calls": "model calls", "deadline": "seconds", "cost": "dollars", "depth": "nested calls"}
_OPTIONS = {"calls": "--max-calls", "steps": "--max-steps", "deadline": "--deadline"}


def budget_request(run: str) -> str:
    """The id of the request that asks whether to renew a run's budget."""
    return f"{run}.limit"


def in_tokens(dollars: float) -> str:
    """The words to add after a limit in dollars, for work that has used a model of unknown price."""
    return f", or {dollars * TOKENS_PER_DOLLAR:,.0f} tokens of a model with no known price"


class _Reached(NamedTuple):
    meter: "Meter"
    """The meter of the call whose limit was reached."""
    name: str
    limit: float
    of_run: bool
    """It is the run's limit, and not one that a routine sets."""


class Meter:
    """One call's place under the budgets that cover it: its own, its callers' and its run's."""

    def __init__(self, run: Run, caller: "Meter | None", call: str, name: str, stop: Callable[[Problem], None]) -> None:
        self.call = call
        self.name = name
        self.requests: SharedRequests = caller.requests if caller else SharedRequests(run.journal)
        self.stopwatch = Stopwatch(run.journal, call, self._deadlines)
        self._run = run
        self._state = run.journal.state
        self._caller = caller
        self._stop = stop
        self._slots: dict[bool, tuple[float, asyncio.Semaphore]] = {}
        """The limit on concurrency and what enforces it: the routine's under False, and the run's under True."""

    def budgets(self) -> Iterator[tuple["Meter", Budget, bool]]:
        """Each budget that covers the call, innermost first: whose it is, and whether it is the run's."""
        meter: Meter | None = self
        while meter:
            if own := self._state.work[meter.call].budget:
                yield meter, own, False
            if not meter._caller:
                yield meter, self._state.runs[meter.call].budget, True
            meter = meter._caller

    def has_room(self, *names: str) -> bool:
        return self._reached(names, 0) is None

    async def require(self, waiter: Waiter, *names: str, charged: int = 0) -> None:
        """Return when the call has room for one more of each, not counting what `waiter` has been `charged` already."""
        await wait_while_paused(self._run, waiter, self.call)
        while reached := self._reached(names, charged):
            if not (reached.of_run and self._run.asks_at_limits):
                self._end(reached)
            request = whether_to_go_on(budget_request(self._run.id), self._run.started.name, self._describe(reached))
            with self.requests.asking(waiter, request):
                await waiter.wait_until(lambda: request.call not in self._state.requests)  # noqa: B023

    def check_depth(self) -> None:
        depth = self.call.count(".")
        for meter, budget, of_run in self._caller.budgets() if self._caller else ():
            limit = min(budget.limits.get("depth", DEEPEST), DEEPEST)
            if depth - meter.call.count(".") > limit:
                reached = _Reached(meter, "depth", limit, of_run)
                if of_run and self._run.purpose is Purpose.CHAT:
                    # Depth cannot be renewed, and one deep call should not cost a resident all its tasks.
                    raise Failure.of(self._exhausted(reached))
                self._end(reached)

    def slots(self) -> list[asyncio.Semaphore]:
        """The semaphores that limit a model request's concurrency, innermost first."""
        held = []
        for meter, budget, of_run in self.budgets():
            if most := budget.limits.get("concurrency"):
                if of_run not in meter._slots or meter._slots[of_run][0] != most:
                    meter._slots[of_run] = most, asyncio.Semaphore(int(most))
                held.append(meter._slots[of_run][1])
        return held

    def renew(self) -> None:
        """On the root call: give the run a fresh budget, and let the steps that wait at a limit go on."""
        request = budget_request(self.call)
        self._run.journal.withdraw(request)
        self.stopwatch.save(exactly=True)
        self._run.journal.record(Renewed(self.call))
        self.stopwatch.watch()
        self.requests.wake(request)

    def renew_if_stopped(self) -> None:
        """Renew the budget for a new message now if work waits at a limit, since that might never read it."""
        if self.requests.is_awaited(budget_request(self.call)):
            self.renew()

    def _reached(self, names: tuple[str, ...], charged: int) -> _Reached | None:
        for meter, budget, of_run in self.budgets():
            spent = self._state.work[meter.call].spent
            for name in (*names, "deadline"):
                if used(spent, name) - (charged if name in names else 0) >= budget.ceilings.get(name, math.inf):
                    return _Reached(meter, name, budget.limits[name], of_run)
        return None

    def _deadlines(self) -> list[Deadline]:
        deadlines = []
        for meter, budget, of_run in self.budgets():
            if meter is not self:
                break
            if (limit := budget.limits.get("deadline")) is not None:
                stop = partial(self._stop_at, _Reached(self, "deadline", limit, of_run))
                asks = of_run and self._run.asks_at_limits
                deadlines.append(Deadline(limit, budget.ceilings["deadline"], None if asks else stop))
        return deadlines

    def _stop_at(self, reached: _Reached) -> None:
        reached.meter._stop(self._exhausted(reached))

    def _end(self, reached: _Reached) -> NoReturn:
        """End the call whose limit it is, so that nothing inside it can catch the failure and go on."""
        self._stop_at(reached)
        raise asyncio.CancelledError

    def _describe(self, reached: _Reached) -> str:
        meter, name, limit, of_run = reached
        tokens = in_tokens(limit) if name == "cost" and "unpriced" in self._state.work[meter.call].spent else ""
        who = "The run" if of_run else meter.name
        return f"{who} reached its `{name}` limit of {limit:g} {_UNITS.get(name, name)}{tokens}."

    def _exhausted(self, reached: _Reached) -> Problem:
        option = f"with {_OPTIONS[reached.name]} or " if reached.name in _OPTIONS else ""
        fix = f"Raise it {option}under [limits] in config.toml."
        if reached.name == "depth" and reached.limit == DEEPEST:
            fix = "Nothing raises it further: use `next` for a long chain."
        elif not reached.of_run:
            fix = "It is set by the routine's `limits`."
        return Problem("limit", f"{self._describe(reached)} {fix}")
