"""How the turn that answers one prompt came to its end."""

from acp.schema import StopReason

from berry_tui.base.failure import Failure
from berry_tui.base.problem import Problem
from berry_tui.protocol import events


class PromptTurn:
    def __init__(self) -> None:
        self.faults: set[str] = set()
        """The errors that the person has been told in this turn."""
        self._problem: Problem | None = None
        self._reason: StopReason = "end_turn"
        self._limit = ""

    def see(self, event: events.Event) -> None:
        match event:
            case events.Replied(shown=True, retry_in=None):
                self._problem = event.error
                declined = event.error and event.error.code == "refused"
                self._reason = "refusal" if declined else "max_tokens" if event.truncated else "end_turn"
            case events.Noted(level="error"):
                self._problem = Problem(event.code, event.text)
            case events.Ended(error=Problem()) if not events.parent_of(event.call):
                self._problem = event.error
            case events.Requested(reason="limit"):
                self._limit = event.call
            case events.Answered(status="answered" | "declined") if event.call == self._limit:
                self._reason = "end_turn" if event.value == "continue" else "max_turn_requests"
            case events.Interrupted():
                self._problem = Problem("interrupted", "")

    def stop_reason(self, failed: bool) -> StopReason:
        """Raises the `Failure` of a turn that failed in a way that the protocol has no stop reason for."""
        problem = self._problem
        if not problem or self._reason in ("refusal", "max_turn_requests"):
            return self._reason
        if problem.code == "interrupted" or (failed and problem.code == "cancelled"):
            return "cancelled"
        if not failed:
            return self._reason
        if problem.code == "limit":
            return "max_turn_requests"
        raise Failure.of(problem)
