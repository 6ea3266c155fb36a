"""JSON values, which are all that routines pass to each other."""

from typing import Any

import msgspec

Json = Any
JsonObject = dict[str, Any]


def to_json(value: Json) -> str:
    return msgspec.json.encode(value).decode()


def as_text(value: Json) -> str:
    """A string as it is, and any other value as JSON."""
    return value if isinstance(value, str) else to_json(value)
