"""A unified diff as numbered lines. No line of it is dropped, since a person allows what they were shown."""

import re
from typing import Literal, NamedTuple

from berry_tui.base.text import spelled_out

_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@ ?(.*)")

Kind = Literal["+", "-", " ", "hunk", "file", "note"]
CHANGED = ("+", "-")
CODE = ("+", "-", " ")


class DiffLine(NamedTuple):
    kind: Kind
    text: str
    """Without its sign. Of a hunk, it is what follows the numbers; of a file, its name."""
    number: int = 0
    """Its place in the new file or, if it was removed, in the old one. It is 0 where the diff does not say."""


def read_diff(diff: str) -> list[DiffLine]:
    raw = diff.removesuffix("\n").split("\n") if diff else []
    # A carriage return is shown only where it tells one line from another.
    if "\r" in diff and all(line[-1] == "\r" for line in raw if line[:1] in CODE and line[:4] not in ("--- ", "+++ ")):
        raw = [line.removesuffix("\r") for line in raw]
    lines: list[DiffLine] = []
    old = new = old_left = new_left = 0
    index = 0
    while index < len(raw):
        line, index = spelled_out(raw[index]), index + 1
        sign, in_hunk = line[:1] or " ", old_left > 0 or new_left > 0
        if sign == "@" and (hunk := _HUNK.match(line)):
            old, new, old_left, new_left = int(hunk[1]), int(hunk[3]), int(hunk[2] or 1), int(hunk[4] or 1)
            lines.append(DiffLine("hunk", hunk[5], new))
        elif not in_hunk and line.startswith("--- ") and index < len(raw) and raw[index].startswith("+++ "):
            lines.append(DiffLine("file", _name(line[4:], spelled_out(raw[index][4:]))))
            old, new, index = 0, 0, index + 1
        elif sign == "+":
            lines.append(DiffLine("+", line[1:], new))
            new, new_left = new + bool(new), new_left - 1
        elif sign == "-":
            lines.append(DiffLine("-", line[1:], old))
            old, old_left = old + bool(old), old_left - 1
        elif sign == " ":
            lines.append(DiffLine(" ", line[1:], new))
            old, new, old_left, new_left = old + bool(old), new + bool(new), old_left - 1, new_left - 1
        else:
            lines.append(DiffLine("note", line.removeprefix("\\ ")))
    return lines


def _name(old: str, new: str) -> str:
    name = old.removeprefix("a/") if new == "/dev/null" else new.removeprefix("b/")
    return name.partition("\t")[0]
