"""Changing a file by having it written out again. Nothing here touches the disk or a model."""

import re
from difflib import SequenceMatcher

from berry_tui.base import text as base_text
from berry_tui.base.text import shared_start
from berry_tui.runtime.coaching.clues import pattern_of

WHOLE_CHARACTERS = 2400
"""Of a longer file, only a passage is written again."""
PASSAGE_LINES = 20
TALK_CHARACTERS = 120

_BLOCK = re.compile(r"^(`{3,})[^\n`]*\n(.*?)^\1[ \t]*$", re.MULTILINE | re.DOTALL)
_OUTER_BLOCK = re.compile(r"^`{3,}[^\n`]*\n(.*\n)`{3,}[ \t]*$", re.MULTILINE | re.DOTALL)
_DEFINED = re.compile(r"^\s*(?:export |pub |async )*(?:def|class|function|func|fn) +(\w+)", re.MULTILINE)
_ASSIGNED = re.compile(r"^(\w+) *=", re.MULTILINE)
_REMOVING = re.compile(r"\b(?:remove|delete|drop|rename|replace|inline|merge|move|rewrite|simplify)\b", re.IGNORECASE)


def is_markdown(path: str) -> bool:
    """Such a file may have code blocks inside the one that holds it."""
    return path.lower().endswith((".md", ".mdx", ".markdown"))


def fenced(text: str) -> str:
    return base_text.fenced(text.rstrip())


def passage(lines: list[str], terms: list[str], words: list[str]) -> range | None:
    """The lines around the first term that occurs, best where it is defined; or else around the most words."""
    at = None
    for term in terms:
        if found := [number for number, line in enumerate(lines) if re.search(pattern_of(term), line)]:
            at = next((number for number in found if term in _DEFINED.findall(lines[number])), found[0])
            break
    if at is None:
        counts = [sum(word in line.lower() for word in words) for line in lines]
        if not any(counts):
            return None
        at = counts.index(max(counts))
    start, end = at, at + 1
    while start > max(at - PASSAGE_LINES, 0) and lines[start - 1].strip():
        start -= 1
    # It ends at a blank line after which the text is no further indented than at its start.
    while end < min(at + 2 * PASSAGE_LINES, len(lines)) and not _ends(lines, start, end):
        end += 1
    return range(start, end)


def _ends(lines: list[str], start: int, end: int) -> bool:
    following = next((line for line in lines[end : end + PASSAGE_LINES] if line.strip()), "")
    return not lines[end].strip() and _indent(following) <= _indent(lines[start])


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def runs_on(reply: str, before: str) -> bool:
    """Whether a reply has given its code and gone on to talk. A text that has code blocks of its own cannot tell."""
    fences = list(re.finditer(r"^`{3,}.*\n", reply, re.MULTILINE))
    is_outside = bool(fences) and len(fences) % 2 == 0 and not fences[-1][0].strip("`\n ")
    return is_outside and "```" not in before and len(reply) - fences[-1].end() > TALK_CHARACTERS


def text_in(reply: str, path: str, before: str) -> str | None:
    """The new text in a reply: of its code blocks, the one that is most like the old text without being it."""
    label = re.compile(rf"\A(?:(?:#|//) *)?{re.escape(path)}:?\n")
    blocks = [block if label.match(before) else label.sub("", block) for _, block in _BLOCK.findall(reply)]
    if (is_markdown(path) or "```" in before) and (outer := _OUTER_BLOCK.search(reply)):
        blocks.insert(0, outer[1])
    changed = [block for block in blocks if block.strip() != before.strip()]
    if not changed:
        return before if blocks else None
    text = max(changed, key=lambda block: SequenceMatcher(None, before, block).ratio())
    if not before.strip():
        return str(text)
    # A model is careless about a passage's indentation as a whole, and about blank lines at its ends.
    lines = text.strip("\n").split("\n")
    margin = before.lstrip("\n")[: max(_indent(before.lstrip("\n")) - _indent(lines[0]), 0)]
    body = "\n".join(margin + line if line else line for line in lines)
    return before[: len(before) - len(before.lstrip("\n"))] + body + before[len(before.rstrip("\n")) :]


def lost(before: str, after: str, request: str) -> list[str]:
    """The definitions that are gone, though the request neither names them nor leaves open what is to go."""
    had, has = ([*_DEFINED.findall(text), *_ASSIGNED.findall(text)] for text in (before, after))
    named = [name for name in had if re.search(pattern_of(name), request, re.IGNORECASE if len(name) > 2 else 0)]
    if _REMOVING.search(request) and not named:
        return []
    return [name for name in dict.fromkeys(had) if name not in has and name not in named]


def as_edit(before: str, after: str) -> tuple[str, str]:
    """The `old` and `new` of an edit: the lines that differ, with as many around them as make `old` unique."""
    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    head = shared_start(old, new)
    tail = shared_start(old[head:][::-1], new[head:][::-1])
    while head or tail:
        piece = "".join(old[head : len(old) - tail])
        if piece.strip() and before.find(piece) == before.rfind(piece):
            break
        head, tail = max(head - 1, 0), max(tail - 1, 0)
    return "".join(old[head : len(old) - tail]), "".join(new[head : len(new) - tail])
