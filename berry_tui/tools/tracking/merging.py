"""Comparing texts by line, and merging two sets of changes to one text. Nothing here touches the disk."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

CONTEXT_LINES = 3
_MOST_PAIRS = 250_000
"""Comparing lines that repeat takes quadratic time. A larger stretch of them counts as replaced whole."""
_LINE = re.compile(rb"[^\n]*\n|[^\n]+")


class Edit(NamedTuple):
    """The old lines from `start` up to `end` become `lines`."""

    start: int
    end: int
    lines: tuple[bytes, ...]


class Stretch(NamedTuple):
    """One hunk. Its starts count lines from zero."""

    old_start: int
    new_start: int
    lines: list[tuple[str, bytes]]
    """Each after its sign: a space, `-` or `+`."""
    edits: list[Edit]


def is_binary(content: bytes) -> bool:
    return b"\0" in content[:8000]


def lines_of(content: bytes) -> list[bytes]:
    return _LINE.findall(content)


def edits_between(old: Sequence[bytes], new: Sequence[bytes]) -> list[Edit]:
    """In order. The texts are first split at lines that each has only once, as in a patience diff."""
    edits = []
    stretches = [(0, len(old), 0, len(new), 0)]
    while stretches:
        start, end, first, last, depth = stretches.pop()
        while start < end and first < last and old[start] == new[first]:
            start, first = start + 1, first + 1
        while start < end and first < last and old[end - 1] == new[last - 1]:
            end, last = end - 1, last - 1
        left, right = old[start:end], new[first:last]
        if left and right and depth < 8 and (anchors := _anchors(left, right)):
            at, other = start, first
            for one, two in [*anchors, (len(left), len(right))]:
                if at < start + one or other < first + two:
                    stretches.append((at, start + one, other, first + two, depth + 1))
                at, other = start + one + 1, first + two + 1
        elif 1 < len(left) * len(right) <= _MOST_PAIRS:
            found = SequenceMatcher(None, left, right).get_opcodes()
            edits += [Edit(start + a, start + b, tuple(right[c:d])) for tag, a, b, c, d in found if tag != "equal"]
        elif left or right:
            edits.append(Edit(start, end, tuple(right)))
    return sorted(edits)


def hunks_between(old: Sequence[bytes], new: Sequence[bytes], context: int = CONTEXT_LINES) -> Iterator[Stretch]:
    """The hunks of a unified diff, each with so many unchanged lines around its edits."""
    groups: list[list[Edit]] = []
    for edit in edits_between(old, new):
        if not groups or edit.start - groups[-1][-1].end > 2 * context:
            groups.append([])
        groups[-1].append(edit)
    shift = 0
    for edits in groups:
        start = position = max(edits[0].start - context, 0)
        parts: list[tuple[str, Sequence[bytes]]] = []
        for edit in edits:
            parts += ((" ", old[position : edit.start]), ("-", old[edit.start : edit.end]), ("+", edit.lines))
            position = edit.end
        parts.append((" ", old[position : position + context]))
        yield Stretch(start, start + shift, [(sign, line) for sign, part in parts for line in part], edits)
        shift += sum(len(edit.lines) - (edit.end - edit.start) for edit in edits)


def _anchors(old: Sequence[bytes], new: Sequence[bytes]) -> list[tuple[int, int]]:
    """The places in each text of the longest series of lines that both have once, and in the same order."""
    in_old, in_new, places = Counter(old), Counter(new), {line: at for at, line in enumerate(new)}
    pairs = [(at, places[line]) for at, line in enumerate(old) if in_old[line] == 1 == in_new[line]]
    ends: list[int] = []
    lengths = []
    for _, place in pairs:
        lengths.append(length := bisect_left(ends, place))
        ends[length : length + 1] = [place]
    series: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - len(series) - 1:
            series.append(pair)
    return series[::-1]


def applied(lines: Sequence[bytes], edits: Sequence[Edit], start: int = 0, end: int | None = None) -> bytes:
    """The lines from `start` up to `end`, with these edits made."""
    parts: list[bytes] = []
    for edit in edits:
        parts += (*lines[start : edit.start], *edit.lines)
        start = edit.end
    return b"".join((*parts, *lines[start:end]))


def merge(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """`base` with the changes of both sides, or None if they overlap. Binary content merges only as a whole."""
    if base in (ours, theirs) or ours == theirs:
        return theirs if base == ours else ours
    if any(map(is_binary, (base, ours, theirs))):
        return None
    merged, conflicts = merge_marked(base, ours, theirs)
    return None if conflicts else merged


def merge_marked(
    base: bytes, ours: bytes, theirs: bytes, labels: tuple[str, str] = ("ours", "theirs")
) -> tuple[bytes, int]:
    """The merged text, with conflict markers where the changes overlap, and the number of such places."""
    lines, edits, conflicts = lines_of(base), [], 0
    newline = b"\r\n" if b"\r\n" in ours else b"\n"
    for start, end, sides in _overlapping(*(edits_between(lines, lines_of(side)) for side in (ours, theirs))):
        one, other = (applied(lines, side, start, end) for side in sides)
        if all(sides) and one != other:
            conflicts += 1
            parts = f"<<<<<<< {labels[0]}".encode(), one, b"=======", other, f">>>>>>> {labels[1]}".encode()
            one = b"".join(part if part.endswith(b"\n") else part + newline for part in parts if part)
        edits.append(Edit(start, end, (one if sides[0] else other,)))
    return applied(lines, edits), conflicts


def _overlapping(*sides: list[Edit]) -> Iterator[tuple[int, int, tuple[list[Edit], list[Edit]]]]:
    """Each stretch of the base that is edited, with each side's edits in it. Edits that only touch stay apart."""
    group: tuple[list[Edit], list[Edit]] = ([], [])
    start = end = 0
    last = None
    for edit, side in sorted((edit, side) for side, edits in enumerate(sides) for edit in edits):
        # Nothing says which of two insertions at one place comes first, and no line can follow an unfinished one.
        clings = last and (last.start == last.end == edit.end or (last.lines and not last.lines[-1].endswith(b"\n")))
        if last and edit.start >= end and not clings:
            yield start, end, group
            group, last = ([], []), None
        start, end = (start, max(end, edit.end)) if last else edit[:2]
        group[side].append(last := edit)
    if last:
        yield start, end, group
