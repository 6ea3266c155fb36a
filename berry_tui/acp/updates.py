"""The updates that wait to be sent. Pieces of one message that pile up leave as one."""

import os
from typing import Any, NamedTuple

from acp import schema

from berry_tui.acp.markdown import escaped
from berry_tui.base.text import printable

ChunkKind = type[schema.AgentMessageChunk | schema.AgentThoughtChunk | schema.UserMessageChunk]


class _Chunk(NamedTuple):
    kind: ChunkKind
    message: str
    pieces: list[str]


class Updates:
    def __init__(self) -> None:
        self._waiting: list[Any] = []
        self._last: tuple[ChunkKind, str] | None = None
        """The message that the editor's transcript ends with."""

    def new_message(self) -> str:
        return os.urandom(8).hex()

    def add(self, update: object) -> None:
        self._waiting.append(update)
        if isinstance(update, schema.ToolCallStart):
            self.divide()

    def divide(self) -> None:
        """Note that the editor's transcript now ends with something else, so the next message needs no blank line."""
        self._last = None

    def write(self, kind: ChunkKind, message: str, text: str) -> None:
        if not text:
            return
        if self._last and self._last[0] is kind and self._last[1] != message:
            # An editor that does not know message ids runs neighbours together.
            text = f"\n\n{text}"
        self._last = kind, message
        last = self._waiting[-1] if self._waiting else None
        if isinstance(last, _Chunk) and last.kind is kind and last.message == message:
            last.pieces.append(text)
        else:
            self._waiting.append(_Chunk(kind, message, [text]))

    def say(self, markdown: str) -> None:
        self.write(schema.AgentMessageChunk, self.new_message(), markdown)

    def note(self, text: str, mark: str = "·") -> None:
        self.say(f"{mark} {escaped(text)}")

    def take(self) -> list[Any]:
        waiting, self._waiting = self._waiting, []
        return [_update(one) if isinstance(one, _Chunk) else one for one in waiting]


def _update(chunk: _Chunk) -> object:
    text = printable("".join(chunk.pieces))
    return chunk.kind(content=schema.TextContentBlock(text=text), message_id=chunk.message)
