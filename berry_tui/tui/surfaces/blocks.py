"""Rectangles of styled text. A line is made only when it is asked for, so what is off screen costs little."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size

from berry_tui.protocol.surfaces.tree import Node
from berry_tui.tui.transcript.rows import breaks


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
    for y, line in enumerate(lines):
        for span in line:
            if span.stop:
                stops.setdefault(span.stop, y)
    placed = [(y, stop) for stop, y in stops.items()]
    return Block(max(map(width_of, lines), default=0), len(lines), lines.__getitem__, lambda: placed)


BLANK = block([[]])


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
    """Breaks at newlines, and elsewhere as the transcript does."""
    width, text = max(width, 2), "".join([span.text for span in spans])
    if "\n" not in text and cell_len(text) <= width:
        return [spans]
    starts = [0, *accumulate(len(span.text) for span in spans)]

    def between(start: int, end: int) -> Line:
        return [
            spans[index]._replace(text=text[max(start, starts[index]) : min(end, starts[index + 1])])
            for index in range(bisect_right(starts, start) - 1, bisect_left(starts, end))
        ]

    lines, offset = [], 0
    for line in text.split("\n"):
        lines += [between(offset + start, offset + end) for start, end, _ in breaks(line, width)]
        offset += len(line) + 1
    return lines


def paragraph(text: str, width: int, roles: str = "", stop: Stop | None = None) -> Block:
    return block(wrap([Span(text, roles, stop)], width))


def stack(blocks: Sequence[Block]) -> Block:
    tops = [0, *accumulate(part.height for part in blocks)]

    def line(y: int) -> Line:
        index = bisect_right(tops, y) - 1
        return blocks[index].line(y - tops[index])

    def stops() -> Iterator[tuple[int, Stop]]:
        for top, part in zip(tops, blocks, strict=False):
            for y, stop in part.stops():
                yield top + y, stop

    return Block(max((part.width for part in blocks), default=0), tops[-1], line, stops)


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
            lines.append(list(item))
            used = size
        else:
            lines[-1] += [Span(" " * gap), *item]
            used += gap + size
    return block(lines)
