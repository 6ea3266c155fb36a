"""How much of a model's context window a text takes, without its tokenizer."""

from collections.abc import Iterable

from berry_tui.base.failure import Failure
from berry_tui.base.values import to_json
from berry_tui.models.connection import Media, ModelInfo, Part, Text, ToolResult, ToolSpec
from berry_tui.models.content import native_parts

BYTES_PER_TOKEN = 3.5
"""Bytes of UTF-8 in a token. Unlike a count of characters, this holds roughly in any script."""
MOST_BYTES_PER_TOKEN = 4.5
NEARLY_FULL = 0.85
MEDIA_BYTES = 4000
"""What an image is reckoned to cost."""
EXCERPT_CHARACTERS = (2_000, 20_000, 50_000)
"""How much of a result a model gets: at least, with an unknown window, and at most.

Between those bounds it gets one character for each token of its window, which fills about a quarter of that.
"""
SMALL_EXCERPT_CHARACTERS = 6_000
"""The most for a small model, which reads slowly and loses its way in a long text."""


def excerpt_for(info: ModelInfo) -> int:
    least, usual, most = EXCERPT_CHARACTERS
    return min(max(info.context or usual, least), SMALL_EXCERPT_CHARACTERS if info.small else most)


def text_bytes(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def tool_bytes(tool: ToolSpec) -> int:
    kept = vars(tool)
    if "bytes" not in kept:
        kept["bytes"] = text_bytes(to_json(tool))
    return int(kept["bytes"])


def size_of(parts: Iterable[Part]) -> int:
    """The size of a message's parts in bytes."""
    return sum(map(_size, parts))


def _size(part: Part) -> int:
    if isinstance(part, ToolResult) and any(isinstance(one, Media) for one in native_parts(part.value)):
        return size_of(native_parts(part.value))
    if isinstance(part, Media):
        return MEDIA_BYTES
    return text_bytes(part.text if isinstance(part, Text) else to_json(part))


def too_long(size: int, model: str, context: int | None) -> Failure:
    window = f", whose window is {context:,} tokens" if context else ""
    return Failure(
        "too_large",
        f"The message is {size:,} bytes, or about {size / BYTES_PER_TOKEN:,.0f} tokens, and does not fit {model}"
        f"{window}. Send a part of it, name a file for the agent to read, or choose a larger model.",
    )


def check_fits(message: Iterable[Part], model: str, context: int | None) -> None:
    """Refuse a message that would surely overflow the window, even with nothing else in it."""
    if context and (size := size_of(message)) / MOST_BYTES_PER_TOKEN > context:
        raise too_long(size, model, context)
