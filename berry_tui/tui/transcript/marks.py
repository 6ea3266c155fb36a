"""Ranges of the transcript's text: what a selection copies, and what a search finds."""

import re
from collections.abc import Iterator
from itertools import takewhile

from msgspec import Struct

from berry_tui.protocol.entries import Entry, Message, Output, Reply
from berry_tui.tui.transcript.blocks import Block
from berry_tui.tui.transcript.document import Document, Place
from berry_tui.tui.transcript.layout import lay_out
from berry_tui.tui.transcript.rows import Row, text_of

Point = tuple[Place, int]
"""A row, and an offset in its text."""

_WORD = re.compile(r"\w+(?:[./:@'’-]+\w+)*|\s+|.")
_LETTERS = re.compile(r"[^\W_]+")


class Range(Struct, frozen=True):
    start: Point
    end: Point

    def within(self, place: Place, row: Row) -> tuple[int, int]:
        """The offsets that it covers in this row."""
        if not self.start[0] <= place <= self.end[0]:
            return 0, 0
        return self.start[1] if place == self.start[0] else 0, self.end[1] if place == self.end[0] else len(row.text)


def copied(document: Document, selected: Range, *, as_source: bool) -> str:
    """The text without wrapping or gutters. With `as_source`, each block that is selected whole gives its Markdown."""
    last = selected.end[0][:2]
    blocks = list(takewhile(lambda found: found[:2] <= last, document.blocks_from(selected.start[0])))
    frames = [block for _, _, block in blocks if block.kind in ("opening", "closing")]
    # Someone who selects code, or only part of a fence, wants no stray backticks with it.
    stray = [*frames[:1]] if frames and frames[0].kind == "closing" else []
    stray += frames[-1:] if frames and frames[-1].kind == "opening" else []
    if len(frames) == 2 and all(block.fill or block.kind == "gap" for _, _, block in blocks):
        stray = frames
    pieces: list[str] = []
    for number, index, block in blocks:
        is_inner = selected.start[0][:2] < (number, index) < last
        text = block.source if as_source and is_inner else None
        if text is None:
            text = _part(block, (number, index), selected, document.width, as_source=as_source)
        if text is not None and not any(block is frame for frame in stray):
            pieces += ["" if block.joined else "\n", text]
    return "".join(pieces).strip("\n")


def word_at(document: Document, point: Point) -> Range | None:
    """The word under a point, even where it wraps."""
    (number, index, position), offset = point
    rows = lay_out(next(document.blocks_from(point[0]))[2], document.width)
    if position >= len(rows) or offset >= len(rows[position].text):
        return None
    offset += len(_unwrapped(rows[:position]))
    word = next(match for match in _WORD.finditer(_unwrapped(rows).replace("\n", "\0")) if match.end() > offset)
    return _range(number, index, rows, word)


class Search:
    def __init__(self, text: str) -> None:
        self.text = text
        self.current: Range | None = None
        self._pattern = re.compile(re.escape(text), re.IGNORECASE)
        self._words = [re.compile(word, re.IGNORECASE) for word in _LETTERS.findall(text)]

    def matches(self, document: Document, number: int, index: int, block: Block) -> list[Range]:
        if not self._may_be_in(block.text + text_of(block.spans + block.status)):
            return []
        rows = lay_out(block, document.width)
        return [_range(number, index, rows, match) for match in self._pattern.finditer(_unwrapped(rows))]

    def advance(self, document: Document, origin: Point, *, backwards: bool, wraps: bool) -> Range | None:
        """Moves to the nearest match beyond `origin`, going round the end if it `wraps`."""
        step, first, last = -1 if backwards else 1, document.first, document.end[0] - 1
        onward = self._all(document, range(min(origin[0][0], last), first - 1 if backwards else last + 1, step))
        beyond = (found for found in onward if (found.start < origin if backwards else found.start > origin))
        again = self._all(document, range(first, last + 1)[::step] if wraps else range(0))
        nearest = next(beyond, None) or next(again, None)
        self.current = nearest or self.current
        return nearest

    def _may_be_in(self, source: str) -> bool:
        """A quick test before layout. Markdown's marks may stand between the words, so each is looked for alone."""
        return all(word.search(source) for word in self._words)

    def _all(self, document: Document, numbers: range) -> Iterator[Range]:
        for number in numbers if document.items else ():
            item = document.item(number)
            if (body := _only_text(item.entry)) and not self._may_be_in(body):
                continue
            for index in range(len(item.blocks))[:: numbers.step]:
                yield from self.matches(document, number, index, item.blocks[index])[:: numbers.step]


def _only_text(entry: Entry) -> str:
    """The entry's text, if it shows nothing else."""
    if isinstance(entry, Reply):
        return "" if entry.reasoning or entry.note else entry.text
    return entry.text if isinstance(entry, Message | Output) else ""


def _part(block: Block, where: tuple[int, int], selected: Range, width: int, *, as_source: bool) -> str | None:
    rows = lay_out(block, width)
    pieces = []
    for position, row in enumerate(rows):
        place = (*where, position)
        start, end = selected.within(place, row)
        pieces += [row.text[start:end], row.tail if selected.start[0] <= place < selected.end[0] else ""]
    text = "".join(pieces).removesuffix("\n")
    if as_source and block.source is not None and text == _unwrapped(rows).removesuffix("\n"):
        return block.source
    return text if any(row.tail for row in rows) else None


def _unwrapped(rows: list[Row]) -> str:
    return "".join([row.text + row.tail for row in rows])


def _range(number: int, index: int, rows: list[Row], match: re.Match[str]) -> Range:
    def point(offset: int) -> Point:
        for position, row in enumerate(rows):
            length = len(row.text) + len(row.tail)
            if offset < length:
                return (number, index, position), offset
            offset -= length
        return (number, index, len(rows)), 0

    place, offset = point(match.end() - 1)
    return Range(point(match.start()), (place, offset + 1))
