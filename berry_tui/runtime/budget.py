"""Holding calls to their limits. What has been spent is part of the session's state, so a restart renews nothing."""

import asyncio
import math
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NoReturn

from berry_tui.base.failure import Failure, Problem
from berry_tui.protocol.events import Answered, Clocked, Renewed, Requested
from berry_tui.protocol.state import Budget
from berry_tui.protocol.values import Choice
from berry_tui.runtime.step import withdraw

if TYPE_CHECKING:
    from berry_tui.runtime.call import Call
    from berry_tui.runtime.run import Run
    from berry_tui.runtime.step import Step

DEEPEST = 200
"""No configuration raises `depth` past this."""
SAVE_SECONDS = 5
"""A crash forgets at most this much active time, and at most a tenth of a deadline."""

_UNITS = {"calls": "model calls", "deadline": "seconds", "cost": "dollars", "depth": "nested calls"}
_OPTIONS = {"calls": "--max-calls", "steps": "--max-steps", "deadline": "--deadline"}


def request_id(run: str) -> str:
    return f"{run}.limit"


def _budgets(call: "Call | None") -> Iterator[tuple["Call", Budget, bool]]:
    """Each budget that covers a call, innermost first: its owner, and whether it is the run's."""
    while call:
        state = call.session.state
        if own := state.work[call.id].budget:
            yield call, own, False
        if not call.caller:
            yield call, state.runs[call.id].budget, True
        call = call.caller


def _describe(owner: "Call", name: str, limit: float, of_run: bool) -> str:
    who = "The run" if of_run else owner.started.name
    return f"{who} reached its `{name}` limit of {limit:g} {_UNITS.get(name, name)}."


def _exhausted(owner: "Call", name: str, limit: float, of_run: bool) -> Problem:
    option = f"with {_OPTIONS[name]} or " if name in _OPTIONS else ""
    fix = f"Raise it {option}under [limits] in config.toml." if of_run else "It is set by the routine's `limits`."
    if name == "depth" and limit == DEEPEST:
        fix = "Nothing raises it further: use `next` for a long chain."
    return Problem("limit", f"{_describe(owner, name, limit, of_run)} {fix}")


def _stop(owner: "Call", problem: Problem) -> NoReturn:
    """End the call whose limit it is, so that nothing inside it can catch the failure and go on."""
    owner.stop(problem)
    raise asyncio.CancelledError


def _asks_first(run: "Run") -> bool:
    return run.started.mode == "chat" and run.session.attended


async def require(step: "Step[Any]", call: "Call", *names: str, charged: int = 0) -> None:
    """Return when `call` has room for one more of each, not counting what `step` has been `charged` already."""
    while shortfall := _shortfall(call, names, charged):
        owner, _, _, of_run = shortfall
        if not (of_run and _asks_first(step.run)):
            _stop(owner, _exhausted(*shortfall))
        await _ask_to_go_on(step, _describe(*shortfall))


def has_room(call: "Call", *names: str) -> bool:
    return _shortfall(call, names, 0) is None


def _shortfall(call: "Call", names: tuple[str, ...], charged: int) -> tuple["Call", str, float, bool] | None:
    for owner, budget, of_run in _budgets(call):
        spent = call.session.state.work[owner.id].spent
        for name in (*names, "deadline"):
            if spent.get(name, 0) - (charged if name in names else 0) >= budget.ceilings.get(name, math.inf):
                return owner, name, budget.limits[name], of_run
    return None


async def _ask_to_go_on(step: "Step[Any]", reason: str) -> None:
    run, state = step.run, step.session.state
    request = request_id(run.id)
    if request not in state.requests:
        choices = (Choice("continue", "Go on"), Choice("stop", "Stop"))
        step.session.record(Requested(request, run.started.name, f"{reason} Go on?", "limit", choices=choices))
    run.over_budget.add(step)
    try:
        await step.wait_until(lambda: step not in run.over_budget)
    finally:
        run.over_budget.discard(step)
        if not (run.over_budget or step.session.closed):
            withdraw(step.session, request)


def limit_answered(run: "Run", answer: Answered) -> None:
    if answer.value == "continue":
        _renew(run)
    else:
        run.root.stop(Problem("cancelled", "Stopped at the run's limit."))


def renew_for_message(run: "Run") -> None:
    """A message renews the budget when it is read, but work that is stopped at a limit might never read it."""
    mail = run.session.state.mail.get(run.session.state.seq)
    if mail and mail.source == "user" and not mail.queued:
        free_stopped_work(run)


def free_stopped_work(run: "Run") -> None:
    if run.over_budget:
        withdraw(run.session, request_id(run.id))
        _renew(run)


def _renew(run: "Run") -> None:
    run.root.stopwatch.save(exactly=True)
    run.session.record(Renewed(run.id))
    apply_limits(run.root)
    while run.over_budget:
        run.over_budget.pop().wake()


def note_unknown_price(call: "Call", model: str) -> None:
    """Whoever sets a `cost` limit must hear that it does not hold."""
    session = call.session
    own = (budget.limits for _, budget, of_run in _budgets(call) if not of_run)
    if any("cost" in limits for limits in (session.setup.config.limits, session.state.settings.limits, *own)):
        session.notice(f"{model} has no known price, so the `cost` limit leaves it out. Set `price` in config.toml.")


def check_depth(call: "Call") -> None:
    depth = call.id.count(".")
    for owner, budget, of_run in _budgets(call.caller):
        limit = min(budget.limits.get("depth", DEEPEST), DEEPEST)
        if depth - owner.id.count(".") > limit:
            problem = _exhausted(owner, "depth", limit, of_run)
            if of_run and call.run.started.mode == "chat":
                # Depth cannot be renewed, and one deep call should not cost a resident all its tasks.
                raise Failure.of(problem)
            _stop(owner, problem)


def apply_limits(call: "Call") -> None:
    """Set up what enforces the limits that are not simply counted."""
    own = call.session.state.work[call.id].budget
    if own and "concurrency" in own.limits and call.slots_allowed != own.limits["concurrency"]:
        call.slots_allowed = own.limits["concurrency"]
        call.slots = asyncio.Semaphore(int(call.slots_allowed))
    call.stopwatch.watch()


def slots(call: "Call") -> list[asyncio.Semaphore]:
    """What a model request must hold, innermost first."""
    held = [owner.slots for owner, _, of_run in _budgets(call) if owner.slots and not of_run]
    return [*held, call.run.slots]


class Stopwatch:
    """A call's active time: not that spent waiting for a person or a message, asleep or stopped."""

    def __init__(self, call: "Call") -> None:
        self._call = call
        work = call.session.state.work.get(call.id)
        self._saved = self._before = work.spent.get("deadline", 0) if work else 0
        self._since: float | None = None
        self._watched = False
        self._timer: asyncio.TimerHandle | None = None

    @property
    def seconds(self) -> float:
        return self._before + (time.monotonic() - self._since if self._since is not None else 0)

    def switch(self, running: bool) -> None:
        self._before, self._since = self.seconds, time.monotonic() if running else None
        if self._watched:
            if not running:
                self.save()
            elif not self._timer:
                self._check_later()

    def watch(self) -> None:
        self.close()
        self._watched = any(True for _ in self._deadlines())
        if self._watched:
            self._check_later()

    def save(self, *, exactly: bool = False) -> None:
        seconds = round(self.seconds, 3)
        tolerance = (
            0.002 if exactly else min([1, *(budget.limits["deadline"] / 100 for budget, _ in self._deadlines())])
        )
        if seconds - self._saved > tolerance:
            self._saved = seconds
            self._call.session.record(Clocked(self._call.id, seconds))

    def close(self) -> None:
        self._watched = False
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _deadlines(self) -> Iterator[tuple[Budget, bool]]:
        for owner, budget, of_run in _budgets(self._call):
            if owner is not self._call:
                return
            if "deadline" in budget.limits:
                yield budget, of_run

    def _check_later(self) -> None:
        waits = [SAVE_SECONDS, *(budget.limits["deadline"] / 10 for budget, _ in self._deadlines())]
        waits += [
            budget.ceilings["deadline"] - self.seconds for budget, of_run in self._deadlines() if self._stops(of_run)
        ]
        self._timer = asyncio.get_running_loop().call_later(min(waits), self._check)

    def _stops(self, of_run: bool) -> bool:
        return not (of_run and _asks_first(self._call.run))

    def _check(self) -> None:
        self._timer = None
        if self._call.session.closed or self._since is None:
            return
        self.save()
        for budget, of_run in self._deadlines():
            if self._stops(of_run) and self.seconds >= budget.ceilings["deadline"]:
                self._call.stop(_exhausted(self._call, "deadline", budget.limits["deadline"], of_run))
                return
        self._check_later()
