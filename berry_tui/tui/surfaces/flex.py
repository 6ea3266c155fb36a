"""The arithmetic of a row: which cells share a line, and where each starts and ends. It follows CSS's flexbox."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Literal, NamedTuple

from msgspec import Struct

from berry_tui.protocol.surfaces.rows import SPREAD, Pattern

GAP = 2


class Size(NamedTuple):
    """The widths that a component can be drawn at."""

    least: int
    """With less, a word would be split or a text would be too narrow to read."""
    most: int
    """With this much, nothing in it wraps."""
    grows: bool = False
    """It takes the width that a row has to spare."""
    fills: bool = False
    """It takes a column's whole width, however the column aligns its children."""
    kind: Literal["", "mark", "thumbnail"] = ""
    """A mark, such as an icon, stays close to what follows it. A thumbnail becomes a mark in a tight row."""


class Tracks(Struct, frozen=True, cache_hash=True):
    """The columns that the rows of a grid share. Each is as wide as its widest cell."""

    pattern: Pattern
    sizes: tuple[Size, ...]


class Slot(NamedTuple):
    """What a container gives a child. A drawing depends on nothing else outside its component."""

    width: int
    label_width: int = 0
    """The room that its neighbours' labels take, so that the inputs line up."""
    tracks: Tracks | None = None
    lean: int = 0
    """How many halves of the spare width go before it: 1 centres it, and 2 puts it at the end."""
    height: int = 0
    """The height of its row, if it is stretched to that."""


class Place(NamedTuple):
    child: int
    left: int
    width: int


def widest(sizes: Iterable[Size]) -> Size:
    """The size of a column that holds all of these. It is a mark or a thumbnail if all that show are."""
    least, most, grows, fills, kinds = zip(*(set(sizes) or [Size(0, 0)]), strict=True)
    shown = {kind for kind, width in zip(kinds, most, strict=True) if width}
    return Size(max(least), max(most), any(grows), any(fills), shown.pop() if len(shown) == 1 else "")


def side_by_side(sizes: Sequence[Size]) -> tuple[int, int]:
    """The least and the most width of these on one line."""
    shown = [size for size in sizes if size.most]
    gaps = sum(_gaps(shown))
    return gaps + sum(size.least for size in shown), gaps + sum(size.most for size in shown)


@lru_cache(512)
def arrange(sizes: tuple[Size, ...], weights: tuple[float, ...], justify: str, width: int) -> list[list[Place]]:
    """A row's lines. A cell has at least its least width, or else a whole line."""
    shown = [index for index, size in enumerate(sizes) if size.most or weights[index]]
    cells, shares = [sizes[index] for index in shown], [weights[index] for index in shown]
    if side_by_side(cells)[1] > width:
        cells = [Size(1, 1, kind="mark") if cell.kind == "thumbnail" else cell for cell in cells]
    parts = _lines(cells, width)
    if len(parts) > 1 and (all(shares) or (justify in SPREAD and len(cells) > 2)):
        columns = folded([cell.least for cell in cells], width)
        merged = [widest(cells[column::columns])._replace(kind="") for column in range(columns)]
        spans = _spans(merged, [max(shares[column::columns]) for column in range(columns)], justify, width)
        return [
            [Place(index, *span) for index, span in zip(shown[start : start + columns], spans, strict=False)]
            for start in range(0, len(shown), columns)
        ]
    spanned = (zip(shown[part], _spans(cells[part], shares[part], justify, width), strict=True) for part in parts)
    return [[Place(index, *span) for index, span in line] for line in spanned]


@lru_cache(64)
def grid_lines(tracks: Tracks, width: int) -> list[list[Place]]:
    """The lines of each row of a grid. There are none for pairs that do not fit: each of those folds by itself."""
    lines = arrange(tracks.sizes, tracks.pattern.weights, tracks.pattern.justify, width)
    return lines if len(lines) == 1 or len(tracks.sizes) > 2 or any(tracks.pattern.weights) else []


@lru_cache(64)
def is_roomy(tracks: Tracks, width: int) -> bool:
    """Whether a grid's rows are one line of cells, each with all the width that it wants."""
    first, *others = grid_lines(tracks, width)
    return not others and all(
        (size := tracks.sizes[place.child]).most <= place.width and not (size.grows or size.fills) for place in first
    )


def folded(least: Sequence[int], width: int) -> int:
    """How many cells go on each line, if each line has the same columns and the lines are about equally full."""
    even = {-(-len(least) // lines) for lines in range(1, len(least))}
    for columns in sorted((columns for columns in even if GAP * (columns - 1) <= width), reverse=True):
        if sum(max(least[column::columns]) + GAP for column in range(columns)) - GAP <= width:
            return columns
    return 1


def share(least: Sequence[int], most: Sequence[int], room: int) -> list[int]:
    """Widths between these bounds that fit in `room`. What is missing is taken from the widest first."""
    if sum(most) <= room:
        return list(most)

    def up_to(level: int) -> list[int]:
        return [min(max(level, low), high, room) for low, high in zip(least, most, strict=True)]

    level = max(bisect_right(range(room + 1), room, key=lambda level: sum(up_to(level))) - 1, 0)
    given = up_to(level)
    rising = [index for index, more in enumerate(up_to(level + 1)) if more > given[index]]
    for index in rising[: room - sum(given)]:
        given[index] += 1
    return given


def spaces(spare: int, count: int, justify: str) -> list[int]:
    """How much of `spare` goes before each of `count` items."""
    leads = {
        "end": [1.0, *[0] * count],
        "center": [1.0, *[0] * (count - 1), 1],
        "spaceBetween": [0.0, *[1] * (count - 1), 0],
        "spaceAround": [1.0, *[2] * (count - 1), 1],
        "spaceEvenly": [1.0] * (count + 1),
    }
    return _split(spare, leads.get(justify, [0.0] * count))[:count]


def _gaps(cells: Sequence[Size]) -> list[int]:
    """The gap before each cell."""
    return [0, *(1 if cell.kind == "mark" else GAP for cell in cells)][: len(cells)]


def _lines(cells: Sequence[Size], width: int) -> list[slice]:
    starts, used = [], 0
    for index, (cell, gap) in enumerate(zip(cells, _gaps(cells), strict=True)):
        with_next = side_by_side(cells[index : index + 2])[0] if cell.kind == "mark" else cell.least
        if not index or used + gap + (with_next if with_next <= width else cell.least) > width:
            starts.append(index)
            used = -gap
        used += gap + cell.least
    return [slice(start, end) for start, end in pairwise([*starts, len(cells)])]


def _spans(cells: Sequence[Size], weights: Sequence[float], justify: str, width: int) -> list[tuple[int, int]]:
    """The left edge and the width of each cell on one line."""
    gaps = _gaps(cells)
    room = width - sum(gaps)
    fair = share([cell.least for cell in cells], [cell.most for cell in cells], room)
    floors = [min(cell.least, room) if weight else own for cell, weight, own in zip(cells, weights, fair, strict=True)]
    pulls = [weight or float(cell.grows or justify == "stretch") for cell, weight in zip(cells, weights, strict=True)]
    widths = _grown(floors, pulls, room)
    leads = spaces(room - sum(widths), len(cells), justify)
    ends = accumulate(map(sum, zip(gaps, leads, widths, strict=True)))
    return [(end - size, size) for end, size in zip(ends, widths, strict=True)]


def _grown(floors: list[int], weights: list[float], room: int) -> list[int]:
    """`room` split by weight. A cell without weight, or whose part would be under its floor, gets its floor."""
    while True:
        fixed = [0 if weight else floor for floor, weight in zip(floors, weights, strict=True)]
        widths = [own + part for own, part in zip(fixed, _split(room - sum(fixed), weights), strict=True)]
        if all(size >= floor for size, floor in zip(widths, floors, strict=True)):
            return widths
        weights = [weight * (size >= floor) for weight, size, floor in zip(weights, widths, floors, strict=True)]


def _split(amount: int, weights: list[float]) -> list[int]:
    if not amount or not (total := sum(weights)):
        return [0] * len(weights)
    edges = [0, *accumulate(amount * (weight / total) for weight in weights)]
    return [round(end) - round(start) for start, end in pairwise(edges)]
