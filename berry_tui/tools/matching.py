"""Finding the text that an edit replaces, and replacing it. Nothing here touches the disk.

`old` is looked for as it is. Only if it is nowhere are the usual slips of copying forgiven, and then it must still
fit exactly one place.
"""

import re
import warnings
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from berry_tui.base.failure import Failure
from berry_tui.base.text import shared_start
from berry_tui.tools import disk
from berry_tui.tools.mismatches import ambiguous, not_found

_PLAIN = str.maketrans("‘’‚‛“”„‟‐‑‒–—−\u00a0\u2009\u202f", "''''\"\"\"\"------   ")
_NUMBER = re.compile(r" *\d+(?:\t|→|: ?| ?\| ?|$)")
_ESCAPE = re.compile(r"""\\([nt"\\])""")
_MOST_COMPILED = 1_000_000
_LINE_END = re.compile(r"\r?\n")


class Edit(NamedTuple):
    old: str
    new: str
    everywhere: bool = False


class Edited(NamedTuple):
    text: str
    lines: list[int]
    """Where each replacement begins in `text`."""
    forgiven: bool
    """Some `old` was not in the file exactly as given."""


class _Match(NamedTuple):
    start: int
    end: int
    new: str | None
    """None if there is no telling how it should be indented."""


def apply_edits(text: str, edits: Sequence[Edit], name: str, *, quoting: bool = True) -> Edited:
    """Make each edit in the result of the one before. Without `quoting`, a failure tells nothing of the text."""
    lines: list[int] = []
    forgiven = False
    for number, edit in enumerate(edits, 1):
        try:
            matches, loosely = _locate(text, edit, name, quoting)
        except Failure as failure:
            if len(edits) == 1:
                raise
            raise Failure(failure.code, f"Edit {number} failed, so none was made. {failure.message}") from None
        text, lines = _replaced(text, matches, lines, name)
        forgiven |= loosely
    return Edited(text, lines, forgiven)


def _locate(text: str, edit: Edit, name: str, quoting: bool) -> tuple[list[_Match], bool]:
    old, new = edit.old.replace("\r\n", "\n"), edit.new.replace("\r\n", "\n")
    if not old:
        raise Failure("invalid_input", "`old` is empty. To add text, give a line beside it in both `old` and `new`.")
    if old == new:
        raise Failure("invalid_input", "`old` and `new` are the same, so there is nothing to change.")
    for tried, matches in enumerate(_attempts(text, old, new, edit.everywhere)):
        if matches[1:] and (tried or not edit.everywhere):
            raise ambiguous(text, [match.start for match in matches], old, name, quoting=quoting, exact=not tried)
        if len(matches) == 1 and not tried and (indented := _indented_python(text, matches[0], name)):
            return [indented], True
        if matches and matches[0].new is not None:
            return matches, bool(tried)
        if matches:
            break
    raise not_found(text if quoting else "", _without_numbers(old) or old, new, name)


def _attempts(text: str, old: str, new: str, everywhere: bool) -> Iterator[list[_Match]]:
    """The places that each reading of the edit fits, the most literal first."""
    yield [_Match(*span, new) for span in _spans(text, old, overlapping=not everywhere)]
    if not old.strip():
        return
    yield _with_other_marks(text, old, new)
    yield _by_lines(text, old, new)
    if bare := _without_numbers(old):
        yield _by_lines(text, bare, _numberless(new, old))
    if "\n" not in old + new and (unescaped := _unescaped(old)) != old:
        yield [_Match(*span, _unescaped(new)) for span in _spans(text, unescaped)]


def _spans(text: str, old: str, *, overlapping: bool = True) -> Iterator[tuple[int, int]]:
    """Where `old` is, whichever line ends the text has."""
    plain = text.replace("\r\n", "\n")
    if old not in plain:
        return
    # Where each line end that has lost its return is in `plain`.
    returns = [found.start() - count for count, found in enumerate(re.finditer("\r\n", text))]
    position, count = 0, 0
    # Overlapping matches only have to show that there are several.
    while (start := plain.find(old, position)) >= 0 and not (overlapping and count == 10):
        end = start + len(old)
        yield start + bisect_left(returns, start), end + bisect_left(returns, end)
        position, count = start + 1 if overlapping else end, count + 1


def _indented_python(text: str, match: _Match, name: str) -> _Match | None:
    """`old` can match exactly and still lack its indentation. If `new` then compiles only with that, it gets it."""
    start, end, new = match
    indent = text[text.rfind("\n", 0, start) + 1 : start]
    if not (name.endswith(".py") and indent.isspace() and new and "\n" in new and len(text) < _MOST_COMPILED):
        return None
    indented = re.sub(r"\n(?=.)", lambda _: f"\n{indent}", new)
    if _compiles(text[:start] + new + text[end:]) or not _compiles(text[:start] + indented + text[end:]):
        return None
    return _Match(start, end, indented)


def _compiles(source: str) -> bool:
    warnings.filterwarnings("ignore", module="<edit>")
    try:
        compile(source, "<edit>", "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def _with_other_marks(text: str, old: str, new: str) -> list[_Match]:
    """Straight quotes, dashes and spaces stand for typographic ones. Where `new` repeats `old`, the file's stay."""
    head = shared_start(old, new)
    tail = shared_start(old[head:][::-1], new[head:][::-1])
    matches = []
    for start, end in _spans(text.translate(_PLAIN), old.translate(_PLAIN)):
        found = text[start:end].replace("\r\n", "\n")
        matches.append(_Match(start, end, found[:head] + new[head : len(new) - tail] + found[len(found) - tail :]))
    return matches


def _without_numbers(old: str) -> str:
    """`old` without the line numbers that were copied with it, or "" if it has none."""
    lines = [line for line in old.split("\n") if line]
    # A copy may begin after the first number.
    if not (lines and all(map(_NUMBER.match, lines[1:] or lines))):
        return ""
    return _numberless(old, old)


def _numberless(text: str, old: str) -> str:
    """The text without those numbers at the start of its lines that are followed by the same mark as in `old`."""
    marks = {found[0].strip(" 0123456789") for found in map(_NUMBER.match, old.split("\n")) if found}

    def bare(line: str) -> str:
        found = _NUMBER.match(line)
        return line[found.end() :] if found and found[0].strip(" 0123456789") in marks else line

    return "\n".join(map(bare, text.split("\n")))


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda escape: {"n": "\n", "t": "\t"}.get(escape[1], escape[1]), text)


def _gist(line: str) -> str:
    return " ".join(line.translate(_PLAIN).split())


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _by_lines(text: str, old: str, new: str) -> list[_Match]:
    """Whole lines that differ from those of `old` only in their spaces and tabs."""
    olds, news = old.split("\n"), new.split("\n")
    for edge in (0, -1):
        while olds and not olds[edge].strip():
            del olds[edge]
            if news and not news[edge].strip():
                del news[edge]
    lines = text.split("\n")
    gists, wanted = "\n".join(["", *map(_gist, lines), ""]), "\n".join(["", *map(_gist, olds), ""])
    matches = []
    for position, _ in _spans(gists, wanted) if olds else ():
        first = gists.count("\n", 0, position)
        found, start = lines[first : first + len(olds)], sum(map(len, lines[:first])) + first
        end = start + len("\n".join(found).removesuffix("\r"))
        if not any(news) and (line_end := _LINE_END.match(text, end)):
            end = line_end.end()
        matches.append(_Match(start, end, _fitted(news, olds, [line.removesuffix("\r") for line in found])))
    return matches


def _fitted(news: list[str], olds: list[str], found: list[str]) -> str | None:
    """The new lines, indented as the file is. A line that the edit keeps stays exactly as it was."""
    pairs = [(_indent(old), _indent(line)) for old, line in zip(olds, found, strict=True) if old.strip()]
    if news and pairs[1:] and not pairs[0][0] and not _indent(news[0]) and all(a == b for a, b in pairs[1:]):
        # Only the first line has lost its indentation.
        indent = pairs[0][1]
        news, olds, pairs[0] = [indent + news[0], *news[1:]], [indent + olds[0], *olds[1:]], (indent, indent)
    levels = sorted(set(pairs), key=lambda pair: len(pair[0]))
    if any(len(a[0]) >= len(b[0]) or len(a[1]) >= len(b[1]) for a, b in pairwise(levels)):
        return None
    if news and _indent(news[0]) == pairs[0][1] != pairs[0][0]:
        return None  # Either `new` is right as it stands, or it is meant to move.
    kept, fitted = dict(zip(olds, found, strict=True)), []
    for line in news:
        if not line.strip() or line in kept:
            fitted.append(kept.get(line, line))
        elif (real := _translated(_indent(line), levels)) is not None:
            fitted.append(real + line.lstrip(" \t"))
        else:
            return None
    return "\n".join(fitted)


def _translated(indent: str, levels: list[tuple[str, str]]) -> str | None:
    """What an indentation of the edit is in the file, given the pairs that are known, shallowest first."""
    known = dict(levels)
    if indent in known or all(given == real for given, real in levels):
        return known.get(indent, indent)
    (given, real), (deep_given, deep_real) = levels[0], levels[-1]
    steps = len(deep_given) - len(given), len(deep_real) - len(real)
    if not levels[1:]:
        same_kind = len(set(indent + given + real)) == 1
        steps = (1, 1) if same_kind else (len(given), len(real))
    if not all(steps) or len(set(indent + deep_given)) > 1 or len(set(deep_real)) > 1:
        return None
    shift, rest = divmod((len(indent) - len(given)) * steps[1], steps[0])
    return None if rest or len(real) + shift < 0 else (deep_real or indent)[0] * (len(real) + shift)


def _replaced(text: str, matches: list[_Match], earlier: list[int], name: str) -> tuple[str, list[int]]:
    """The new text, and the lines of all replacements in it. `new` takes the line ends of the line where it goes."""
    if len(text) + len(matches) * len(matches[0].new or "") > 2 * disk.MOST_FILE_BYTES:
        raise disk.too_large(name)
    pieces: list[str] = []
    lines, waiting = [], sorted(earlier, reverse=True)
    position, line, shift, line_end = 0, 1, 0, -1
    for start, end, new in matches:
        assert new is not None
        line += text.count("\n", position, start)
        while waiting and waiting[-1] <= line:
            lines.append(waiting.pop() + shift)
        lines.append(line + shift)
        if line_end < start and (line_end := text.find("\n", start)) < 0:
            line_end = len(text)
        nearest = line_end if line_end < len(text) else text.rfind("\n") if "\n" in new else -1
        pieces += text[position:start], new.replace("\n", "\r\n") if text[nearest - 1 : nearest + 1] == "\r\n" else new
        removed = text.count("\n", start, end)
        position, line, shift = end, line + removed, shift + new.count("\n") - removed
    return "".join(pieces) + text[position:], sorted([*lines, *(max(one + shift, 1) for one in waiting)])
