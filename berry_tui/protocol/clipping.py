"""A call's input or result without the bulk that no screen shows. It keeps its fields, and says how much is missing."""

import re

from berry_tui.base.values import Json, as_text

CLIPPED_CHARACTERS = 20_000
_LEFT_OUT = re.compile(r"^… (\d+) more (?:lines|items) are in the trace$", re.MULTILINE)


def clipped_value(value: Json) -> Json:
    if len(text := as_text(value)) <= CLIPPED_CHARACTERS:
        return value
    if isinstance(value, dict):
        share = CLIPPED_CHARACTERS // max(1, sum(len(as_text(field)) > 1000 for field in value.values()))
        fields = {name: _clipped_field(field, share) for name, field in value.items()}
        if len(as_text(fields)) <= 2 * CLIPPED_CHARACTERS:
            return fields
    return _start_of(text, CLIPPED_CHARACTERS)


def length_of(value: str | list[Json]) -> int:
    """How many lines a text has, or items a list, with those that were left out."""
    if isinstance(value, str):
        length, note = value.count("\n") + (value[-1:] not in ("", "\n")), _LEFT_OUT.search(value)
    else:
        length, note = len(value), _LEFT_OUT.match(value[-1]) if value and isinstance(value[-1], str) else None
    return length + (int(note[1]) - 1 if note else 0)


def _clipped_field(field: Json, most: int) -> Json:
    if len(text := as_text(field)) <= most:
        return field
    if isinstance(field, list):
        kept = len(field) * most // len(text)
        return [*field[:kept], f"… {len(field) - kept} more items are in the trace"]
    if isinstance(field, str) and (left_out := text.count("\n", most // 2, len(text) - most // 2) - 1) > 0:
        start, end = text[: most // 2], text[len(text) - most // 2 :]
        return f"{start}…\n… {left_out} more lines are in the trace\n…{end}"
    return _start_of(text, most)


def _start_of(text: str, most: int) -> str:
    return f"{text[:most]}\n… {len(text) - most} more characters are in the trace"
