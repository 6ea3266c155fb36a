"""Any message, input or result as text to read. The `*_line` functions return printable text."""

import msgspec

from berry_tui.base.text import one_line
from berry_tui.base.values import Json, to_json

OBSCURED = "********"
"""Stands for what the person typed into a field that hides its text."""

_TELLING_FIELDS = ("command", "pattern", "query", "path", "url", "prompt", "task")


def content_text(content: Json) -> str:
    """Any content as text to read: parts joined, a placeholder for each image, and other JSON indented."""
    if isinstance(content, str):
        return content
    if has_parts(content):
        return "\n".join(_part_text(part) for part in content["parts"])
    if _holds_bytes(content):
        return _part_text(content)
    return "" if content is None else msgspec.json.format(to_json(_without_media(content)), indent=2)


def typed_text(content: Json) -> str:
    """A message as the person wrote it, without what was attached."""
    if not has_parts(content):
        return content_text(content)
    return "\n".join(part["text"] for part in content["parts"] if not is_attached(part))


def telling_line(value: Json) -> str:
    """The `subject_line` of an input, or an empty text if working that out would be slow."""
    for field in (*map(value.get, _TELLING_FIELDS), *value.values()) if isinstance(value, dict) else (value,):
        if field and isinstance(field, str):
            return one_line(field)
    return ""


def subject_line(value: Json) -> str:
    """The part of a call's input that tells it from other calls: a path, a command, a query."""
    if isinstance(value, dict) and "content" in value and (to := value.get("call") or value.get("to")):
        return one_line(f"{to}: {content_text(value['content'])}")  # A message, to a task or a resident.
    if isinstance(value, dict) and not has_parts(value) and not _is_media(value):
        return telling_line(value) or one_line(", ".join(_field_line(*field) for field in value.items()))
    return one_line(content_text(value))


def _field_line(name: str, value: Json) -> str:
    if isinstance(value, list) and value and isinstance(value[0], dict) and not _is_media(value[0]):
        return f"{name}: {len(value)}"
    return f"{name}: {to_json(_without_media(value))}"


def has_parts(content: Json) -> bool:
    parts = content.get("parts") if isinstance(content, dict) and len(content) == 1 else None
    return isinstance(parts, list) and all(_is_media(part) or _is_text(part) for part in parts)


def _is_text(part: Json) -> bool:
    return isinstance(part, dict) and isinstance(part.get("text"), str)


def _is_media(part: Json) -> bool:
    return isinstance(part, dict) and isinstance(part.get("mediaType"), str) and not _is_text(part)


def _holds_bytes(part: Json) -> bool:
    return _is_media(part) and ("raw" in part or "data" in part)


def is_attached(part: Json) -> bool:
    return _is_media(part) or "name" in part


def _part_text(part: Json) -> str:
    if _is_text(part):
        return f"[attached: {one_line(str(part['name']), 80)}]" if "name" in part else str(part["text"])
    kind = "image" if part["mediaType"].startswith("image/") else "attachment"
    return f"[{kind}: {one_line(str(part.get('name') or part['mediaType']), 80)}]"


def _without_media(value: Json, depth: int = 32) -> Json:
    if not depth:
        return value
    if isinstance(value, dict):
        if _holds_bytes(value):
            return _part_text(value)
        return {key: _without_media(item, depth - 1) for key, item in value.items()}
    return [_without_media(item, depth - 1) for item in value] if isinstance(value, list) else value
