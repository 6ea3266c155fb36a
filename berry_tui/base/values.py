"""JSON values, which are all that routines pass to each other."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

Json = Any
JsonObject = dict[str, Any]

JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
JSON_TYPES |= {list: "array", dict: "object"}
"""What JSON Schema calls each Python type."""


def to_json(value: Json) -> str:
    return msgspec.json.encode(value).decode()


def from_json(text: str) -> Json:
    """JSON that another program wrote. Half a character, which cutting a string in JavaScript leaves, is replaced."""
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        escapes = r"\\(?:\\|u(?i:d[89ab]\w\w)\\u(?i:d[c-f]\w\w)|(u(?i:d[89a-f][\da-f]{2})))"
        return msgspec.json.decode(re.sub(escapes, lambda found: "\ufffd" if found[1] else found[0], text))


def as_text(value: Json) -> str:
    """A string as it is, and any other value as JSON."""
    return value if isinstance(value, str) else to_json(value)


def fields(required: Sequence[str] = (), /, **properties: Json) -> JsonObject:
    """The schema of an object that has these properties and no others."""
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return schema | {"required": list(required)} if required else schema
