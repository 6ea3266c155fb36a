"""A conversation's messages, made ready for any API. Each is encoded once, and keeps its bytes.

When a server refuses earlier reasoning or an image, the request is repeated without it, and the reply records
that under `WITHOUT`. Later requests then leave out the same, also after a restart, so their prefix stays as it was.
"""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from berry_tui.base.values import JsonObject, as_text
from berry_tui.models.apis.dialects import LONG_IDS, OWN_IDS
from berry_tui.models.apis.target import Target
from berry_tui.models.apis.toolbox import Toolbox, short_id, wire_id
from berry_tui.models.connection import Media, Message, Part, Text, ToolResult
from berry_tui.models.content import native_parts
from berry_tui.models.http.wire_json import encode
from berry_tui.protocol.values import ToolCall

WITHOUT = "without"
REASONING, IMAGES, NEW_IMAGES = "reasoning", "images", "new_images"
"""What can be left out of earlier messages. `NEW_IMAGES` covers only those since the model last spoke."""
NOTHING = "(empty)"
_SIGNED_ID = "__thought__"
"""LiteLLM puts Gemini's thought signature in a call's id, after this."""

# By their first bytes in base64, since a file's name or a tool's word for its type may be wrong.
_IMAGE_TYPES = {"iVBORw0KGg": "png", "/9j/": "jpeg", "R0lGOD": "gif", "UklGR.{7}RUJQ": "webp"}


class Content:
    """One message, as one model may be shown it."""

    def __init__(
        self, messages: Sequence[Message], at: int, target: Target, toolbox: Toolbox, without: frozenset[str]
    ) -> None:
        self.message = message = messages[at]
        before = (messages[index] for index in range(at - 1, -1, -1))
        self._previous = next((one for one in before if one.role != "assistant" or _says_something(one)), message)
        self.follows_results = message.role == "user" and self._previous.role == "tool"
        self.target = target
        self.toolbox = toolbox
        self.without = without
        self.own: JsonObject = {} if REASONING in without else own_payload(message, target)
        """What the model asked to be given back."""
        self.calls = [part for part in message.parts if isinstance(part, ToolCall)]
        self.results = [part for part in message.parts if isinstance(part, ToolResult)]
        self.blocks = self._readable(message.parts)

    @property
    def text(self) -> str:
        return text_of(self.blocks)

    def call_id(self, part: ToolCall | ToolResult, *, keeps_own: bool = False) -> str:
        """With `keeps_own`, a model gets its own ids back as they were: some read them, whatever their length."""
        if LONG_IDS in self.without:
            return short_id(part.id)
        caller = self.message if isinstance(part, ToolCall) else self._previous
        is_own = caller.origin == self.target.info.name and OWN_IDS not in self.without
        return part.id if is_own and (keeps_own or _SIGNED_ID in part.id) else wire_id(part.id)

    def tool_name(self, result: ToolResult) -> str:
        calls = (part for part in self._previous.parts if isinstance(part, ToolCall) and part.id == result.id)
        return next((self.toolbox.wire_name(call.name) for call in calls), "")

    def result_blocks(self, result: ToolResult, error_label: str = "Error: ") -> list[Text | Media]:
        if result.error is not None:
            return [Text(error_label + (result.error.strip() or NOTHING))]
        return self._readable(native_parts(result.value) or [Text(as_text(result.value))]) or [Text(NOTHING)]

    def _readable(self, parts: Sequence[Part]) -> list[Text | Media]:
        return [
            self._image(part) if isinstance(part, Media) else part
            for part in parts
            if isinstance(part, Media) or (isinstance(part, Text) and part.text.strip())
        ]

    def _image(self, media: Media) -> Text | Media:
        kind = _image_type(media)
        if not kind or "image" not in self.target.info.input_modalities:
            return Text(f"[An attachment ({media.media_type}) was left out: this model cannot read it.]")
        if self.without & {IMAGES, NEW_IMAGES}:
            return Text("[An image was left out: the provider rejected it. It may be damaged or too large.]")
        return Media(kind, media.base64)


Write = Callable[[Content], list[JsonObject]]


def encoded(
    messages: Sequence[Message], write: Write, target: Target, toolbox: Toolbox, without: frozenset[str]
) -> list[bytes]:
    """What `write` makes of each message, as JSON values with commas between them. A piece may be empty."""
    info = target.info
    shape = f"{write.__module__} {info.name} {target.dialect.name} {info.input_modalities} {toolbox.signature}"
    signature = _signature(shape, without)
    pieces = []
    for at in range(len(messages) - 1, -1, -1):
        message = messages[at]
        if without and NEW_IMAGES in without and message.role == "assistant":
            without -= {NEW_IMAGES}
            signature = _signature(shape, without)
        cached = message.__dict__.get("wire")
        if cached is None or cached[0] != signature:
            piece = encode(write(Content(messages, at, target, toolbox, without)))[1:-1]
            cached = message.__dict__["wire"] = (signature, piece, own_payload(message, target).get(WITHOUT))
        pieces.append(cached[1])
        if cached[2]:
            without = without.union(cached[2])
            signature = _signature(shape, without)
    return pieces[::-1]


@lru_cache(maxsize=64)
def _signature(shape: str, without: frozenset[str]) -> str:
    """Cached so that messages share one string, which is then compared without being read."""
    return shape + str(sorted(without))


def _says_something(message: Message) -> bool:
    return any(not isinstance(part, Text) or part.text.strip() for part in message.parts)


def own_payload(message: Message, target: Target) -> JsonObject:
    return message.opaque if isinstance(message.opaque, dict) and message.origin == target.info.name else {}


def text_of(blocks: Sequence[Text | Media]) -> str:
    return "\n\n".join(block.text for block in blocks if isinstance(block, Text))


def images_of(blocks: Sequence[Part]) -> list[Media]:
    return [block for block in blocks if isinstance(block, Media)]


def data_url(image: Media) -> str:
    return f"data:{image.media_type};base64,{image.base64}"


def has_image(message: Message) -> bool:
    inner = [block for part in message.parts if isinstance(part, ToolResult) for block in native_parts(part.value)]
    return any(map(_image_type, images_of([*message.parts, *inner])))


def alternating(messages: Sequence[Message]) -> list[Message]:
    """Joins consecutive user messages, for the chat templates that insist on alternating roles."""
    joined: list[Message] = []
    for message in messages:
        if joined and joined[-1].role == message.role == "user":
            joined[-1] = Message("user", joined[-1].parts + message.parts)
        else:
            joined.append(message)
    return joined


def _image_type(media: Media) -> str:
    return next((f"image/{kind}" for start, kind in _IMAGE_TYPES.items() if re.match(start, media.base64)), "")
