"""JSON to and from servers. msgspec refuses lone surrogates, which tools and models do produce."""

import json

import msgspec

from berry_tui.base.text import well_formed
from berry_tui.base.values import Json


def encode(value: Json) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return well_formed(json.dumps(value, ensure_ascii=False, separators=(",", ":"))).encode()


def decode(data: bytes | str) -> Json:
    """The value, or a ValueError."""
    try:
        try:
            return msgspec.json.decode(data)
        except ValueError:
            text = data if isinstance(data, str) else data.decode(errors="replace")
            # Not strict: small models write line breaks inside strings.
            return msgspec.json.decode(encode(json.loads(text, strict=False)))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
