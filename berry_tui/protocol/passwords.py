"""What a person has typed into a password's field.

The journal holds it, since code that is restored after a crash must get the same answer again. Whatever leaves the
journal for a file, a list or another device goes through `hidden` first.
"""

from collections.abc import Collection
from typing import Any, TypeVar, cast

from msgspec import Struct
from msgspec.structs import replace

from berry_tui.base.masking import MASK
from berry_tui.base.values import Json, to_json

SHORTEST_FOUND = 4
"""A shorter password is hidden only where it is a whole value, since any text may hold it."""

Value = TypeVar("Value")

_SAID = frozenset(
    {
        *("input", "value", "content", "text", "reasoning", "calls", "added", "instructions", "wording", "note"),
        *("prompt", "detail", "choices", "schema", "label", "description", "subject", "data", "components"),
        *("error", "problem", "message", "schedule", "passwords"),
    }
)
"""The fields of events that code or a model can fill. The others hold ids, names and kinds, which must stay."""


def hidden(value: Value, passwords: Collection[str]) -> Value:
    """An event, a text or any JSON with a mask in place of each password."""
    if not passwords:
        return value
    long = [one for one in passwords if len(one) >= SHORTEST_FOUND]
    spellings = sorted({*long, *(to_json(one)[1:-1] for one in long)}, key=len, reverse=True)

    def hide(part: Any) -> Any:
        if isinstance(part, Struct):
            return replace(part, **{name: hide(getattr(part, name)) for name in _SAID & {*part.__struct_fields__}})
        if isinstance(part, dict):
            return {name: hide(one) for name, one in part.items()}
        if isinstance(part, list | tuple):
            return type(part)(map(hide, part))
        if type(part) in (str, int, float) and str(part) in passwords:
            return MASK
        for spelling in spellings if isinstance(part, str) else ():
            part = MASK.join(piece.replace(spelling, MASK) for piece in part.split(MASK))
        return part

    return cast(Value, hide(value))


def is_password(field: Json) -> bool:
    return isinstance(field, dict) and (field.get("format") == "password" or field.get("writeOnly") is True)


def asks_password(schema: Json) -> bool:
    """Whether a form has such a field anywhere."""
    parts = schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ()
    return is_password(schema) or any(map(asks_password, parts))
