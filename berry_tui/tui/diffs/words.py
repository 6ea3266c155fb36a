"""Which words differ between the removed lines of a change and the lines that took their place."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from berry_tui.base.text import shared_start

Ranges = list[tuple[int, int]]

_WORD = re.compile(r"[^\W\u2e80-\u9fff]+|\s+|.")
_LEAST_SHARED = 0.45
"""Lines that share less are not versions of each other, and marking most of both would say nothing."""
_LOOK_AHEAD = 8
_MOST_WORDS = 200


def changed_words(removed: Sequence[str], added: Sequence[str]) -> tuple[list[Ranges], list[Ranges]]:
    """The changed ranges of each line. Lines are paired in order, each with the likeliest of the next few."""
    old_ranges: list[Ranges] = [[] for _ in removed]
    new_ranges: list[Ranges] = [[] for _ in added]
    start = 0
    for index, old in enumerate(removed):
        nearest = range(start, min(len(added), start + _LOOK_AHEAD))
        best: tuple[float, Ranges, Ranges] = (_LEAST_SHARED, [], [])
        partner = None
        for other in nearest:
            if (found := _compare(old, added[other]))[0] > best[0]:
                best, partner = found, other
                if len(removed) - index == len(added) - other:
                    break
        if partner is not None:
            old_ranges[index], new_ranges[partner], start = best[1], best[2], partner + 1
    return old_ranges, new_ranges


def _compare(old: str, new: str) -> tuple[float, Ranges, Ranges]:
    """The share of their text that two lines have in common, and the ranges in which they differ."""
    before, after = _WORD.findall(old), _WORD.findall(new)
    head = shared_start(before, after)
    tail = shared_start(before[head:][::-1], after[head:][::-1])
    start = len("".join(before[:head]))
    before, after = before[head : len(before) - tail], after[head : len(after) - tail]
    if max(len(before), len(after)) > _MOST_WORDS:  # Comparing takes quadratic time.
        before, after = ["".join(before)], ["".join(after)]
    old_ranges: Ranges = []
    new_ranges: Ranges = []
    for tag, i, j, k, m in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        if tag != "equal":
            _add(old_ranges, old, start + len("".join(before[:i])), len("".join(before[i:j])))
            _add(new_ranges, new, start + len("".join(after[:k])), len("".join(after[k:m])))
    differing = sum(len(old[a:b].strip()) for a, b in old_ranges) + sum(len(new[a:b].strip()) for a, b in new_ranges)
    return 1 - differing / max(1, len(old.strip()) + len(new.strip())), old_ranges, new_ranges


def _add(ranges: Ranges, line: str, start: int, length: int) -> None:
    """Changes with only a space or one mark between them read as one."""
    if length and ranges and (start - ranges[-1][1] < 2 or line[ranges[-1][1] : start].isspace()):
        ranges[-1] = ranges[-1][0], start + length
    elif length:
        ranges.append((start, start + length))
