"""Holding unattended work while the person has it paused."""

from berry_tui.base.failure import Failure
from berry_tui.base.paused import PAUSED, is_paused
from berry_tui.protocol.state import SessionState
from berry_tui.runtime.activity import Waiter
from berry_tui.runtime.steps.run import Run

CODE = "paused"


def is_unattended(state: SessionState, call: str) -> bool:
    """Whether no person's message started a call's work. An agent that the person has written to since is attended."""
    if not state.work[call].allowance:
        return False
    mail = state.mail.values() if state.is_main(call) else ()
    return not any(one.source == "user" and not (one.to or one.queued) for one in mail)


async def wait_while_paused(run: Run, waiter: Waiter, call: str, *, slept: bool = False) -> None:
    """A script that has `slept` wakes by itself, so it is unattended too unless somebody has its session open."""
    state = run.journal.state

    async def attempt() -> None:
        if (is_unattended(state, call) or (slept and not run.audience.watchers)) and is_paused(run.setup.home):
            raise Failure(CODE, PAUSED)

    if slept or state.work[call].allowance or call in state.delays:
        await run.delays.outlast(waiter, call, attempt, lambda failure: True)
        if (delay := state.delays.get(call)) and delay.problem and delay.problem.code == CODE:
            run.delays.end(call)
