"""Turns the text of an entry, which arrives in chunks, into blocks of printable lines.

The blocks depend on the text alone, never on how it was chunked. Complete lines are read once. The unfinished line
is read on trial, and taken back when more of it comes.
"""

from copy import copy

from msgspec import Struct
from msgspec.structs import replace

from berry_tui.base.text import printable
from berry_tui.tui.transcript.blocks import MARGIN, Block, Column, Table
from berry_tui.tui.transcript.rows import graphemes

BLOCK_CHARACTERS = 4000
_USUAL_LINES = 24
_MOST_LINES = 100


class Container(Struct, frozen=True):
    """A quote, or a list item whose content is indented by `indent`."""

    indent: int = 0
    marker: str = ""
    number: int | None = None
    counted: bool = False
    """Its list was written with a 1 for each item, so the next is numbered on from it."""
    fresh: bool = True
    """True until the container's marker has been drawn."""


class State(Struct):
    """All that a feed remembers from one line to the next, besides its last block."""

    joined: bool = False
    containers: tuple[Container, ...] = ()
    fence: str = ""
    fence_indent: int = 0
    code: Block | None = None
    """The pattern for the open fence's blocks."""
    paragraph: bool = False
    table: Table | None = None
    table_rows: int = 0
    gap: Block | None = None
    """The gap after the last block, which is drawn only if another follows."""


class Feed:
    """Text that is shown as it is, in blocks like `pattern`."""

    def __init__(self, pattern: Block) -> None:
        self.blocks: list[Block] = []
        self._pattern = pattern
        self._state = State()
        self._unfinished = ""
        self._before_trial: tuple[int, list[Block], State, tuple[Column, ...]] | None = None

    def add(self, chunk: str) -> list[Block]:
        self._take_back()
        text, start = self._unfinished + chunk, 0
        while True:
            newline = text.find("\n", start, start + BLOCK_CHARACTERS)
            if newline < 0 and len(text) - start < BLOCK_CHARACTERS:
                break
            end = newline + 1 if newline >= 0 else start + _break_in(text[start : start + BLOCK_CHARACTERS])
            self._read(text[start:end])
            start = end
        self._unfinished = text[start:]
        if self._unfinished:
            state, kept = self._state, max(0, len(self.blocks) - 1)
            self._before_trial = kept, self.blocks[kept:], copy(state), state.table.columns if state.table else ()
            self._read(self._unfinished)
        return self.blocks

    def _take_back(self) -> None:
        if self._before_trial:
            kept, last, self._state, columns = self._before_trial
            self.blocks[kept:] = last
            if self._state.table:
                self._state.table.columns = columns
            self._before_trial = None

    def _read(self, raw: str) -> None:
        *lines, rest = printable(raw).split("\n")
        for line in lines:
            self._line(line)
            self._state.joined = False
        if rest:
            self._line(rest)
            self._state.joined = True

    def _line(self, line: str) -> None:
        self._add_verbatim(line, replace(self._pattern, lead=self._pattern.hang) if self.blocks else self._pattern)

    def _add_verbatim(self, line: str, pattern: Block) -> None:
        last = self.blocks[-1] if self.blocks else None
        if last and last.growing and not self._state.joined and not _is_full(last.text, line):
            self.blocks[-1] = replace(last, text=f"{last.text}\n{line}")
        else:
            self._settle()
            self.blocks.append(replace(pattern, text=line, growing=True, joined=self._state.joined))

    def _settle(self) -> None:
        if self.blocks and self.blocks[-1].growing:
            self.blocks[-1] = replace(self.blocks[-1], growing=False)


def whole(text: str, pattern: Block) -> list[Block]:
    """The blocks of a finished text that is shown as it is."""
    blocks = Feed(pattern).add(text)
    return [*blocks[:-1], *(replace(block, growing=False) for block in blocks[-1:])]


def panel(title: str, text: str, language: str) -> list[Block]:
    lead = (*MARGIN, (" ", "panel"))
    body = whole(text, Block("verbatim", lead=lead, hang=lead, fill="panel", language=language))
    return [Block("opening", title, lead=MARGIN, fill="panel"), *body, Block("closing", lead=MARGIN, fill="panel")]


def _is_full(text: str, next_line: str) -> bool:
    """Blocks of code are highlighted apart, so they end after a blank line outside any long string if they can."""
    lines = text.count("\n") + 1
    if lines >= _MOST_LINES or len(text) + len(next_line) > BLOCK_CHARACTERS:
        return True
    inside = text.count('"""') % 2 or text.rfind("/*") > text.rfind("*/")
    return lines >= _USUAL_LINES and text.endswith("\n") and not inside


def _break_in(text: str) -> int:
    """Where to divide a very long line: after a sentence or a word, and never inside a grapheme or a sequence."""
    earliest = len(text) - 500
    if (escape := text.rfind("\x1b", earliest)) > 0:
        return escape
    for separator in (". ", "。", " "):
        if (found := text.rfind(separator, earliest)) > 0:
            return found + len(separator)
    end = len(text.removesuffix("\r"))
    return end - 1 if text.isascii() else earliest + graphemes(text[earliest:end])[0][-2]
