"""The runtime's copy of a message list that a prompt owns. Lua says how much of it stays, and what follows."""

import re
from itertools import groupby

from berry_tui.base.values import JsonObject
from berry_tui.models.connection import Media, Message, Part, Text, ToolResult
from berry_tui.protocol.events import Replied
from berry_tui.protocol.values import ToolCall
from berry_tui.runtime.talking.conversation import Conversation, plain_message, reply_message

_DATA_ADDRESS = re.compile(r"data:([^;,]+)[^,]*;base64,")


class MessageList(Conversation):
    def __init__(self) -> None:
        super().__init__()
        self.instructions = ""
        self.recorded = 0
        """How many of its records the journal has."""
        self._records: list[Message] = []
        self._merged: list[Message] = []
        self._starts: list[int] = []
        """For each merged message, its first record."""

    def change(self, kept: int, added: list[JsonObject]) -> None:
        self.recorded = min(self.recorded, kept)
        self._records[kept:] = map(_message, added)
        while self._starts and self._starts[-1] >= kept:
            del self._starts[-1], self._merged[-1]

    def hear(self, reply: Replied) -> None:
        """A reply is kept as it came, with the reasoning that its provider may want back."""
        if not reply.error:
            self._records.append(reply_message(reply))
        if reply.model:
            self.recorded = len(self._records)

    def unrecorded(self) -> tuple[JsonObject, ...]:
        return tuple(map(plain_message, self._records[self.recorded :]))

    def messages(self, excerpt: int = 0) -> list[Message]:
        """Neighbours of one role are merged. Only the last message can have changed, so the others keep their form."""
        self.excerpt = excerpt
        start = self._starts.pop() if self._starts else 0
        del self._merged[len(self._starts) :]
        for _, group in groupby(self._records[start:], lambda record: record.role):
            neighbours = list(group)
            self._starts.append(start)
            self._merged.append(_merge(neighbours))
            start += len(neighbours)
        return self._merged


def _message(record: JsonObject) -> Message:
    content = record["content"]
    parts = (Text(content),) if isinstance(content, str) else tuple(map(_part, content))
    if record["role"] == "tool":
        text = "\n\n".join(part.text for part in parts if isinstance(part, Text))
        images = (part for part in parts if isinstance(part, Media))
        return Message("tool", (ToolResult(record["tool_call_id"], text), *images))
    calls = (ToolCall(call["id"], call["name"], call.get("arguments", {})) for call in record.get("tool_calls") or ())
    return Message(record["role"], (*(part for part in parts if part != Text("")), *calls))


def _part(part: JsonObject) -> Part:
    if part["type"] == "text":
        return Text(part["text"])
    address = part["image_url"]["url"]
    if inline := _DATA_ADDRESS.match(address):
        return Media(inline[1], address[inline.end() :])
    return Text(f"[An image at {address} was left out: only data: addresses are sent.]")


def _merge(neighbours: list[Message]) -> Message:
    last = neighbours[-1]
    if len(neighbours) == 1:
        return last
    parts: list[Part] = []
    for part in (part for message in neighbours for part in message.parts):
        if parts and isinstance(previous := parts[-1], Text) and isinstance(part, Text):
            parts[-1] = Text(previous.text + ("\n\n" if last.role == "user" else "") + part.text)
        else:
            parts.append(part)
    return Message(last.role, tuple(parts))
