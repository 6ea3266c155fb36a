"""Learning which model a call would get, where it needs to know that before it makes a request."""

from berry_tui.base.failure import Failure
from berry_tui.base.needs import ModelNeed
from berry_tui.base.problem import Problem
from berry_tui.models.connection import ModelInfo
from berry_tui.protocol.events import Event, Replied
from berry_tui.runtime.steps.call import Call
from berry_tui.runtime.steps.step import INTERRUPTED, NO_PAST, Step


async def model_for(call: Call, need: ModelNeed) -> ModelInfo:
    """It waits and can be interrupted as a request does.

    Only a failure is recorded, as a request that was never sent. A restored call then fails at the same place.
    """
    past, problem = call.peek_past(), None
    if not (past and isinstance(past.outcome, Replied)):
        lookup = _Lookup(call, need)
        lookup.begin()
        await call.wait_until(lambda: not lookup.running)
        if lookup.info:
            return lookup.info
        problem = lookup.problem
    problem = call.instant(Replied("", call.routine.name, "", error=problem)).error
    assert problem
    if problem.code == INTERRUPTED.code:
        call.reported = problem
    raise Failure.of(problem)


class _Lookup(Step[Event]):
    """It takes no number among its caller's steps."""

    def __init__(self, caller: Call, need: ModelNeed) -> None:
        super().__init__(caller.run, caller, f"{caller.id}.model", NO_PAST)
        self.info: ModelInfo | None = None
        self.problem: Problem | None = None
        self._caller = caller
        self._need = need

    async def act(self) -> None:
        self.info = (await self._caller.outlast(self, lambda: self.run.setup.select(self._need))).info
        self.run.delays.end(self._caller.id)

    def failed(self, problem: Problem) -> None:
        self.problem = problem
