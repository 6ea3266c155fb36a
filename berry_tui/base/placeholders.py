"""`${NAME}` and `${NAME:-default}` in a setting. `${env:NAME}`, as some editors write it, means the same."""

import re
from collections.abc import Mapping
from typing import NamedTuple

_PLACEHOLDER = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")


class Placeholder(NamedTuple):
    name: str
    default: str | None


def placeholders(text: str) -> list[Placeholder]:
    return [Placeholder(found[1], found[2]) for found in _PLACEHOLDER.finditer(text, 0, _end(text))]


def filled(text: str, variables: Mapping[str, str]) -> str:
    """A variable that is unset or empty gives its default, or else nothing."""
    end = _end(text)
    return _PLACEHOLDER.sub(lambda found: variables.get(found[1]) or found[2] or "", text[:end]) + text[end:]


def _end(text: str) -> int:
    """Past the last brace nothing matches, and each `${` there would be searched to the end of the text."""
    return text.rfind("}") + 1
