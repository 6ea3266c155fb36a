"""Turns what a person typed into a routine's input."""

import msgspec

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.base.values import Json, JsonObject, from_json, to_json
from berry_tui.language.routine import Routine
from berry_tui.language.schemas import contract


def takes_text(routine: Routine) -> bool:
    """Whether plain text is enough to start it."""
    schema = routine.input or {}
    return _is_text(schema) or _text_property(schema) is not None


def input_from_text(routine: Routine, text: str) -> Json:
    schema = routine.input or {}
    if _is_text(schema):
        return text
    if (name := _text_property(schema)) is not None:
        return {name: text}
    try:
        value = from_json(text.removeprefix("\ufeff"))
    except (ValueError, msgspec.DecodeError, RecursionError):
        reason = "plain text does not fit"
    else:
        if not (violation := contract(schema).violation(value)):
            return value
        reason = violation
    # Whether these allow text is for the contract to say.
    if schema.keys() & {"$ref", "allOf"} and not contract(schema).violation(text):
        return text
    raise Failure("usage", f"{routine.name} needs JSON shaped like {one_line(_shape(schema), 600)} ({reason}).")


def _is_text(schema: Json) -> bool:
    if not isinstance(schema, dict):
        return bool(schema)
    if "type" in schema:
        return "string" in schema["type"]
    if "const" in schema or "enum" in schema:
        return any(isinstance(value, str) for value in schema.get("enum", [schema.get("const")]))
    if branches := schema.get("oneOf") or schema.get("anyOf"):
        return any(map(_is_text, branches))
    return not schema.keys() & {"properties", "required", "items", "prefixItems", "$ref", "allOf"}


def _text_property(schema: JsonObject) -> str | None:
    properties = schema.get("properties", {})
    names = schema.get("required") or list(properties)
    return str(names[0]) if len(names) == 1 and _is_text(properties.get(names[0], True)) else None


def _shape(schema: Json) -> str:
    if not isinstance(schema, dict):
        return "any"
    if "const" in schema or "enum" in schema:
        return " | ".join(map(to_json, schema.get("enum", [schema.get("const")])))
    if branches := schema.get("oneOf") or schema.get("anyOf"):
        return " | ".join(map(_shape, branches))
    required = schema.get("required", ())
    if properties := dict.fromkeys(required) | schema.get("properties", {}):
        fields = (f'"{name}"{"" if name in required else "?"}: {_shape(part)}' for name, part in properties.items())
        return "{" + ", ".join(fields) + "}"
    if "items" in schema:
        return f"[{_shape(schema['items'])}, …]"
    kind = schema.get("type", "any")
    return kind if isinstance(kind, str) else " | ".join(kind)
