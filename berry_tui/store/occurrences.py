"""Deciding, as its events are recorded, whether an occurrence of a schedule is quiet. There is no I/O here.

An occurrence is quiet if it showed nothing, added nothing to a conversation, changed no file, left nothing
unresolved, and made no outside effect but commands. `pruning.py` checks that those are the commands of last time.

Only an occurrence that one journal has seen from start to end is judged. One that was restored after a restart, or
that an earlier version began, is kept whole.
"""

from hashlib import blake2b

import msgspec

from berry_tui.protocol import events
from berry_tui.protocol.events import Event
from berry_tui.protocol.state import SessionState
from berry_tui.protocol.values import Schedule
from berry_tui.store.records import SESSION_STATE_CHANGES

_HOOK = "runtime.hook"
_COMMAND = "process.run"
_LOUD_TOOLS = frozenset({"runtime.session.send", "process.start", "process.stop"})
"""Tools that reach beyond their run without recording an `Acting` in it."""
_WITH_THE_PERSON = (events.Requested, events.Answered, events.Renewed, events.Limited, events.Dismissed)
_RECORDED_BY: dict[str, type[Event]] = {
    "runtime.ui.publish": events.Published,
    "files.read": events.Seen,
    "runtime.trigger.create": events.Scheduled,
    **{f"runtime.schedule.{name}": events.Scheduled for name in ("create", "next", "pause", "resume", "delete")},
}
"""These events name no call. Each belongs to the step that ends next with the name of its tool."""


def add_cost(total: float, cost: float) -> float:
    """Rounds each sum as `SessionState` does, so that a pruned journal folds to the same cost to the last digit."""
    return round(total + cost, 10)


class Summary(msgspec.Struct, omit_defaults=True):
    """What pruning needs to know of a quiet occurrence. It is stored until then, so it is format."""

    name: str
    began: float
    events: int = 0
    cost: float = 0
    tokens: int = 0
    replacing: list[int] = []
    """The `seq` of each `Published`, `Scheduled` and `Seen` that it caused."""
    state_changes: list[tuple[int, int]] = []
    """For each change to the session's State, the `seq` of its `Started` and of its `Ended`."""


class Occurrence(msgspec.Struct):
    run: int
    schedule: str
    summary: Summary
    quiet: bool = True
    commands: set[str] = set()
    """A digest of each command that it ran."""
    steps: dict[str, events.Started] = {}
    """Those that have not ended."""


class Occurrences:
    """The open occurrences of one session."""

    def __init__(self, state: SessionState) -> None:
        self.open: dict[str, Occurrence] = {}
        self._state = state
        self._latest: dict[type[Event], int] = {}

    def may_own(self, event: Event, run: str) -> bool:
        """Whether an event of this run, which is about to be recorded, may come to be pruned with an occurrence."""
        if type(event) is events.RunStarted:
            return bool(event.schedule)
        return bool(self.open) and (run in self.open or isinstance(event, events.Published))

    def apply(self, event: Event, run: str, before: Schedule | None) -> Occurrence | None:
        """Returns the occurrence whose last event this is, if any.

        The state has `event` applied already. `before` is the schedule that a `Scheduled` has replaced.
        """
        if isinstance(event, events.RunStarted) and event.schedule:
            self.open[run] = Occurrence(event.seq, event.schedule, Summary(event.name, event.at))
        self._latest[type(event)] = event.seq
        if occurrence := self.open.get(run):
            self._judge(occurrence, event)
            schedule = self._state.schedules.get(occurrence.schedule)
            # If its schedule is still there, a `Scheduled` follows to say that it runs no more.
            if run not in self._state.runs and not (schedule and schedule.running == run):
                return self.open.pop(run)
        elif isinstance(event, events.Scheduled) and before and before.running != event.schedule.running:
            run = before.running or event.schedule.running
            if occurrence := self.open.get(run):
                occurrence.summary.replacing.append(event.seq)
                return self.open.pop(run) if run not in self._state.runs else None
        return None

    def _judge(self, occurrence: Occurrence, event: Event) -> None:
        summary = occurrence.summary
        summary.events += 1
        if event.shown or isinstance(event, _WITH_THE_PERSON) or (event.thread and event.thread[0] != "#"):
            occurrence.quiet = False
        match event:
            case events.Started():
                occurrence.steps[event.call] = event
            case events.Acting():
                step = occurrence.steps.get(event.call)
                if step and step.name == _COMMAND:
                    occurrence.commands.add(blake2b(msgspec.json.encode(step.input), digest_size=16).hexdigest())
                elif not (step and step.name == _HOOK):
                    occurrence.quiet = False
            case events.Posted() if event.source != "parent":
                occurrence.quiet = False
            case events.Replied():
                summary.cost = add_cost(summary.cost, event.usage.cost or 0)
                summary.tokens += event.usage.input_tokens + event.usage.output_tokens
            case events.Ended() if step := occurrence.steps.pop(event.call, None):
                self._step_ended(occurrence, step, event)
            case events.Ended() if event.error:
                occurrence.quiet = False

    def _step_ended(self, occurrence: Occurrence, step: events.Started, ended: events.Ended) -> None:
        if step.name in _LOUD_TOOLS or (ended.error and ended.error.code == "outcome_unknown"):
            occurrence.quiet = False
        elif ended.error:
            return
        elif step.name in SESSION_STATE_CHANGES:
            occurrence.summary.state_changes.append((step.seq, ended.seq))
        elif (kind := _RECORDED_BY.get(step.name)) and (seq := self._latest.pop(kind, 0)) > step.seq:
            occurrence.summary.replacing.append(seq)
