"""Rectangles of styled text. A line is made only when it is asked for, so what is off screen costs little."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size

from berry_tui.protocol.surfaces.tree import Node
from berry_tui.tui.surfaces.flex import Size
from berry_tui.tui.transcript.rows import breaks

_IDEOGRAPHS = r"\u2e80-\u9fff\uf900-\ufaff\uff00-\uff60\U00020000-\U0003ffff"
_WORD = re.compile(rf"[{_IDEOGRAPHS}]|[^ \n{_IDEOGRAPHS}]+")
"""What a line is never broken in, unless it is wider than the line."""
_LETTER = re.compile(r"[^\W\d_]")
_NARROWEST_TEXT = 10
CODE_ROLE = "code:"
"""Starts the name of a role that is the transcript's, in which diffs are drawn."""


class Stop(NamedTuple):
    """Something that can be focused or clicked."""

    surface: str
    node: Node
    part: int = 0
    """Which option, tab or link of the node."""
    url: str = ""

    @property
    def place(self) -> tuple[str, str, int]:
        """Stays the same across updates."""
        return self.surface, self.node.key, self.part


class Span(NamedTuple):
    text: str
    roles: str = ""
    """Names from the board's style sheet, separated by spaces."""
    stop: Stop | None = None


Line = list[Span]


class Block(NamedTuple):
    width: int
    height: int
    line: Callable[[int], Line]
    stops: Callable[[], Iterable[tuple[int, Stop]]] = tuple
    """Each with its line, in reading order."""


def width_of(line: Line) -> int:
    return sum(cell_len(span.text) for span in line)


def block(lines: Sequence[Line]) -> Block:
    stops: dict[Stop, int] = {}
    widest = 0
    for y, line in enumerate(lines):
        width = 0
        for text, _, stop in line:
            width += len(text) if text.isascii() else cell_len(text)
            if stop:
                stops.setdefault(stop, y)
        widest = max(widest, width)
    placed = [(y, stop) for stop, y in stops.items()]
    return Block(widest, len(lines), lines.__getitem__, lambda: placed)


def deferred(width: int, height: int, make: Callable[[], Block]) -> Block:
    """A block of a known size, which is made when it is first looked at."""
    made: Block | None = None

    def whole() -> Block:
        nonlocal made
        made = made or make()
        return made

    return Block(width, height, lambda y: whole().line(y), lambda: whole().stops())


def blank(height: int) -> Block:
    return Block(0, height, lambda _: [])


BLANK = blank(1)


def text_size(text: str) -> Size:
    """A line without letters counts as one word, since it is a number such as 1 234 567 or a phone's."""
    lines = text.split("\n")
    most = max([cell_len(line.rstrip(" ")) for line in lines])
    if most <= _NARROWEST_TEXT or not _LETTER.search(text):
        return Size(most, most)
    return Size(max(_NARROWEST_TEXT, *map(cell_len, set(_WORD.findall(text)))), most)


def padded(size: Size, cells: int) -> Size:
    """`size` with a mark or a frame that takes this many cells."""
    return Size(size.least + cells, size.most + cells, size.grows, size.fills)


def clip(text: str, width: int) -> str:
    return text if cell_len(text) <= width else set_cell_size(text, width - 1) + "…" if width > 0 else ""


def fit(line: Line, width: int, fill: Span | None = None) -> Line:
    """`line` cut or filled to exactly `width` cells."""
    fitted: Line = []
    for span in line:
        if (size := cell_len(span.text)) > width:
            return [*fitted, span._replace(text=set_cell_size(span.text, max(width, 0)))]
        fitted.append(span)
        width -= size
    return [*fitted, (fill or Span(""))._replace(text=" " * width)]


def wrap(spans: Line, width: int) -> list[Line]:
    """Breaks at newlines and between words. Only a word that is wider than `width` is split."""
    width, text = max(width, 2), "".join([span.text for span in spans])
    if "\n" not in text and not text.endswith(" ") and cell_len(text) <= width:
        return [spans]
    starts = [0, *accumulate(len(span.text) for span in spans)]

    def between(start: int, end: int) -> Line:
        if len(spans) == 1:
            return [Span(text[start:end], spans[0].roles, spans[0].stop)]
        return [
            spans[index]._replace(text=text[max(start, starts[index]) : min(end, starts[index + 1])])
            for index in range(bisect_right(starts, start) - 1, bisect_left(starts, end))
        ]

    lines, offset = [], 0
    for line in text.split("\n"):
        lines += [between(offset + start, offset + end) for start, end in _rows(line.rstrip(" "), width)]
        offset += len(line) + 1
    return lines


def _rows(line: str, width: int) -> Iterator[tuple[int, int]]:
    """Where each row of one line starts and ends."""
    if line.isascii() and (len(line) <= width or "  " not in f" {line}"):
        # The transcript's way is quicker. After an indent, several spaces or an ideograph it may split a word.
        yield from ((start, end) for start, end, _ in breaks(line, width))
        return
    start = end = used = 0
    for word in _WORD.finditer(line):
        size = cell_len(word[0])
        used += word.start() - end + size
        if used > width:
            if end > start:
                yield start, end
            start, used = word.start(), size
            if size > width:
                *whole, (last, _, _) = breaks(word[0], width)
                yield from ((start + left, start + right) for left, right, _ in whole)
                start, used = start + last, cell_len(word[0][last:])
        end = word.end()
    yield start, end


def hang(mark: Span, spans: Line, width: int, below: Span | None = None) -> list[Line]:
    """`spans` after a mark, with their other lines after `below` or a blank. They run on if that would split a word."""
    if not mark.text:
        return wrap(spans, width)
    room, text = width - cell_len(mark.text), "".join([span.text for span in spans])
    if room < 2 or (cell_len(text) > room and any(room < cell_len(word) <= width for word in _WORD.findall(text))):
        return wrap([mark, *spans], width)
    below = below or Span(" " * (width - room))
    return [[below if y else mark, *line] for y, line in enumerate(wrap(spans, room))]


def paragraph(text: str, width: int, roles: str = "", stop: Stop | None = None) -> Block:
    return block(wrap([Span(text, roles, stop)], width))


def stack(blocks: Sequence[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    tops = [0, *accumulate([part.height for part in blocks])]

    def line(y: int) -> Line:
        index = bisect_right(tops, y) - 1
        return blocks[index].line(y - tops[index])

    def stops() -> Iterator[tuple[int, Stop]]:
        for top, part in zip(tops, blocks, strict=False):
            for y, stop in part.stops():
                yield top + y, stop

    return Block(max([part.width for part in blocks], default=0), tops[-1], line, stops)


def beside(columns: Sequence[tuple[int, Block]]) -> Block:
    """Blocks side by side, each given with its width."""

    def line(y: int) -> Line:
        return [span for width, part in columns for span in fit(part.line(y) if y < part.height else [], width)]

    def stops() -> Iterator[tuple[int, Stop]]:
        for _, part in columns:
            yield from part.stops()

    return Block(sum(width for width, _ in columns), max((part.height for _, part in columns), default=0), line, stops)


def indent(inner: Block, first: Span, rest: Span | None = None) -> Block:
    """`inner` after a marker, with the lines below it hanging."""
    size = cell_len(first.text)
    hanging = rest or Span(" " * size)
    return inner._replace(width=inner.width + size, line=lambda y: [hanging if y else first, *inner.line(y)])


def frame(inner: Block, width: int) -> Block:
    """A light, quiet border. Heavy and coloured frames are kept for permission prompts."""
    rule = "─" * (width - 2)
    sides = inner._replace(line=lambda y: [Span("│ ", "rule"), *fit(inner.line(y), width - 4), Span(" │", "rule")])
    return stack([block([[Span(f"╭{rule}╮", "rule")]]), sides, block([[Span(f"╰{rule}╯", "rule")]])])


def flow(items: Sequence[Line], width: int, gap: int = 2) -> Block:
    """Short items across, on as many lines as they need."""
    lines: list[Line] = []
    used = width
    for item in items:
        size = width_of(item)
        if not lines or used + gap + size > width:
            lines += map(list, wrap(item, width))
            used = size
        else:
            lines[-1] += [Span(" " * gap), *item]
            used += gap + size
    return block(lines)
