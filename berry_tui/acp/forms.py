"""A question as an elicitation form, whose fields can only be flat."""

from acp import schema

from berry_tui.base.text import printable
from berry_tui.base.values import Json, JsonObject
from berry_tui.protocol.events import Requested

_PLAIN_TYPES = ("string", "number", "integer", "boolean")


def form_of(request: Requested) -> schema.ElicitationSchema | None:
    """The form for a question, or None if its answer does not fit flat fields."""
    fields, required = _fields(request)
    if not fields or not all(map(_is_flat, fields.values())):
        return None
    try:
        form = {"type": "object", "properties": _printable_labels(fields), "required": required}
        return schema.ElicitationSchema.model_validate(form)
    except ValueError:
        return None


def answer_of(request: Requested, filled: JsonObject) -> Json:
    if request.schema is not None and request.schema.get("type") == "object":
        return filled
    own_words = [filled["other"]] if filled.get("other") else []
    if request.multiple:
        chosen = filled.get("answer", [])
        return [*chosen, *own_words] if isinstance(chosen, list) else chosen
    return own_words[0] if own_words else filled.get("answer")


def _fields(request: Requested) -> tuple[JsonObject, list[str]]:
    if request.schema is not None and request.schema.get("type") == "object":
        return request.schema.get("properties", {}), request.schema.get("required", [])
    field: JsonObject = {"type": "string"} if request.schema is None else request.schema
    if request.choices:
        options = [
            {"const": choice.id, "title": choice.label, "description": choice.description or None}
            for choice in request.choices
        ]
        field = {"type": "array", "items": {"anyOf": options}} if request.multiple else field | {"oneOf": options}
    fields = {"answer": {"title": "Answer"} | field}
    if request.other:
        return fields | {"other": {"type": "string", "title": "Or in your own words"}}, []
    return fields, ["answer"]


def _printable_labels(part: Json, name: str = "") -> Json:
    """Cleans a schema's titles and descriptions. Values stay as they are, since the answer must match them."""
    if isinstance(part, dict):
        return {key: _printable_labels(value, key) for key, value in part.items()}
    if isinstance(part, list):
        return [_printable_labels(item) for item in part]
    return printable(part) if isinstance(part, str) and name in ("title", "description") else part


def _is_flat(field: Json) -> bool:
    match field:
        case {"type": "array", "items": {"type": "string", "enum": list()} | {"anyOf": [{"const": str()}, *_]}}:
            return True
    return isinstance(field, dict) and field.get("type") in _PLAIN_TYPES
