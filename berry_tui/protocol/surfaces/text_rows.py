"""Writes a surface's rows as plain text, with the cells of a grid under each other."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from rich.cells import cell_len

from berry_tui.protocol.surfaces.rows import Pattern, grid_names

RULE = "---"
_WIDEST_PADDED = 40


class Cells(NamedTuple):
    """A row that can be written on one line."""

    cells: list[str]
    pattern: Pattern | None = None
    is_compound: bool = False
    """A cell holds several texts, so spaces alone would not show where it ends."""


def aligned(lines: Sequence[str | Cells], width: int) -> list[str]:
    """The lines as text. A row that is wider than `width` folds between its cells, where its whole grid does."""
    places = [index for index, line in enumerate(lines) if line not in (RULE, "")]
    rows = {index: line for index, line in enumerate(lines) if isinstance(line, Cells)}
    names = grid_names(rows[index].pattern if index in rows else None for index in places)
    grids: dict[Hashable, list[int]] = {}
    for index, name in zip(places, names, strict=True):
        if index in rows:
            grids.setdefault((name, None if name else index), []).append(index)
    written = [[line] if isinstance(line, str) else [] for line in lines]
    for members in grids.values():
        columns = zip(*(rows[index].cells for index in members), strict=True)
        sizes = [min(max(map(cell_len, column)), _WIDEST_PADDED) for column in columns]
        gap = " | " if any(rows[index].is_compound for index in members) else "  "
        # Pairs that do not fit fold each by itself, so that one long label does not fold them all.
        is_loose = len(sizes) == 2 and sum(sizes) + len(gap) > width
        for index in members:
            cells = rows[index].cells
            written[index] = _folded(cells, list(map(cell_len, cells)) if is_loose else sizes, gap, width)
    return [line for part in written for line in part]


def _folded(cells: list[str], sizes: list[int], gap: str, width: int) -> list[str]:
    lines: list[str] = []
    for cell, size in zip(cells, sizes, strict=True):
        if not size:
            continue
        padded = cell + " " * (size - cell_len(cell))
        # A mark of a few cells is not left alone on its line.
        if lines and (cell_len(lines[-1] + gap + padded) <= width or cell_len(lines[-1]) <= 3):
            lines[-1] += gap + padded
        else:
            lines.append(f"  {padded}" if lines else padded)
    return [line.rstrip() for line in lines if line.strip()]
