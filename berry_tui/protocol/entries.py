"""What a transcript says about each shown event, for every front end.

One-line fields and what the `*_line` helpers return are printable. Bodies (`text`, `reasoning`, `detail`, `value`) are
as they were recorded, and whoever draws them passes them through `base.text.printable`.
"""

import re
from collections.abc import Callable, Iterable
from itertools import takewhile
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from berry_tui.base.hints import aimed
from berry_tui.base.problem import Problem
from berry_tui.base.text import one_line
from berry_tui.base.values import Json, JsonObject, as_text
from berry_tui.protocol import events
from berry_tui.protocol.content import content_text, has_parts, is_attached, subject_line

_SHORT_CHARACTERS = 200
_SUBJECT_CHARACTERS = 48
_SENDERS = {
    "timer": ("On schedule", "◷"),
    "session": ("From background work", "↳"),
    "command": ("From a command that Berry ran", "↳"),
    "action": ("Action", "·"),
}


class Message(Struct, frozen=True):
    """What the person wrote. Its last `attached` lines each stand for a file."""

    text: str
    attached: int = 0


class Reply(Struct, frozen=True):
    """The agent's Markdown. Until it is `ended`, its text arrives as deltas for `call`."""

    call: str
    text: str = ""
    reasoning: str = ""
    ended: bool = False
    note: str = ""
    """Why it stops short, if it does."""


class ToolUse(Struct, frozen=True):
    call: str
    name: str
    input: Json = None
    value: Json = None
    error: Problem | None = None
    seconds: float = 0
    status: Literal["running", "asking", "background", "done", "failed", "cancelled"] = "running"


class Output(Struct, frozen=True):
    """A run's result, or what a routine emitted: Markdown, or JSON when `language` says so."""

    text: str
    language: Literal["markdown", "json"] = "markdown"
    of_process: bool = False
    """It says that a process has ended. Any last output follows a blank line, indented."""


class Fault(Struct, frozen=True):
    text: str


class Notice(Struct, frozen=True):
    """A quiet line, which may unfold to `detail`."""

    text: str
    mark: str = "·"
    detail: str = ""


class Answer(Struct, frozen=True):
    question: str
    answer: str
    given: bool = True
    """False when `answer` says why there is none."""


Entry = Message | Reply | ToolUse | Output | Fault | Notice | Answer


def entry_of(event: events.Event) -> Entry | None:
    """What this event alone adds to the transcript."""
    reader = _READERS.get(type(event)) if event.shown else None
    return reader(event) if reader else None


def awaited_call(entry: Entry) -> str:
    """The call whose end will replace this entry, or "" if it is final."""
    if isinstance(entry, Reply):
        return "" if entry.ended else entry.call
    return entry.call if isinstance(entry, ToolUse) and entry.status in ("running", "asking") else ""


def step_of(event: events.Event) -> str:
    """The call whose entry this event begins or ends, or ""."""
    return event.call if isinstance(event, events.Asked | events.Replied | events.Started | events.Ended) else ""


def merged(begun: Entry, ended: Entry) -> Entry:
    """The entry of a call's end, with what only its beginning knew."""
    if isinstance(begun, ToolUse) and isinstance(ended, ToolUse):
        return replace(ended, input=begun.input)
    return ended


def asked_about(begun: Entry, event: events.Requested | events.Answered) -> Entry:
    """The entry of a call that waits for the person, or has done so."""
    if not isinstance(begun, ToolUse):
        return begun
    return replace(begun, status="asking" if isinstance(event, events.Requested) else "running")


def entries_of(recorded: Iterable[events.Event]) -> list[Entry]:
    """A whole transcript, with each call's end in the place of its beginning and no empty replies."""
    entries: list[Entry] = []
    awaited: dict[str, int] = {}
    for event in recorded:
        if (entry := entry_of(event)) is None:
            continue
        index = awaited.pop(step_of(event), len(entries))
        entries[index : index + 1] = [merged(entries[index], entry) if index < len(entries) else entry]
        if call := awaited_call(entry):
            awaited[call] = index
    return [entry for entry in entries if not isinstance(entry, Reply) or entry.text or entry.reasoning or entry.note]


def output_of(content: Json) -> Output:
    return Output(content_text(content), "markdown" if isinstance(content, str) or has_parts(content) else "json")


def input_text(content: Json) -> str:
    """An input as text to read. One whose only field is text, as a worker's `task` is, reads as that text."""
    match list(content.values()) if isinstance(content, dict) else None:
        case [str(text)] if text.strip():
            return text
    return content_text(content)


def duration_line(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{max(1, round(seconds * 1000))} ms"
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    hours, days = minutes // 60, minutes // 1440
    if days:
        return f"{days} d {hours % 24} h"
    return f"{hours} h {minutes % 60} min" if hours else f"{minutes} min {rest} s"


def outcome_line(use: ToolUse) -> str:
    """Such as `4 ms ✓`."""
    if status := _command_result(use).get("exit"):
        return f"exit {one_line(str(status), 10)} · {duration_line(use.seconds)} ✗"
    if use.status in ("done", "failed"):
        return f"{duration_line(use.seconds)} {'✓' if use.status == 'done' else '✗'}"
    return {"background": "started in the background", "asking": "needs you"}.get(use.status, use.status)


def process_outcome(ending: str) -> tuple[str, str]:
    """A mark and a word or two, for the text with which a process ends."""
    status = re.search(r"\) exited with status (-?\d+)\.", ending.partition("\n")[0])
    return ("✓" if status[1] == "0" else "✗", f"exit {status[1]}") if status else ("■", "stopped")


def printed_text(use: ToolUse) -> str:
    """What a command that has ended, or was stopped, printed."""
    if use.name == "process.run" and use.status == "cancelled" and use.error:
        return use.error.message.partition("Its output so far:\n")[2].removesuffix("(none)")
    return content_text(_command_result(use).get("output"))


def tool_line(use: ToolUse) -> str:
    """Such as `▸ files.read CHANGELOG.md  4 ms ✓`, followed by the error if it failed."""
    call = f"▸ {use.name} {subject_line(use.input)}".rstrip()
    reason = f" {one_line(use.error.message)}" if use.error and use.status == "failed" else ""
    return f"{call}  {outcome_line(use)}{reason}"


def _command_result(use: ToolUse) -> JsonObject:
    return use.value if use.name == "process.run" and isinstance(use.value, dict) else {}


def _with_subject(lead: str, content: Json) -> str:
    subject = subject_line(content)
    return f"{lead}: {subject}" if subject else lead


def _incoming(source: events.Source, content: Json, otherwise: str, origin: str) -> Entry:
    if origin and source != "user":
        return _sent_by(origin, source, content)
    if source == "user":
        attached = takewhile(is_attached, reversed(content["parts"] if has_parts(content) else ()))
        return Message(input_text(content), len(list(attached)))
    if source == "action" and isinstance(content, dict) and content.get("label"):
        return _pressed(content["label"])
    lead, mark = _SENDERS.get(source, (otherwise, "·"))
    whole = content_text(content)
    is_long = len(whole) > _SHORT_CHARACTERS or "\n" in whole
    return Notice(
        _with_subject(lead, content), mark, whole if is_long and source in ("timer", "session", "command") else ""
    )


def _sent_by(origin: str, source: events.Source, content: Json) -> Notice:
    lead = f"From {one_line(origin)}" + ", through a command that Berry ran" * (source == "command")
    gist = content.get("body", content) if source == "outside" and isinstance(content, dict) else content
    line, whole = one_line(as_text(gist)), content_text(content)
    return Notice(f"{lead}: {line}" if line else lead, "↳", whole if whole != line else "")


def _pressed(label: Json) -> Notice:
    return Notice(f"Pressed “{one_line(content_text(label))}”")


def _run_started(event: events.RunStarted) -> Entry:
    if event.purpose is events.Purpose.BUTTON:
        return _pressed(event.label or event.tool)
    if event.purpose is events.Purpose.SHELL_LINE:
        return Message(f"!{content_text(event.input)}")
    if event.source in ("completion", "process"):
        cause = "a task's result" if event.source == "completion" else "a process that ended"
        return Notice(f"{one_line(event.name)} woke for {cause}")
    return _incoming(event.source, event.input, f"Started {one_line(event.name)}", event.origin)


def _read(event: events.Read) -> Entry | None:
    if event.source in ("shell", "process"):
        return None  # The end of its own run has said the same.
    if event.source != "completion":
        return _incoming(event.source, event.content, "Message", event.origin)
    if event.name == "runtime.user.request" and not event.error:
        return None  # Its answer is there already.
    name = one_line(events.titled(event.name, event.label)) or "A task"
    if event.subject and (not event.label or event.label.startswith(event.name)):
        name += f" “{one_line(event.subject, _SUBJECT_CHARACTERS)}”"
    note = f". {one_line(event.note, 1000)}" if event.note else ""
    if event.error is None or event.error.message == event.note:
        return Notice(f"{name} finished{note}", "✗" if event.error else "✓", content_text(event.content))
    if event.error.code == "cancelled":
        return Notice(f"{name} was cancelled{note}")
    reason = one_line(event.error.message, 500)
    return Notice(f"{name} failed: {reason.removesuffix('.') if note else reason}{note}", "✗")


def _replied(event: events.Replied) -> Entry:
    note = "Cut off at the model's output limit" if event.truncated else ""
    if event.error and event.error.code in events.STOPPED_BY_HAND:
        note = event.error.code.capitalize()
    elif event.waits:
        return Reply(event.call, ended=True)  # Its `Delayed` speaks for all the tries.
    elif event.error and event.retry_in is not None and event.error.code == "context_overflow":
        return Notice("The context is nearly full, so the earlier conversation is being summarised", "↻")
    elif event.error and event.retry_in is not None:
        reason = one_line(event.error.message.removesuffix(" Try again."))
        return Notice(f"Trying again in {duration_line(event.retry_in)}: {reason}", "↻")
    elif event.error:
        return Fault(event.error.message)
    return Reply(event.call, event.text, event.reasoning, ended=True, note=note)


def delay_line(delay: events.Delayed) -> str:
    """Why a call waits."""
    reason = one_line(delay.problem.message, 1000) if delay.problem else ""
    lead = f"Waiting {duration_line(delay.until - delay.at)}" if delay.until else "Waiting"
    return f"{lead}: {reason.removesuffix(' Try again.').removesuffix(' Try again later.')}"


def _started(event: events.Started) -> Entry:
    name = one_line(events.titled(event.name, event.label))
    return ToolUse(event.call, name, event.input, status="background" if event.task else "running")


def _ended(event: events.Ended) -> Entry | None:
    if event.task:
        return None
    cancelled = event.error is not None and event.error.code in events.STOPPED_BY_HAND
    if events.parent_of(event.call):
        use = ToolUse(event.call, one_line(event.name), None, event.value, event.error, event.seconds)
        return replace(use, status="cancelled" if cancelled else "failed" if event.error else "done")
    if event.error:
        return Notice(event.error.code.capitalize(), "■") if cancelled else Fault(aimed(event.error.message))
    if isinstance(event.value, str) and event.value.startswith(f"Process {event.call} ({event.name})"):
        return Output(event.value, of_process=True)
    return _output(event.value)


def _output(content: Json) -> Entry | None:
    return None if content in (None, "") else output_of(content)


def _noted(event: events.Noted) -> Entry:
    if event.level == "error":
        return Fault(aimed(event.text))
    first, _, rest = event.text.partition("\n")
    if event.code == "hook" and rest:  # Such as a checker's report.
        return Notice(one_line(first.removesuffix(":"), 2000), detail=rest)
    return Notice(one_line(aimed(event.text), 2000))


def answer_of(event: events.Answered) -> Answer:
    question = one_line(event.prompt, 500)
    if event.status != "answered":
        return Answer(question, event.status.capitalize(), given=False)
    return Answer(question, one_line(event.label or content_text(event.value), 2000))


_READERS: dict[type, Callable[[Any], Entry | None]] = {
    events.RunStarted: _run_started,
    events.Read: _read,
    events.Asked: lambda event: Reply(event.call),
    events.Replied: _replied,
    events.Delayed: lambda event: Notice(f"{delay_line(event)} The work goes on once this has passed.", "◷"),
    events.Started: _started,
    events.Ended: _ended,
    events.Emitted: lambda event: _output(event.content),
    events.Answered: answer_of,
    events.Summarised: lambda event: Notice("Summarised the earlier conversation", detail=event.text),
    events.Noted: _noted,
}
