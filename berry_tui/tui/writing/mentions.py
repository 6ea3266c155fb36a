"""Finding the files that a message mentions with `@`.

A sentence does not show where a name ends: names hold spaces and punctuation, and many languages put no space after
one. So the folders decide. A mention is the longest path that exists and that the text after the `@` starts with.
"""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from berry_tui.base.names import as_typed
from berry_tui.base.text import printable, well_formed

AT = r"(?<![A-Za-z0-9_/@])[@＠]"
"""An `@` that is not inside an address such as me@example.com or example.com/@me."""

_LONGEST_PATH = 1024
_OPENING = "\"„«»'「『《〈【([<`"
_NAME_GOES_ON = re.compile(r"[._/-]+[A-Za-z0-9]")
_SCRIPTS_WITHOUT_SPACES = ("THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")


def mention(path: str) -> str:
    path = _legible(path)
    return f'@"{path}"' if re.search(r"\s", path) else f"@{path}"


def as_written(name: str) -> str:
    """Equal for a name on the disk and for what a person can write of it in a message."""
    return as_typed(_legible(name))


def mentioned_files(text: str, folder: str) -> dict[str, Path]:
    """By their names as the disk has them, which is how a tool can read them again."""
    folders, files = _Folders(Path(folder)), {}
    for at in re.finditer(AT, text):
        rest = text[at.end() : at.end() + _LONGEST_PATH].partition("\n")[0]
        if name := folders.longest_name(rest):
            files[_legible(name)] = folders.path_of(name)
    return files


class _Folders:
    """Lists each folder once, however many mentions lead through it."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._listed: dict[str, dict[str, list[tuple[str, str]]]] = {}

    def path_of(self, name: str) -> Path:
        return self._root / (os.path.expanduser(name) if name.startswith("~/") else name)  # noqa: PTH111 - never raises

    def longest_name(self, rest: str) -> str:
        typed = as_written(rest)
        readings = dict.fromkeys([typed, typed.replace("\\ ", " ")])  # A shell's completion escapes spaces.
        names = [name for reading in readings for name in self._names("", reading)]
        if typed[:1] and typed[0] in _OPENING:
            names += self._names("", typed[1:], closing='"' if typed[0] == '"' else "")
        # The disk's own spelling finds what no listing shows: another letter case on macOS, or a folder without one.
        word = rest[1:].partition('"')[0] if rest.startswith('"') else re.split(r"\s", rest, maxsplit=1)[0]
        names += [name for name in (word, word.rstrip(".,;:!?)")) if self._is_file(name)]
        return max(names, key=lambda name: (len(as_written(name)), name in rest), default="")

    def _names(self, above: str, typed: str, closing: str = "") -> Iterator[str]:
        """The files under `above` whose paths `typed` starts with."""
        if special := re.match(r"\.{0,2}/" if above else r"(?:~|\.{0,2})/", typed):
            if len(above) < _LONGEST_PATH // 4:
                yield from self._names(above + special[0], typed[special.end() :], closing)
            return
        for plain, name in self._listing(above).get(typed[:1], ()):
            if typed.startswith(plain):
                after = typed[len(plain) :]
                if (after.startswith(closing) if closing else _ends_name(after)) and self._is_file(above + name):
                    yield above + name
                elif after.startswith("/"):
                    yield from self._names(f"{above}{name}/", after[1:], closing)

    def _listing(self, folder: str) -> dict[str, list[tuple[str, str]]]:
        """By first character, each entry as it is typed and as it is."""
        if folder not in self._listed:
            entries = self._listed[folder] = defaultdict(list)
            with suppress(OSError, ValueError):
                for path in self.path_of(folder).iterdir():
                    if plain := as_written(path.name):
                        entries[plain[0]].append((plain, path.name))
        return self._listed[folder]

    def _is_file(self, name: str) -> bool:
        with suppress(OSError):  # The name is too long.
            return self.path_of(name).is_file()
        return False


def _legible(name: str) -> str:
    return printable(well_formed(name))


def _ends_name(after: str) -> bool:
    """Whether a name can end before this text. `@notes` does not mention `note`; `@a.mdを` mentions `a.md`."""
    if not after or _NAME_GOES_ON.match(after):
        return not after
    first = after[0]
    if unicodedata.category(first)[0] not in "LNM":
        return True
    return unicodedata.east_asian_width(first) == "W" or unicodedata.name(first, "").startswith(_SCRIPTS_WITHOUT_SPACES)
