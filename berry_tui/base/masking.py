"""Keeping the keys that this process knows out of everything that it records."""

import re
from binascii import b2a_base64
from collections.abc import Callable
from functools import lru_cache
from typing import Protocol
from weakref import WeakSet

from berry_tui.base.text import well_formed
from berry_tui.base.values import Json, to_json

MASK = "[key hidden by Berry]"
SHORTEST_KEY = 12
"""Anything shorter is a stand-in for a server that needs no key, such as `lm-studio`, and may be an ordinary word."""

SHORTEST_PIECE = 6
"""A piece of a key at the edge of a cut is masked if it has this many characters."""

_SHORT_PASSWORD = re.compile(r"(?=.*\d)(?=.*[A-Za-z])\S{8,}")

_keys: dict[str, str] = {}
"""Each key, longest first, with how JSON spells it."""


class KeyListener(Protocol):
    def keys_changed(self) -> None: ...


key_listeners: WeakSet[KeyListener] = WeakSet()


def known_keys() -> list[str]:
    return list(_keys)


def remember_key(key: str) -> bool:
    """Mask it from now on, unless it could be an ordinary word. Says whether it is masked."""
    global _keys
    if (len(key := well_formed(key).strip()) >= SHORTEST_KEY or _SHORT_PASSWORD.fullmatch(key)) and key not in _keys:
        _keys = {one: to_json(one)[1:-1] for one in sorted([*_keys, key], key=len, reverse=True)}
        for listener in list(key_listeners):
            listener.keys_changed()
    return key in _keys


def forget_key(key: str) -> None:
    """For a key that has long expired."""
    global _keys
    _keys = {one: spelt for one, spelt in _keys.items() if one != key}


def masked(value: Json) -> Json:
    """`value` with a mask in place of each key. Without a key in it, it is the same object."""
    if not _keys or value is None:
        return value
    if isinstance(value, str):
        for key in _keys:
            value = value.replace(key, MASK)
        return value
    text = to_json(value)
    return _with_texts(value, masked) if any(spelt in text for spelt in _keys.values()) else value


def without_cut_key(text: str, *, start: bool = False, end: bool = False) -> str:
    """`text`, which was cut at its `start` or its `end`, with a mask for the piece of a key that the cut has left."""
    first, last = text[:SHORTEST_PIECE], text[-SHORTEST_PIECE:]
    if start:
        endings = (key[at:] for key in _keys if first in key for at in range(1, len(key) - SHORTEST_PIECE + 1))
        if size := max(map(len, filter(text.startswith, endings)), default=0):
            text = MASK + text[size:]
    if end:
        beginnings = (key[:at] for key in _keys if last in key for at in range(SHORTEST_PIECE, len(key)))
        if size := max(map(len, filter(text.endswith, beginnings)), default=0):
            text = text[:-size] + MASK
    return text


def without(value: Json, *secrets: str) -> Json:
    """`value` with a mask in place of each of these secrets, even one that is escaped, or too short for `masked`."""
    if not secrets:
        return value
    pattern = _pattern_of(secrets)
    return _with_texts(value, lambda text: pattern.sub(MASK, text))


def encodings_of(secret: str) -> list[str]:
    """How it reads in hex, and inside any text in base64. For a short one, these would match by chance."""
    if len(data := secret.encode()) < SHORTEST_KEY:
        return []
    found = [data.hex(), data.hex().upper()]
    for before in range(3):
        # The characters at its edges depend on its neighbours too.
        own = b2a_base64(bytes(before) + data).decode()[(4 * before + 2) // 3 : 4 * (before + len(data)) // 3]
        found += [own, own.replace("+", "-").replace("/", "_")]
    return list(dict.fromkeys(found))


@lru_cache(maxsize=64)
def _pattern_of(secrets: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join("".join(map(_spellings_of, secret)) for secret in dict.fromkeys(secrets)))


def _spellings_of(character: str) -> str:
    """A pattern for it, also as an address, HTML or nested JSON writes it. Each encoder escapes different ones."""
    if character.isalnum() or character in "-_":
        return character
    code = ord(character)
    named = {"&": "|&amp;", "<": "|&lt;", ">": "|&gt;", '"': "|&quot;", "'": "|&apos;", " ": r"|\+"}.get(character, "")
    escapes = rf"%(?:25)?{code:02x}|\\{{1,4}}u{code:04x}|&#0*{code};|&#x0*{code:x};{named}"
    return rf"(?:(?i:{escapes})|\\{{0,7}}{re.escape(character)})"


def _with_texts(value: Json, change: Callable[[str], str]) -> Json:
    if isinstance(value, dict):
        return {_with_texts(name, change): _with_texts(part, change) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return [_with_texts(part, change) for part in value]
    return change(value) if isinstance(value, str) else value
