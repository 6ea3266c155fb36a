"""What the journal holds of unfinished runs, arranged for their steps to find.

Only open calls are kept, and of those only the current position, so a loop of a million transfers restores in
constant memory.
"""

import msgspec

from berry_tui.protocol import events
from berry_tui.protocol.events import Event, parent_of


class Past(msgspec.Struct):
    """What is on record for one step."""

    opening: events.Started | events.RunStarted | None = None
    intent: events.Asked | events.Acting | None = None
    request: events.Requested | None = None
    answer: events.Answered | None = None
    further: dict[str, events.Answered] | None = None
    """The answers about further permissions that its tool needed on the way, by request."""
    outcome: Event | None = None
    admitted_by: events.Entered | None = None
    """Its caller's position at the time."""
    position: events.Entered | None = None
    visited: frozenset[str] = frozenset()
    """The routines that it has entered."""
    steps: dict[str, "Past"] = {}
    unread: events.RunStarted | events.Entered | None = None
    """For a run: the event with the message that started it, until a position takes that."""

    @property
    def is_open_task(self) -> bool:
        return (
            self.outcome is None and isinstance(self.opening, events.Started) and self.opening.task and not self.is_arm
        )

    @property
    def is_arm(self) -> bool:
        return isinstance(self.opening, events.Started) and self.opening.arm


class PastReader:
    """Folds events, in order, into the `Past` of each run that they leave open."""

    def __init__(self) -> None:
        self.runs: dict[str, Past] = {}
        self._open: dict[str, Past] = {}

    def apply(self, event: Event) -> None:
        match event:
            case events.RunStarted():
                self.runs[event.call] = self._open[event.call] = Past(opening=event, unread=event)
            case events.Entered() if call := self._open.get(event.call):
                call.position, call.visited = event, call.visited | {event.routine}
                call.steps = {step: past for step, past in call.steps.items() if past.is_open_task}
                call.unread = event if event.anew else call.unread
            case events.Started() if step := self._step(event.call):
                step.opening, step.admitted_by = event, self._open[parent_of(event.call)].position
                self._open[event.call] = step
            case events.Asked() | events.Acting() if step := self._step(event.call):
                step.intent = event
            case events.Requested() if step := self._open.get(event.call):
                step.request, step.answer = event, None
            case events.Answered() if event.status != "withdrawn":
                self._answer(event)
            case events.Ended() if call := self._open.pop(event.call, None):
                # A prompt's script goes through its finished arms again.
                call.outcome, call.position, call.steps = event, None, call.steps if call.is_arm else {}
                self.runs.pop(event.call, None)
            case (
                events.Replied()
                | events.Read()
                | events.Emitted()
                | events.Summarised()
                | events.Briefed()
                | events.Fixed()
            ):
                self._settle(event)

    def _answer(self, event: events.Answered) -> None:
        if step := self._open.get(event.call):
            step.answer = event
        elif step := self._open.get(event.call.partition("-")[0]):
            step.further = (step.further or {}) | {event.call: event}

    def _settle(self, event: events.Instant) -> None:
        if step := self._step(event.call):
            step.outcome = event
            caller = self._open[parent_of(event.call)]
            if isinstance(event, events.Read) and caller.unread and event.mail == caller.unread.seq:
                caller.unread = None

    def _step(self, step: str) -> Past | None:
        caller = self._open.get(parent_of(step))
        return caller.steps.setdefault(step, Past()) if caller else None
