"""A server's results as Berry's values. A part that cannot be read becomes a note, and the others are kept."""

from contextlib import suppress

import msgspec

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.base.values import Json, JsonObject, as_text, to_json

_BINARY = "application/octet-stream"
_NOT_CONTENT = ("_meta", "isError", "resultType", "structuredContent")


def value_for_code(result: JsonObject) -> Json:
    """A tool's structured content if it has any, and otherwise its text."""
    parts, structure = _checked(result)
    if structure is None:
        return _content(parts)
    if all("text" in part for part in parts):
        return structure
    # Some servers repeat their media in the structure.
    repeated = any(part["raw"] in str(structure) for part in parts if "raw" in part)
    return {"parts": parts if repeated else [*parts, {"data": structure}]}


def value_for_model(result: JsonObject) -> Json:
    """All that a tool has said, once: its structured content, and each other part that says something else."""
    parts, structure = _checked(result)
    return _content(parts) if structure is None else _together(parts, structure)


def _checked(result: JsonObject) -> tuple[list[JsonObject], Json]:
    """A result's parts and its structured content. Raises `Failure` if the tool says that it has failed."""
    parts, structure = [_part(block) for block in _listed(result.get("content"))], result.get("structuredContent")
    if result.get("isError") in (True, "true"):
        texts = [part for part in parts if "text" in part]
        said = "\n".join(part["text"] for part in texts) if structure is None else _together(texts, structure)
        raise Failure("tool_error", as_text(said) or "The tool failed.")
    if "content" not in result and structure is None:
        # Whatever else it has sent is all that there is to go by.
        structure = {key: value for key, value in result.items() if key not in _NOT_CONTENT} or None
    return parts, structure


def _together(parts: list[JsonObject], structure: Json) -> Json:
    members = list(structure.values()) if isinstance(structure, dict) else []
    items = (item for member in (structure, *members) if isinstance(member, list) for item in member)
    repeats = {_normal(value) for value in (structure, *members, *items)} if parts else set()
    others = [part for part in parts if "raw" in part or not _is_among(part["text"], repeats)]
    if not others:
        return structure
    text = to_json(structure)
    for media in filter(None, (part.get("raw") for part in others)):
        text = text.replace(media, "(attached)")  # A model could only read it as text there.
    return _content(others if structure == {} else [*others, {"text": text}])


def _normal(value: Json) -> bytes:
    return msgspec.json.encode(value, order="sorted")


def _is_among(text: str, values: set[bytes]) -> bool:
    """Whether a text is one of these values, as it is or as JSON."""
    with suppress(msgspec.DecodeError, RecursionError):
        if _normal(msgspec.json.decode(text)) in values:
            return True
    return not text.strip() or _normal(text) in values


def prompt_content(result: JsonObject) -> Json:
    parts = []
    for message in _listed(result.get("messages")):
        fields = message if isinstance(message, dict) else {"content": message}
        parts += [{"text": "[The assistant's side:]"}] * (fields.get("role") == "assistant")
        parts += map(_part, _listed(fields.get("content")))
    return _some(parts)


def resource_content(result: JsonObject) -> Json:
    return _some([_resource(contents) for contents in _listed(result.get("contents"))])


def _some(parts: list[JsonObject]) -> Json:
    if not parts:
        raise Failure("mcp_error", "its answer is empty.")
    return _content(parts)


def _listed(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _content(parts: list[JsonObject]) -> Json:
    """Text alone is a string, and anything else is native content."""
    return "\n\n".join(part["text"] for part in parts) if all("text" in part for part in parts) else {"parts": parts}


def _part(block: Json) -> JsonObject:
    match block:
        case {"type": "image" | "audio", "data": str(data)}:
            return _media(block, data)
        case {"type": "resource", "resource": resource}:
            return _resource(resource)
        case {"type": "resource_link", "uri": str(uri)}:
            name, description = block.get("name") or "A resource", block.get("description") or ""
            return {"text": f"{name} is at {uri}. {description}".strip()}
        case {"text": text} if text is not None:
            return {"text": as_text(text)}
        case str():
            return {"text": block}
    return _left_out(block)


def _resource(contents: Json) -> JsonObject:
    match contents:
        case {"text": text} if text is not None:
            return {"text": f"{contents.get('uri') or 'A resource'}:\n{as_text(text)}"}
        case {"blob": str(data)}:
            return _media(contents, data)
    return _left_out(contents)


def _media(block: JsonObject, data: str) -> JsonObject:
    return {"mediaType": as_text(block.get("mimeType") or _BINARY), "raw": data}


def _left_out(part: Json) -> JsonObject:
    return {"text": f"[The server sent a part that Berry cannot read: {one_line(to_json(part), 500)}]"}
