"""Asking the person. A request outlives the process, and the first answer wins."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from berry_tui.protocol.events import Answered, Requested
from berry_tui.protocol.values import Choice
from berry_tui.runtime.activity import Waiter
from berry_tui.runtime.ledger import Ledger
from berry_tui.runtime.steps.step import Step

GO_ON = "continue"


def whether_to_go_on(request_id: str, asker: str, reason: str, going_on: str = "", stopping: str = "") -> Requested:
    """`going_on` and `stopping` tell the person what each answer does."""
    choices = (Choice(GO_ON, "Go on", going_on), Choice("stop", "Stop", stopping))
    return Requested(request_id, asker, f"{reason} Go on?", "limit", choices=choices)


async def ask(step: Step[Any], request: Requested) -> Answered:
    """Put a step's own request, and wait for the answer or its expiry."""
    journal, activity = step.journal, step.run.activity
    if not step.answer:
        if step.id not in journal.state.requests:
            journal.record(request)
        request = journal.state.requests[step.id]
        moment = request.expires_at and activity.after(request.at, request.expires_at - request.at)
        with activity.alarm(moment, step.wake) if moment else nullcontext(lambda: False) as expired:
            await step.wait_until(lambda: step.answer or expired())
    if not step.answer:
        step.answer = Answered(step.id, "expired", asker=request.asker, prompt=request.prompt, shown=True)
        journal.record(step.answer)
    return step.answer


class SharedRequests:
    """A run's requests that belong to no one step. All the steps that reach a limit wait behind one question."""

    def __init__(self, journal: Ledger) -> None:
        self._journal = journal
        self._waiting: defaultdict[str, set[Waiter]] = defaultdict(set)

    def is_awaited(self, request_id: str) -> bool:
        return request_id in self._waiting

    @contextmanager
    def asking(self, waiter: Waiter, request: Requested) -> Iterator[None]:
        """The request is open from now on, and is withdrawn when its last waiter leaves."""
        if request.call not in self._journal.state.requests:
            self._journal.record(request)
        waiting = self._waiting[request.call]
        waiting.add(waiter)
        try:
            yield
        finally:
            waiting.remove(waiter)
            if not waiting:
                del self._waiting[request.call]
                if not self._journal.closed:
                    self._journal.withdraw(request.call)

    def wake(self, request_id: str) -> None:
        for waiter in self._waiting.get(request_id, ()):
            waiter.wake()
