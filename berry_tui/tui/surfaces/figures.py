"""Draws tables, progress bars, charts and diffs."""

from itertools import pairwise

from rich.cells import cell_len, chop_cells

from berry_tui.protocol.surfaces.figures import Grid, Series, fraction, progress, series, sparkline
from berry_tui.protocol.surfaces.functions import short_number
from berry_tui.protocol.surfaces.tree import Node
from berry_tui.tui.surfaces.blocks import Block, Line, Span, block, clip, fit, paragraph, stack
from berry_tui.tui.transcript.code import diff_roles

_SAMPLE = 100
_CHART_LINES = 5
_DIFF_ROLES = {"muted": "bold", "secondary": "muted", "added": "added", "removed": "removed", "": ""}
_BRAILLE = ((0x01, 0x02, 0x04, 0x40), (0x08, 0x10, 0x20, 0x80))


def share(wanted: list[int], room: int) -> list[int]:
    """Widths that fit in `room`, taken from the widest first."""
    given = list(wanted)
    for rank, index in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        given[index] = max(min(wanted[index], room // (len(wanted) - rank)), 0)
        room -= given[index]
    return given


def table(node: Node, width: int) -> Block:
    grid = Grid(node)
    count, shown = len(grid.rows), max((width + 2) // 6, 1)
    hidden = len(grid.keys) - shown
    grid.narrow(shown)
    sampled = {*range(0, count, count // _SAMPLE + 1), *range(max(count - 10, 0), count)}
    wanted = [max(map(cell_len, column)) for column in zip(grid.headings, *map(grid.cells, sampled), strict=True)]
    room = width - 2 * (len(wanted) - 1)
    widths = share(wanted, room)
    spare = room - sum(widths)
    widths = [size + (spare + index) // len(widths) for index, size in enumerate(widths)]

    def row(cells: list[str], roles: str) -> Line:
        return [Span(grid.line(list(map(clip, cells, widths)), widths), roles)]

    parts = [block([row(grid.headings, "muted bold"), [Span("─" * width, "rule")]])]
    parts.append(
        Block(width, count, lambda y: row(grid.cells(y), "")) if count else paragraph("No rows", width, "muted")
    )
    if hidden > 0:
        parts.append(paragraph(f"{hidden} more columns need a wider pane", width, "muted"))
    return stack(parts)


def progress_bar(node: Node, width: int) -> Block:
    done, caption = progress(node)
    size = max(width - max(len(caption), 4) - 1, 1)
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
    label_width = min(max(cell_len(points.label(index)) for index in sampled), width // 3)
    ends = (min(points.values), max(points.values), *(points.values[index] for index in sampled))
    room = max(width - label_width - max(len(short_number(value)) for value in ends) - 3, 1)
    zero = fraction(0, points.least, points.most) * room

    def line(y: int) -> Line:
        value = points.values[y]
        start, end = sorted((zero, fraction(value, points.least, points.most) * room))
        bar = " " * round(start) + "■" * max(round(end) - round(start), bool(value))
        label = fit([Span(clip(points.label(y), label_width))], label_width + 2) if label_width else []
        return [*label, Span(bar, "accent"), Span(f" {short_number(value)}", "muted")]

    return Block(width, count, line)


def _curve(points: Series, width: int) -> Block:
    top, bottom = short_number(points.most), short_number(points.least)
    margin = max(len(top), len(bottom))
    columns = max(width - margin - 2, 1)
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
    """Long lines wrap, since a change that is cut off cannot be judged."""
    source = node.properties["diff"].expandtabs(4).splitlines()
    lines: list[tuple[str, str]] = []
    for text, roles in zip(source, map(_DIFF_ROLES.__getitem__, diff_roles(source)), strict=True):
        if cell_len(text) <= width:
            lines.append((text, roles))
        else:
            first, *rest = chop_cells(text[1:], max(width - 1, 2)) or [""]
            lines += [(text[0] + first, roles), *((" " + piece, roles) for piece in rest)]
    return Block(width, len(lines), lambda y: [Span(*lines[y])])
