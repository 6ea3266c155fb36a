"""The trace: a view of the journal for scripts and authors, with each model request as it was sent."""

import msgspec

from berry_tui.base.values import JsonObject
from berry_tui.protocol import events
from berry_tui.runtime.conversation import Conversation, plain_message


class Tracer:
    def __init__(self) -> None:
        self._threads: dict[str, Conversation] = {}
        self._sent: dict[str, tuple[int, int]] = {}
        """Which of a thread's messages were new in its last request."""

    def apply(self, event: events.Event) -> list[JsonObject]:
        lines = self._lines(event)
        return [{"event": name, "seq": event.seq, "at": event.at, **fields} for name, fields in lines]

    def _lines(self, event: events.Event) -> list[tuple[str, JsonObject]]:
        if event.thread and not isinstance(event, events.Asked):
            self._threads.setdefault(event.thread, Conversation()).apply(event)
        match event:
            case events.RunStarted():
                return [("run", _pick(event, "call", "revision", "mode", "source", "limits") | {"routine": event.name})]
            case events.Entered():
                self._forget(event.call)
                return [("enter", {"routine": event.name, "call": event.call, "input": event.input})]
            case events.Started():
                return [("call", _pick(event, "call", "name", "input", "task") | {"tool": not event.routine})]
            case events.Ended():
                self._forget(event.call)
                return [("end", _pick(event, "call", "name", "value", "error", "seconds"))]
            case events.Asked():
                return [("model", self._request(event))]
            case events.Replied():
                fields = _pick(event, "call", "model", "text", "calls", "truncated", "usage", "error", "retry_in")
                reply = ("reply", fields | {"routine": event.name, "seconds": event.seconds})
                return [reply, ("emit", {"content": event.text})] if event.shown and event.text else [reply]
            case events.Emitted() if event.shown:
                return [("emit", {"content": event.content, "routine": event.name})]
            case events.Summarised():
                self._sent.pop(event.thread, None)
                return [("summary", _pick(event, "call", "text"))]
            case events.Logged():
                return [("log", _pick(event, "call", "text"))]
            case events.Requested():
                return [("request", _pick(event, "call", "asker", "prompt", "reason", "choices"))]
            case events.Answered():
                return [("answer", _pick(event, "call", "status", "value"))]
            case events.Published():
                return [("publish", _pick(event, "surface", "version", "removed"))]
        return []

    def _request(self, asked: events.Asked) -> JsonObject:
        messages = self._threads.setdefault(asked.thread, Conversation()).messages(asked.excerpt)
        # A request that is sent again extends nothing, so it shows the same messages as the first time.
        before, last = self._sent.get(asked.thread, (0, 0))
        before = before if last == len(messages) else last
        self._sent[asked.thread] = before, len(messages)
        fields = _pick(asked, "call", "model", "instructions", "tools", "allowed", "effort", "thinking", "resent")
        return fields | {"routine": asked.name, "messages": [plain_message(message) for message in messages[before:]]}

    def _forget(self, call: str) -> None:
        self._threads.pop(f"#{call}", None)
        self._sent.pop(f"#{call}", None)


def _pick(event: events.Event, *names: str) -> JsonObject:
    return {name: msgspec.to_builtins(getattr(event, name)) for name in names}
