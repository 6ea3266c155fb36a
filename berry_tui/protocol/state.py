"""What is true of a session now, folded from its events without I/O.

The owner of a session and each of its clients hold one `SessionState` and apply the same events to it, so they
cannot disagree. It holds what is open, never history: its size does not grow with the session.
"""

from collections.abc import Callable, Iterator
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from berry_tui.base.limits import Limits
from berry_tui.base.values import Json, as_text
from berry_tui.protocol import events
from berry_tui.protocol.content import OBSCURED, telling_line
from berry_tui.protocol.events import Purpose, Source, parent_of, run_of
from berry_tui.protocol.gist import HEARD_UNSHOWN, Gist
from berry_tui.protocol.passwords import hidden
from berry_tui.protocol.values import Allowance, Schedule, Settings
from berry_tui.protocol.work import Budget, Mail, OpenRun, Stream, Work, used

REMEMBERED_KEYS = 32
"""Enough for a client to see that its own messages have arrived. The store remembers them all."""
SLEEP = "context.sleep"
FROM_PERSON: tuple[Source, ...] = ("user", "action")
UNPROMPTED: tuple[Source, ...] = ("timer", "session", "process", "command", "outside")
"""The messages that wake an agent although no person has done anything."""
LONG_WAIT = "waiting"
"""The code of the note that tells the person, once, that work has waited for a while."""


class SessionState(Struct, omit_defaults=True):
    id: str
    seq: int = 0
    settings: Settings = field(default_factory=Settings)
    title: str = ""
    busy: bool = False
    """A turn is going on."""
    failed: bool = False
    """The last turn failed."""
    held: bool = False
    """Mail waits for the person's next message or press."""
    agent: str = ""
    """The entry of the last main run, and its revision."""
    revision: str = ""
    chat: bool = False
    """It has had a conversation, and not only runs."""
    cost: float = 0
    context_tokens: int = 0
    """The size of the agent's conversation at its last reply."""
    unspent: Limits = {}
    """What the last main run left of its budget. An agent that wakes itself goes on with that."""
    runs: dict[str, OpenRun] = {}
    work: dict[str, Work] = {}
    streams: dict[str, Stream] = {}
    mail: dict[int, Mail] = {}
    requests: dict[str, events.Requested] = {}
    surfaces: dict[str, events.Published] = {}
    removed_version: int = 0
    """The highest version of any removed surface. A new one starts above it, so that no old press fits it."""
    unknown: dict[str, events.Ended] = {}
    """Effects of unknown outcome that the person has not dismissed. Each `value` is its call's `subject`."""
    schedules: dict[str, Schedule] = {}
    timer: str = ""
    """The schedule that last sent the agent a message."""
    spoken: float = 0
    """When the person last wrote."""
    grants: list[str] = []
    keys: list[str] = []
    delays: dict[str, events.Delayed] = {}
    told_of_delay: bool = False
    unpriced: list[str] = []
    """The models of unknown price that it has used."""
    passwords: list[str] = []
    gist: Gist = field(default_factory=Gist)

    @property
    def main_run(self) -> OpenRun | None:
        """The run that holds the session's ports."""
        return next((run for run in self.runs.values() if run.purpose.is_main), None)

    def is_main(self, call: str) -> bool:
        return call in self.runs and self.runs[call].purpose.is_main

    def lineage(self, call: str) -> Iterator[Work]:
        """The open calls from this step up to its run."""
        while call:
            if work := self.work.get(call):
                yield work
            call = parent_of(call)

    def in_task(self, call: str) -> bool:
        return any(work.task for work in self.lineage(call))

    def named_task(self, call: str) -> Work | None:
        """The nearest task with a name that this step is part of."""
        return next((work for work in self.lineage(call) if work.task and work.label), None)

    def asker(self, call: str, routine: str) -> str:
        """Who the person is told is asking, when a step of this routine asks."""
        task = self.named_task(call)
        return events.titled(routine, task.label) if task else routine

    def outside(self, call: str) -> str:
        """The origin of the outside data that started a call's work, or "" if none did."""
        allowance = self.work[call].allowance
        return allowance.outside if allowance else ""

    def apply(self, event: events.Event) -> None:
        self.seq = event.seq
        if event.shown or type(event) in HEARD_UNSHOWN:
            starts_main = isinstance(event, events.RunStarted) and event.purpose.is_main
            of_main_run = starts_main or self.is_main(run_of(getattr(event, "call", "")))
            self.gist.hear(hidden(event, self.passwords), of_main_run=of_main_run)
        if handler := _HANDLERS.get(type(event)):
            handler(self, event)

    def add_delta(self, call: str, text: str, reasoning: str) -> None:
        if stream := self.streams.get(call):
            if text:
                stream.text.append(text)
            if reasoning:
                stream.reasoning.append(reasoning)

    def _spend(self, call: str, name: str, amount: float) -> None:
        for work in self.lineage(call):
            work.spent[name] = work.spent.get(name, 0) + amount

    def _add_cost(self, cost: float) -> None:
        # Pruning adds the same costs in another order, which must give the same sum.
        self.cost = round(self.cost + cost, 10)

    def _post(self, mail: Mail) -> None:
        self.mail[mail.id] = mail
        if work := self.work.get(mail.to):
            work.unread.append(mail.id)

    def _remove(self, mail_id: int) -> Mail | None:
        mail = self.mail.pop(mail_id, None)
        if mail and (work := self.work.get(mail.to)):
            work.unread.remove(mail_id)
        return mail

    def _take(self, work: Work, mail_id: int) -> None:
        mail = self._remove(mail_id)
        if mail and mail.source != "completion":
            work.messages += 1
            work.message_bytes += mail.size
        if mail and (mail.allowance or mail.source in (*FROM_PERSON, "completion")):
            work.allowance = mail.allowance

    def _end_delay(self, call: str) -> None:
        if self.delays.pop(call, None) and not self.delays:
            self.told_of_delay = False

    def _remember(self, key: str) -> None:
        if key:
            self.keys = [*self.keys[1 - REMEMBERED_KEYS :], key]

    def _renew(self, run: str) -> None:
        root = self.work[run]
        self.runs[run].budget.renew(root.spent)
        if root.budget:
            root.budget.renew(root.spent)

    def _configured(self, event: events.Configured) -> None:
        self.settings = event.settings

    def _titled(self, event: events.Titled) -> None:
        self.title = event.title

    def _posted(self, event: events.Posted) -> None:
        size = content_bytes(event.content)
        allowance = event.allowance or (Allowance() if event.source in UNPROMPTED else None)
        self._post(Mail(event.seq, event.to, event.source, event.content, event.queued, size=size, allowance=allowance))
        self.mail[event.seq].origin = event.origin
        self._remember(event.key)
        self.timer = event.schedule or self.timer
        self.spoken = event.at if event.source == "user" else self.spoken
        if event.source == "runtime" or (event.source in FROM_PERSON and not event.to):
            self.held, self.chat = False, True
        self.chat |= event.source == "session" and bool(event.origin)

    def _withdrawn(self, event: events.Withdrawn) -> None:
        self._remove(event.mail)

    def _run_started(self, event: events.RunStarted) -> None:
        budget = Budget(dict(event.limits), dict(event.limits))
        if event.source not in ("process", "session", "command"):
            self.unspent = {}
        elif event.mail:
            budget.ceilings = {name: min(most, self.unspent.get(name, most)) for name, most in event.limits.items()}
        self.runs[event.call] = OpenRun(event.call, event.purpose, event.revision, budget, event.hosted)
        subject = OBSCURED if event.obscured else telling_line(event.input)
        work = self.work[event.call] = Work(event.call, event.name, event.at, subject=subject)
        work.allowance = event.allowance or (Allowance() if event.purpose is Purpose.OCCURRENCE else None)
        self._take(work, event.mail)
        self._remember(event.key)
        if event.purpose.is_main:
            self.busy, self.failed, self.held = True, False, False
            self.agent, self.revision = event.name, event.revision

    def _entered(self, event: events.Entered) -> None:
        work = self.work[event.call]
        if event.limits:
            work.budget = work.budget or Budget()
            work.budget.lower(event.limits, work.spent)
        work.position = event.name
        self._spend(event.call, "steps", 1)

    def _started(self, event: events.Started) -> None:
        run = self.work.get(events.run_of(event.call))
        subject = OBSCURED if run and run.subject == OBSCURED else telling_line(hidden(event.input, self.passwords))
        work = self.work[event.call] = Work(event.call, event.name, event.at, task=event.task, subject=subject)
        work.label, work.copy = event.label, event.copy
        if caller := self.work.get(parent_of(event.call)):
            work.allowance = caller.allowance
        if not event.routine and event.name != SLEEP:
            self._spend(event.call, "steps", 1)
        elif event.name == SLEEP and isinstance(event.input, int | float) and 0 < event.input < 1e9:
            work.until = event.at + event.input

    def _ended(self, event: events.Ended) -> None:
        work = self.work.pop(event.call, None)
        self._end_delay(event.call)
        is_tool = work and not work.position and event.call not in self.runs
        if work and is_tool and event.error and event.error.code == "outcome_unknown":
            self.unknown[event.call] = replace(event, value=work.subject)
        for unread in work.unread if work else ():
            del self.mail[unread]
        if event.task:
            to, subject = parent_of(event.call), work.subject if work else ""
            mail = Mail(event.seq, to, "completion", event.value, False, event.call, event.name, event.error, subject)
            mail.allowance, mail.label, mail.note = work.allowance if work else None, event.label, event.note
            self._post(mail)
        run = self.runs.pop(event.call, None)
        if work and run and run.purpose.is_main:
            self.busy, self.failed = False, event.error is not None
            self.unspent = {name: most - used(work.spent, name) for name, most in run.budget.ceilings.items()}

    def _read(self, event: events.Read) -> None:
        if not event.mail:
            return
        call = parent_of(event.call)
        # The message that started the run is out of the mailbox already, and brought the first budget.
        is_new = event.mail in self.mail
        self._take(self.work[call], event.mail)
        if self.is_main(call):
            if not self.busy and event.source in (*FROM_PERSON, "runtime"):
                self.runs[call].answered = False
            self.busy, self.failed = True, False
            if event.source in FROM_PERSON and is_new:
                self.held = False
            if event.source in ("user", "outside") and is_new:
                self._renew(call)

    def _asked(self, event: events.Asked) -> None:
        self.streams[event.call] = Stream(event.name, event.at, event.shown)
        if not event.resent:
            self._spend(event.call, "calls", 1)

    def _replied(self, event: events.Replied) -> None:
        caller, usage = parent_of(event.call), event.usage
        if self.streams.pop(event.call, None) and event.waits and not (usage.input_tokens or usage.output_tokens):
            self._spend(event.call, "calls", -1)
        if not event.waits:
            self._end_delay(caller)
        if not event.error and (run := self.runs.get(run_of(caller))) and not run.answered:
            run.answered = not self.in_task(caller)
        if usage.unpriced_tokens:
            self._spend(event.call, "unpriced", usage.unpriced_tokens)
            self.unpriced += [event.model] * (event.model not in self.unpriced)
        if tokens := usage.input_tokens + usage.output_tokens:
            self._spend(event.call, "tokens", tokens)
            if event.shown and not event.error and self.is_main(caller):
                self.context_tokens = tokens
        if usage.cost:
            self._spend(event.call, "cost", usage.cost)
            self._add_cost(usage.cost)

    def _delayed(self, event: events.Delayed) -> None:
        if event.problem:
            self.delays[event.call] = event
        else:
            self._end_delay(event.call)

    def _noted(self, event: events.Noted) -> None:
        self.told_of_delay |= event.code == LONG_WAIT

    def _summarised(self, event: events.Summarised) -> None:
        self.context_tokens = min(event.tokens or self.context_tokens, self.context_tokens)

    def _requested(self, event: events.Requested) -> None:
        self.requests[event.call] = event

    def _answered(self, event: events.Answered) -> None:
        self.requests.pop(event.call, None)

    def _obscured(self, event: events.Obscured) -> None:
        self.passwords = [*self.passwords, *event.passwords]

    def _published(self, event: events.Published) -> None:
        if event.removed:
            self.surfaces.pop(event.surface, None)
            self.removed_version = max(self.removed_version, event.version)
        else:
            self.surfaces[event.surface] = event

    def _scheduled(self, event: events.Scheduled) -> None:
        if event.schedule.status == "deleted":
            before = self.schedules.pop(event.schedule.id, event.schedule)
            self.gist.alarm |= event.schedule.failures > before.failures
        else:
            self.schedules[event.schedule.id] = event.schedule

    def _pruned(self, event: events.Pruned) -> None:
        self._add_cost(event.cost)

    def _forked(self, event: events.Forked) -> None:
        fresh = SessionState(self.id, event.seq, self.settings, self.title, chat=True, spoken=event.at)
        for name in self.__struct_fields__:
            setattr(self, name, getattr(fresh, name))

    def _interrupted(self, event: events.Interrupted) -> None:
        self.held = True

    def _turn_ended(self, event: events.TurnEnded) -> None:
        self.busy, self.failed = False, event.failed
        if run := self.main_run:
            self._end_delay(run.id)

    def _clocked(self, event: events.Clocked) -> None:
        self.work[event.call].spent["deadline"] = event.seconds

    def _renewed(self, event: events.Renewed) -> None:
        self._renew(run_of(event.call))

    def _limited(self, event: events.Limited) -> None:
        budget = self.runs[event.call].budget
        for name, limit in event.limits.items():
            budget.ceilings[name] += limit - budget.limits[name]
            budget.limits[name] = limit

    def _granted(self, event: events.Granted) -> None:
        self.grants = [rule for rule in self.grants if rule != event.rule] + [event.rule] * (not event.revoked)

    def _dismissed(self, event: events.Dismissed) -> None:
        self.unknown.pop(event.call, None)


def content_bytes(content: Json) -> int:
    return len(as_text(content).encode())


_HANDLERS: dict[type, Callable[[SessionState, Any], None]] = {
    events.Configured: SessionState._configured,
    events.Titled: SessionState._titled,
    events.Posted: SessionState._posted,
    events.Withdrawn: SessionState._withdrawn,
    events.RunStarted: SessionState._run_started,
    events.Entered: SessionState._entered,
    events.Started: SessionState._started,
    events.Ended: SessionState._ended,
    events.Read: SessionState._read,
    events.Asked: SessionState._asked,
    events.Replied: SessionState._replied,
    events.Delayed: SessionState._delayed,
    events.Noted: SessionState._noted,
    events.Summarised: SessionState._summarised,
    events.Requested: SessionState._requested,
    events.Answered: SessionState._answered,
    events.Obscured: SessionState._obscured,
    events.Published: SessionState._published,
    events.Scheduled: SessionState._scheduled,
    events.Pruned: SessionState._pruned,
    events.Forked: SessionState._forked,
    events.Interrupted: SessionState._interrupted,
    events.TurnEnded: SessionState._turn_ended,
    events.Clocked: SessionState._clocked,
    events.Renewed: SessionState._renewed,
    events.Limited: SessionState._limited,
    events.Granted: SessionState._granted,
    events.Dismissed: SessionState._dismissed,
}
