"""Messages: accepting them for a session or a task, and handing each to a call exactly once."""

from collections.abc import Iterator
from datetime import datetime

from berry_tui.base.failure import Failure
from berry_tui.base.problem import Problem
from berry_tui.base.values import Json
from berry_tui.language.routine import Routine
from berry_tui.protocol.events import Noted, Read, Source, TurnEnded
from berry_tui.protocol.state import FROM_PERSON, SessionState, content_bytes
from berry_tui.protocol.work import Mail, Work
from berry_tui.runtime.side.timing import own_zone
from berry_tui.runtime.steps.call import Call
from berry_tui.runtime.steps.step import Step

DEFAULT_PENDING = 1000
MOST_UNREAD_BYTES = 128 << 20

_TIMED = ("user", "input", "timer", "outside")
_CLOCKED = ("runtime.workspace.read", "runtime.schedule.create")


def check_port(state: SessionState, routine: Routine, work: Work | None, to: str, content: Json) -> None:
    """Refuse a message that would pass one of the port's limits."""
    unread = (state.mail[mail] for mail in work.unread) if to and work else state.mail.values()
    waiting = [mail for mail in unread if mail.to == to and mail.source != "completion"]
    count, size = len(waiting) + 1, sum(mail.size for mail in waiting) + content_bytes(content)
    if size > MOST_UNREAD_BYTES:
        raise Failure(
            "port_limit",
            f"{routine.name} did not take the message: it would have over {MOST_UNREAD_BYTES >> 20} MiB unread. "
            "Wait for it to catch up.",
        )
    taken, taken_bytes = (work.messages, work.message_bytes) if work else (0, 0)
    totals = {"pending": count, "messages": count + taken, "bytes": size + taken_bytes}
    for name, limit in {"pending": DEFAULT_PENDING, **routine.port.limits}.items():
        if totals[name] > limit:
            fix = "Send less" if name == "bytes" else "Wait for it to catch up"
            raise Failure(
                "port_limit",
                f"{routine.name} did not take the message: it would pass its port's `{name}` limit of {limit}. "
                f"{fix}, or raise port.limits.{name} in {routine.file}.",
            )


def _mail_for(call: Call) -> Iterator[Mail]:
    state = call.journal.state
    if call.is_main and call.port.input:
        return (mail for mail in state.mail.values() if mail.to in ("", call.id))
    return (state.mail[mail] for mail in state.work[call.id].unread)


def _next_mail(call: Call, *, turn_ended: bool, only_person: bool = False) -> Read | None:
    only_person = only_person or call.interrupted
    for mail in _mail_for(call):
        if (turn_ended or not mail.queued) and (mail.source in FROM_PERSON or not only_person):
            read = Read("", mail.source, mail.content, mail.id, mail.sender, mail.name, mail.error, mail.subject)
            read.label, read.note = mail.label, mail.note
            read.shown = call.connected and mail.source != "runtime"
            read.thread = call.conversation.thread if call.conversation else ""
            if mail.source == "user" and call.routine.kind == "generator" and call.run.setup.hooks.on("message"):
                read.thread = ""  # It joins the conversation once the hooks have let it pass.
            read.time = time_for(call, mail.source)
            read.origin = mail.origin
            read.worded = mail.name == "process.run"
            return read
    return None


def time_for(call: Call, source: Source) -> str:
    """The time of day to tell a model with a message, if its routine reads the workspace or can schedule.

    It is not in the instructions, since those must stay the same for a provider's cache.
    """
    if source not in _TIMED or not (call.routine.model and any(use.name in _CLOCKED for use in call.routine.tools)):
        return ""
    moment = datetime.fromtimestamp(call.run.activity.now()).astimezone(own_zone(call.scope().environment))
    return f"{moment:%A %Y-%m-%d %H:%M %z}"


def _recorded_mail(call: Call) -> Read | None:
    past = call.peek_past()
    return past.outcome if past and isinstance(past.outcome, Read) and past.outcome.mail else None


def steering(call: Call) -> Iterator[Read]:
    """Take the messages that have arrived, without waiting for more. A restored call takes those on record."""
    while read := _recorded_mail(call) if call.peek_past() else _next_mail(call, turn_ended=False):
        yield call.instant(read)


def has_steering(call: Call, *, queued_too: bool = False) -> bool:
    return _next_mail(call, turn_ended=queued_too) is not None


def expects_mail(call: Call) -> bool:
    if call.peek_past():
        return _recorded_mail(call) is not None
    return call.has_tasks or any(True for _ in _mail_for(call))


class Receive(Step[Read]):
    """Waits for the next message. For the session's agent, that ends its turn."""

    OUTCOME = Read
    INTERRUPTIBLE = False

    def __init__(self, caller: Call, after: Problem | None = None, *, only_person: bool = False) -> None:
        step = caller.next_id()
        super().__init__(caller.run, caller, step, caller.past_of(step))
        self.caller = caller
        self._after = after
        self._only_person = only_person
        self._opening = caller.take_opening() if self.past.outcome is None and not only_person else None

    @property
    def has_message(self) -> bool:
        """It has taken the message that started the run, which no other step can get any more."""
        return self._opening is not None

    async def act(self) -> Read:
        call = self.caller
        if not (read := self._opening):
            call.receivers.append(self)
            if call.is_main and call.port.input:
                await self.run.changes.tell()
            self._end_turn()
            await self.wait_until(lambda: call.receivers[0] is self and not call.replaying and self._available())
            read = self._available()
        assert read
        if read.source == "user" and call.is_main:
            call.meter.renew_if_stopped()
        read.call = self.id
        return read

    def _available(self) -> Read | None:
        call = self.caller
        if read := _next_mail(call, turn_ended=True, only_person=self._only_person):
            return read
        if not (call.port.input or call.has_tasks):
            message = f"{call.routine.name} waits for a message, but has no task and no input port. Add port.input."
            return Read("", "runtime", error=Problem("no_input", message))
        return None

    def _end_turn(self) -> None:
        call, journal = self.caller, self.journal
        if call.is_main and call.port.input and journal.state.busy:
            if self._after and self._after != call.reported:
                journal.record(Noted(self._after.message, "error", self._after.code, shown=True))
            if not self._available():
                journal.record(TurnEnded(failed=self._after is not None))

    def failed(self, problem: Problem) -> None:
        return None

    def release(self) -> None:
        if self in self.caller.receivers:
            self.caller.receivers.remove(self)
            self.caller.wake_receiver()
