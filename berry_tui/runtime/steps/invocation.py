"""A step that calls something by name, and so has a `Started` and an `Ended`."""

from collections.abc import Sequence

import msgspec

from berry_tui.base.failure import Failure
from berry_tui.base.problem import Problem
from berry_tui.base.values import Json
from berry_tui.protocol.events import Ended, RunStarted, Started
from berry_tui.runtime.recovery.past import Past
from berry_tui.runtime.steps.run import Run
from berry_tui.runtime.steps.step import Owner, Step


class Invocation(Step[Ended]):
    OUTCOME = Ended
    waited_seconds = 0.0
    """How long it waited for its turn and for the person's permission. That is left out of its duration."""
    earlier: Sequence["Invocation"] = ()
    """If a model made it: the calls before it in the same reply."""
    words: set[str]
    """While its changes to files are being recorded: the `Watch.words` that say which of them it has meant."""

    def __init__(self, run: Run, owner: Owner, started: Started | RunStarted, past: Past) -> None:
        super().__init__(run, owner, started.call, past)
        self.started = started

    def opening(self) -> Started | RunStarted:
        return self.started

    def ended(self, value: Json = None, error: Problem | None = None) -> Ended:
        opened = self.opened
        assert opened
        ended = Ended(self.id, opened.name, value, error, self.is_task)
        ended.seconds = round(max(self.run.activity.now() - opened.at - self.waited_seconds, 0), 4)
        if isinstance(opened, Started) and not opened.task:
            ended.slot, ended.thread, ended.shown = opened.slot, opened.thread, opened.shown
        elif isinstance(opened, Started):
            ended.label = opened.label
        return ended

    def failed(self, problem: Problem) -> Ended:
        return self.ended(error=problem)


class Slot(msgspec.Struct, frozen=True):
    """Where in a model's conversation a call's result belongs."""

    thread: str
    index: int


def value_of(ended: Ended) -> Json:
    if ended.error:
        raise Failure.of(ended.error)
    return ended.value
