"""JSON values, which are all that routines pass to each other."""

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


def as_text(value: Json) -> str:
    """A string as it is, and any other value as JSON."""
    return value if isinstance(value, str) else to_json(value)


def fields(required: Sequence[str] = (), /, **properties: Json) -> JsonObject:
    """The schema of an object that has these properties and no others."""
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return schema | {"required": list(required)} if required else schema
