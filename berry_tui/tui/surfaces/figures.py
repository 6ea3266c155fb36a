"""Draws tables, progress bars, charts and diffs."""

import re
from collections.abc import Iterable
from itertools import pairwise

from rich.cells import cell_len

from berry_tui.base.text import one_line
from berry_tui.protocol.surfaces.figures import Grid, Series, fraction, progress, series, sparkline
from berry_tui.protocol.surfaces.functions import short_number
from berry_tui.protocol.surfaces.tree import Node
from berry_tui.tui.diffs.diff import Diff
from berry_tui.tui.surfaces.blocks import CODE_ROLE, Block, Line, Span, block, clip, fit, paragraph, stack
from berry_tui.tui.surfaces.flex import GAP, folded, share
from berry_tui.tui.transcript.rows import cells, text_of, with_role

_SAMPLE = 100
"""About this many rows decide how much room words get. Numbers are measured in every row."""
_MOST_FOLDS = 4
"""The lines that one row of a table may take."""
_NARROWEST_COLUMN = 8
_LONGEST_FIGURE = 26
_FIGURE = re.compile(r"(?:[^\W\d_]{1,3}\s?)?\W*\d[\d\W]*(?:T[\d\W]+)?(?:[^\W\d_]{1,4})?")
"""A number, a sum of money, a date or a time, with a short unit before or after it."""
_CHART_LINES = 5
_BRAILLE = ((0x01, 0x02, 0x04, 0x40), (0x08, 0x10, 0x20, 0x80))


def table(node: Node, width: int) -> Block:
    """Long words are cut short, and numbers are not. Columns that do not fit fold on to further lines.

    Every row has the same height, so that only those on screen are made.
    """
    grid = Grid(node)
    count, columns = len(grid.rows), len(grid.keys)
    grid.narrow(_MOST_FOLDS * max(width // 3, 1))
    sampled = {*range(0, count, count // _SAMPLE + 1), *range(max(count - 10, 0), count)}
    samples = list(zip(grid.headings, *map(grid.cells, sampled), strict=True))
    figures = [_widest_figure({heading, *grid.texts(column)}) for column, heading in enumerate(grid.headings)]
    most = [max(figure, *map(cell_len, cells)) for cells, figure in zip(samples, figures, strict=True)]
    least = most
    if sum(most) + GAP * (len(most) - 1) > width:
        least = [max(min(wanted, _NARROWEST_COLUMN), figure) for wanted, figure in zip(most, figures, strict=True)]
    while len(least) > _MOST_FOLDS * (across := folded(least, width)):
        least = least[:-1]
    grid.narrow(shown := len(least))
    room = width - GAP * (across - 1)
    floors, wishes = ([max(sizes[at:shown:across]) for at in range(across)] for sizes in (least, most))
    widths = share(floors, wishes, room)
    spare = room - sum(widths)
    widths = [size + (spare + index) // across for index, size in enumerate(widths)]
    starts = range(0, shown, across)
    height = len(starts) + (len(starts) > 1)

    def line(cells: list[str], start: int, roles: str = "") -> Line:
        return [Span(grid.line(list(map(clip, cells[start : start + across], widths)), widths, start), roles)]

    def body(y: int) -> Line:
        return line(grid.cells(y // height), starts[y % height]) if y % height < len(starts) else []

    parts = [block([*(line(grid.headings, start, "muted bold") for start in starts), [Span("─" * width, "rule")]])]
    parts.append(Block(width, count * height - (height > 1), body) if count else paragraph("No rows", width, "muted"))
    if shown < columns:
        parts.append(paragraph(f"{columns - shown} more columns need a wider pane", width, "muted"))
    return stack(parts)


def _widest_figure(texts: Iterable[str]) -> int:
    short = [text.strip() for text in texts if len(text) <= _LONGEST_FIGURE]
    has_wide_signs = any(cell_len(sign) > 1 for sign in set("".join(short)))
    widest_first = sorted(short, key=cell_len if has_wide_signs else len, reverse=True)
    return cell_len(one_line(next(filter(_FIGURE.fullmatch, widest_first), "")))


def progress_bar(node: Node, width: int) -> Block:
    done, caption = progress(node)
    if (size := width - max(len(caption), 4) - 1) < 1:
        return paragraph(caption, width)
    full = int(done * size)
    return block(
        [
            [
                Span("█" * full, "added" if done >= 1 else "accent"),
                Span("░" * (size - full), "rule"),
                Span(f" {caption:>4}"),
            ]
        ]
    )


def spark(node: Node, width: int) -> Block:
    points = series(node)
    last = f" {short_number(points.values[-1])}" if points.values else "No values"
    if len(last) >= width:
        return paragraph(last.strip(), width)
    return block([[Span(sparkline(points, width - len(last)), "accent"), Span(last)]])


def chart(node: Node, width: int) -> Block:
    points = series(node)
    draw = _bars if node.properties.get("variant") == "bar" else _curve
    body = draw(points, width) if points.values else paragraph("No values", width, "muted")
    label = node.properties.get("label")
    return stack([paragraph(label, width, "muted"), body]) if label else body


def _bars(points: Series, width: int) -> Block:
    count = len(points.values)
    sampled = range(0, count, count // _SAMPLE + 1)
    room = width - max(len(short_number(value)) for value in set(points.values)) - 3
    if room < 2:
        return _listed(points, width)
    label_width = min(max(cell_len(points.label(index)) for index in sampled), width // 3, room - 1)
    room -= label_width
    zero = fraction(0, points.least, points.most) * room

    def line(y: int) -> Line:
        value = points.values[y]
        start, end = sorted((zero, fraction(value, points.least, points.most) * room))
        bar = " " * round(start) + "■" * max(round(end) - round(start), bool(value))
        label = fit([Span(clip(points.label(y), label_width))], label_width + 2) if label_width else []
        return [*label, Span(bar, "accent"), Span(f" {short_number(value)}", "muted")]

    return Block(width, count, line)


def _listed(points: Series, width: int) -> Block:
    """The values alone, where there is no room to draw them."""
    return paragraph(" ".join(map(short_number, points.values)), width)


def _curve(points: Series, width: int) -> Block:
    top, bottom = short_number(points.most), short_number(points.least)
    margin = max(len(top), len(bottom))
    if (columns := width - margin - 2) < 1:
        return _listed(points, width)
    across, down = columns * 2 - 1, _CHART_LINES * 4 - 1
    levels = [round((1 - fraction(value, points.least, points.most)) * down) for value in points.values]
    levels *= 2 if len(levels) == 1 else 1
    corners = [(round(index * across / (len(levels) - 1)), level) for index, level in enumerate(levels)]
    cells = [[0] * columns for _ in range(_CHART_LINES)]
    for (left, start), (right, end) in set(pairwise(corners)):
        steps = max(right - left, abs(end - start), 1)
        for step in range(steps + 1):
            x, y = round(left + (right - left) * step / steps), round(start + (end - start) * step / steps)
            cells[y // 4][x // 2] |= _BRAILLE[x % 2][y % 4]
    lines = []
    for row, tick in zip(cells, (top, *[""] * (_CHART_LINES - 2), bottom), strict=True):
        dots = "".join(chr(0x2800 + cell) if cell else " " for cell in row)
        lines.append([Span(f"{tick:>{margin}} ", "muted"), Span("┤" if tick else "│", "rule"), Span(dots, "accent")])
    first, last = (clip(points.label(index), columns // 2) for index in (0, -1))
    if first or last:
        gap = " " * (columns - cell_len(first + last))
        lines.append([Span(" " * (margin + 2) + first + gap + last, "muted")])
    return block(lines)


def diff(node: Node, width: int) -> Block:
    shown = Diff(node.properties["diff"].expandtabs(4))
    places = shown.places(range(len(shown.lines)), width)

    def line(y: int) -> Line:
        row = shown.row_at(places[y], width)
        rest = " " * (width - cells(text_of(row.lead + row.spans)))
        spans = (*row.lead, *with_role((*row.spans, (rest, "")), row.fill))
        # Constants have the warning colour, which a surface never shows.
        named = [(text, roles.replace("constant", "type").split()) for text, roles in spans]
        return [Span(text, " ".join(CODE_ROLE + role for role in roles)) for text, roles in named]

    lines = Block(width, len(places), line)
    return stack([paragraph(shown.path, width, "bold"), lines]) if shown.path else lines
