"""The trace: a view of the journal for scripts and authors, with each model request as it was sent."""

from collections.abc import Iterable

import msgspec

from berry_tui.base.values import JsonObject
from berry_tui.protocol import events
from berry_tui.protocol.passwords import hidden
from berry_tui.runtime.talking.conversation import Conversation, plain_message, reply_message


class _PromptList:
    """Follows a list of messages that a prompt owns, just far enough to say what is new in each request."""

    def __init__(self) -> None:
        self.reply: events.Replied | None = None
        self._length = 0
        self._new: list[JsonObject] = []

    def new_in(self, asked: events.Asked) -> list[JsonObject]:
        assert asked.kept is not None
        reply = [plain_message(reply_message(self.reply))] if self.reply and asked.kept > self._length else []
        self._new = [*reply, *asked.added] or self._new
        self._length, self.reply = asked.kept + len(asked.added), None
        return self._new


class Tracer:
    def __init__(self, passwords: Iterable[str] = ()) -> None:
        """Give it the session's `passwords` unless it will get every event."""
        self._passwords = set(passwords)
        self._threads: dict[str, Conversation] = {}
        self._sent: dict[str, tuple[int, int]] = {}
        """Which of a thread's messages were new in its last request."""
        self._lists: dict[str, dict[str, _PromptList]] = {}
        """By the call that owns them, and then by thread."""

    def apply(self, event: events.Event) -> list[JsonObject]:
        if isinstance(event, events.Obscured):
            self._passwords.update(event.passwords)
        lines = self._lines(hidden(event, self._passwords))
        return [{"event": name, "seq": event.seq, "at": event.at, **fields} for name, fields in lines]

    def _lines(self, event: events.Event) -> list[tuple[str, JsonObject]]:
        if isinstance(event, events.Replied) and event.thread in self._lists.get(events.parent_of(event.call), ()):
            self._list(event).reply = event
        elif event.thread and not isinstance(event, events.Asked):
            self._threads.setdefault(event.thread, Conversation()).apply(event)
        match event:
            case events.RunStarted():
                named = {"routine": event.name} | ({"origin": event.origin} if event.origin else {})
                return [("run", _pick(event, "call", "revision", "mode", "source", "limits") | named)]
            case events.Entered():
                self._forget(event.call)
                return [("enter", {"routine": event.name, "call": event.call, "input": event.input})]
            case events.Started():
                # Like a tool, an arm enters no routine.
                return [
                    ("call", _pick(event, "call", "name", "input", "task") | {"tool": event.arm or not event.routine})
                ]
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
            case events.Delayed():
                return [("delay", _pick(event, "call", "problem", "until"))]
            case events.Logged():
                return [("log", _pick(event, "call", "text"))]
            case events.Requested():
                return [("request", _pick(event, "call", "asker", "prompt", "reason", "choices"))]
            case events.Answered():
                return [("answer", _pick(event, "call", "status", "value"))]
            case events.Published():
                return [("publish", _pick(event, "surface", "version", "removed"))]
            case events.Pruned() if event.count:
                return [
                    ("pruned", _pick(event, "schedule", "count", "since", "tokens", "cost") | {"routine": event.name})
                ]
        return []

    def _request(self, asked: events.Asked) -> JsonObject:
        fields = _pick(asked, "call", "model", "instructions", "tools", "allowed", "effort", "thinking", "resent")
        messages = self._new_messages(asked) if asked.kept is None else self._list(asked).new_in(asked)
        return fields | {"routine": asked.name, "messages": messages}

    def _list(self, event: events.Asked | events.Replied) -> _PromptList:
        return self._lists.setdefault(events.parent_of(event.call), {}).setdefault(event.thread, _PromptList())

    def _new_messages(self, asked: events.Asked) -> list[JsonObject]:
        messages = self._threads.setdefault(asked.thread, Conversation()).messages(asked.excerpt)
        # A request that is sent again extends nothing, so it shows the same messages as the first time.
        before, last = self._sent.get(asked.thread, (0, 0))
        before = before if last == len(messages) else last
        self._sent[asked.thread] = before, len(messages)
        return [plain_message(message) for message in messages[before:]]

    def _forget(self, call: str) -> None:
        self._threads.pop(f"#{call}", None)
        self._sent.pop(f"#{call}", None)
        self._lists.pop(call, None)


def _pick(event: events.Event, *names: str) -> JsonObject:
    return {name: msgspec.to_builtins(getattr(event, name)) for name in names}
