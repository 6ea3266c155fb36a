"""Gathering from a session's events what a case must script: messages, replies, results and answers."""

import re
from collections import defaultdict
from contextlib import suppress

import msgspec

from berry_tui.authoring.cases import STATUS
from berry_tui.authoring.verdict import Outcome
from berry_tui.base.values import Json, JsonObject, as_text
from berry_tui.language.build import Build
from berry_tui.language.routine import Routine
from berry_tui.language.schemas import contract
from berry_tui.protocol import events
from berry_tui.protocol.events import parent_of
from berry_tui.runtime.builtin.registry import ALL_TOOLS
from berry_tui.runtime.talking.summariser import SUMMARY_INSTRUCTIONS

_REPLAYED = re.compile(r"load|context\..*|runtime\.(context|task|user|ui)\..*|runtime\.session\.send")
"""Tools that do the same again by themselves. The results of all others are written into the case."""


class Recorder:
    def __init__(self, build: Build, first: events.RunStarted, *, chat: bool) -> None:
        self.outcome = Outcome()
        self.messages: dict[int, Json] = {} if first.mail else {first.seq: _message(first.input)}
        self.answers: dict[str, Json] = {}
        self.chat = chat
        self._first_mail = first.mail
        self._routines = {routine.name: routine for routine in build.routines.values()}
        self._inputs: dict[str, Json] = {}
        self._asked: dict[str, tuple[str, Json]] = {}
        self._replied: dict[str, events.Replied] = {}
        self._started: dict[str, events.Started] = {}
        self._ended: dict[str, events.Ended] = {}
        self._running: dict[str, str] = {}
        self._overlapping: set[str] = set()
        """Routines and tools that were called more than once at the same time."""
        self._concurrent = False

    def apply(self, event: events.Event) -> None:
        self.outcome.apply(event, chat=self.chat)
        match event:
            case events.Posted(to="") if event.source == "user" or _sender(event) or event.seq == self._first_mail:
                self.messages[event.seq] = _posted(event)
            case events.Withdrawn():
                self.messages.pop(event.mail, None)
            case events.Entered() | events.Started(arm=True):
                self._inputs[event.call] = event.input
            case events.Asked() if not (event.summarises or event.instructions == SUMMARY_INSTRUCTIONS or event.resent):
                self._asked[event.call] = event.name, self._inputs[parent_of(event.call)]
                self._begin(event.call, event.name)
            case events.Replied():
                self._replied[event.call] = event
                self._running.pop(event.call, None)
            case events.Started() if not event.routine:
                self._started[event.call] = event
                self._begin(event.call, event.name)
            case events.Started():
                self._concurrent |= event.task
            case events.Ended():
                self._ended[event.call] = event
                self._running.pop(event.call, None)
            case events.Requested(reason="question"):
                self.answers[event.call] = {STATUS: "expired"}
            case events.Answered(status="answered" | "declined") if event.call in self.answers:
                self.answers[event.call] = event.value if event.status == "answered" else {STATUS: "declined"}

    def _begin(self, call: str, name: str) -> None:
        if name in self._running.values():
            self._overlapping.add(name)
        self._concurrent |= bool(self._running)
        self._running[call] = name

    def replies(self) -> JsonObject:
        found = defaultdict(list)
        for call, (name, input) in self._asked.items():
            if (replied := self._replied.get(call)) and replied.retry_in is None:
                when = {"when": as_text(input)} if name in self._overlapping else {}
                delay = {"delay": replied.seconds} if self._concurrent and replied.seconds else {}
                found[name].append(when | _reply(replied, self._routines.get(name)) | delay)
        return dict(found)

    def tools(self) -> JsonObject:
        found = defaultdict(list)
        for call, started in self._started.items():
            if (ended := self._ended.get(call)) and not _is_replayed(started) and _reached(started, ended):
                error, when = ended.error, {"when": started.input} if started.name in self._overlapping else {}
                result = {"error": error.message, "code": error.code} if error else {"value": ended.value}
                found[started.name].append(when | result)
        return dict(found)


def _message(content: Json) -> Json:
    return content if isinstance(content, str) else {"send": content}


def _sender(mail: events.Posted) -> str | None:
    """The key by which a case names its sender, if that is outside the session."""
    return {"outside": "source", "session": "resident"}.get(mail.source) if mail.origin else None


def _posted(mail: events.Posted) -> Json:
    if sender := _sender(mail):
        return {"send": mail.content, sender: mail.origin}
    return _message(mail.content)


def _is_replayed(started: events.Started) -> bool:
    """A case has no other resident to send to."""
    is_to_another = started.name == "runtime.session.send" and isinstance(started.input, dict) and "to" in started.input
    return bool(_REPLAYED.fullmatch(started.name)) and not is_to_another


def _reached(started: events.Started, ended: events.Ended) -> bool:
    """A call that is turned away for its name or its input never gets to the tool."""
    code, tool = ended.error.code if ended.error else "", ALL_TOOLS.get(started.name)
    if code == "invalid_input":
        return bool(tool and tool.input and not contract(tool.input).violation(started.input))
    return code not in ("unknown_tool", "masked_tool")


def _reply(replied: events.Replied, routine: Routine | None) -> JsonObject:
    if replied.error:
        return {"error": replied.error.message}
    if routine and (routine.output or routine.kind == "classifier") and not (replied.calls or replied.truncated):
        with suppress(msgspec.DecodeError):
            return {"output": msgspec.json.decode(replied.text)}
    calls = [{"name": call.name, "input": call.input} for call in replied.calls]
    parts = {"text": replied.text, "calls": calls, "truncated": replied.truncated}
    return {key: part for key, part in parts.items() if part} or {"text": ""}
