"""JSON as people write it in settings files: with the comments and trailing commas that editors allow."""

import json
from collections.abc import Callable

from berry_tui.base.patterns import lazy_pattern
from berry_tui.base.text import fence_fix
from berry_tui.base.values import Json, JsonObject

_STRING = r'("(?:[^"\\]|\\.|(?!))*+"?)'
_BLANK = lazy_pattern(_STRING + r"|//.*|/\*(?s:.*?)(?:\*/|\Z)|\s+")
_TRAILING_COMMA = lazy_pattern(_STRING + r"|,(?=\s*[\]}])")


def parse_settings(text: str, make_object: Callable[[list[tuple[str, Json]]], JsonObject] = dict) -> Json:
    """An empty text is an empty object. A ValueError names the line of a mistake."""
    text = _BLANK.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text)
    try:
        return json.loads(_TRAILING_COMMA.sub(r"\1", text).rstrip() or "{}", object_pairs_hook=make_object)
    except json.JSONDecodeError as error:
        fix = fence_fix(text).capitalize() or "Correct the JSON there"
        raise ValueError(f"line {error.lineno}: {error.msg.removesuffix(' at')}. {fix}") from None
