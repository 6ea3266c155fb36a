"""An editor's prompt as a message: a text, or parts when it has media."""

from collections.abc import Iterable
from itertools import groupby
from urllib.parse import unquote, urlsplit

from acp import schema

from berry_tui.base.failure import Failure
from berry_tui.base.text import fenced, well_formed
from berry_tui.base.values import Json, JsonObject

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)


def message_of(blocks: Iterable[Block]) -> Json:
    parts: list[JsonObject] = []
    for is_text, pieces in groupby(map(_piece, blocks), lambda piece: isinstance(piece, str)):
        if is_text:
            parts.append({"text": well_formed(_joined(map(str, pieces)))})
        else:
            parts += [piece for piece in pieces if isinstance(piece, dict)]
    parts = [part for part in parts if "raw" in part or part["text"].strip()]
    if not parts:
        raise Failure("usage", "The prompt is empty. Write a message.")
    return parts[0]["text"] if len(parts) == 1 and "text" in parts[0] else {"parts": parts}


def _piece(block: Block) -> str | JsonObject:
    if isinstance(block, schema.TextContentBlock):
        return block.text
    if isinstance(block, schema.ResourceContentBlock):
        return _place(block.uri)
    if not isinstance(block, schema.EmbeddedResourceContentBlock):
        return {"mediaType": block.mime_type, "raw": block.data}
    resource = block.resource
    if isinstance(resource, schema.TextResourceContents):
        return f"\n{_place(resource.uri)}:\n{fenced(resource.text)}\n"
    return {"mediaType": resource.mime_type or "application/octet-stream", "raw": resource.blob}


def _joined(texts: Iterable[str]) -> str:
    """Joins the pieces that an editor cuts a sentence into at each mention, adding spaces where they lack."""
    whole = ""
    for text in texts:
        whole += " " * bool(whole[-1:].strip() and text[:1].strip()) + text
    return whole


def _place(uri: str) -> str:
    """A file as its path, which is what the file tools take."""
    if not uri.startswith("file:///"):
        return uri
    address = urlsplit(uri)
    return unquote(address.path) + (f"#{address.fragment}" if address.fragment else "")
