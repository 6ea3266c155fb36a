"""File names that look the same and are not: macOS writes U+202F before AM, and `é` has two spellings."""

import os
import re
from pathlib import Path
from unicodedata import normalize

_SPACING = str.maketrans(
    dict.fromkeys(map(chr, (0xA0, 0x1680, *range(0x2000, 0x200B), 0x202F, 0x205F, 0x3000)), " ")
    | dict.fromkeys(map(chr, (0xAD, *range(0x200B, 0x2010), *range(0x202A, 0x202F), 0x2060, 0xFE0F, 0xFEFF)), "")
    | dict.fromkeys(map(chr, range(0x2066, 0x206A)), "")
)
_SHAPES = str.maketrans(
    {chr(wide): chr(wide - 0xFEE0) for wide in range(0xFF01, 0xFF5F) if wide != 0xFF0F}
    | dict.fromkeys("‘’ʼ′", "'")
    | dict.fromkeys("“”″", '"')
    | dict.fromkeys("‐‑‒–—−", "-")
    | {"꞉": ":", "∶": ":", "〜": "~", "…": "..."}
    # Bytes that are not UTF-8 are shown as this.
    | dict.fromkeys(map(chr, range(0xDC80, 0xDD00)), "\ufffd")
)
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\U(000[0-9a-fA-F]{5})")


def as_seen(name: str) -> str:
    """Equal for two names that nobody could tell apart: they differ in kinds of spaces, or in how accents are kept."""
    return name if name.isascii() else normalize("NFC", name.translate(_SPACING))


def as_typed(name: str) -> str:
    """Equal for two names that one would type the same: it also evens out quotes, dashes and wide letters."""
    return name if name.isascii() else as_seen(name).translate(_SHAPES)


def unescaped(name: str) -> str:
    """The name with the characters that `told_apart` has spelt out."""
    return _ESCAPE.sub(lambda escape: chr(int(escape[1] or escape[2], 16)), name)


def look_alikes(name: str, folder: Path) -> list[str]:
    """The names in a folder that `name` may stand for. It may spell characters as `told_apart` does."""
    try:
        names = sorted(os.listdir(folder))  # noqa: PTH208
    except (OSError, ValueError):
        return []
    name = unescaped(name)
    for form in (str, as_seen, lambda one: as_typed(one).strip()):
        wanted = form(name)
        if found := [one for one in names if form(one) == wanted]:
            return found
    return []


def meant(path: Path) -> Path:
    """The path, with each name that does not exist replaced by its look-alike, if it has exactly one."""
    if os.path.lexists(path):
        return path
    found = Path(path.anchor)
    for name in path.parts[bool(path.anchor) :]:
        alike = [] if os.path.lexists(found / name) else look_alikes(name, found)
        found /= alike[0] if len(alike) == 1 else name
    return found


def told_apart(name: str, asked: str) -> str:
    """`name`, with escapes for the characters that could make it look like `asked`."""

    def plain(letter: str) -> bool:
        return letter.isprintable() and (letter.isascii() or letter in asked)

    def escape(letter: str) -> str:
        return f"\\u{ord(letter):04x}" if ord(letter) <= 0xFFFF else f"\\U{ord(letter):08x}"

    spelt = "".join(letter if plain(letter) else escape(letter) for letter in name)
    return re.sub(r"^ | $| (?= )", r"\\u0020", spelt)
