"""How much width each component needs and wants, and which columns the rows of a grid share.

Both are kept with a component's drawings, so an update measures only what it changes.
"""

from collections.abc import Hashable, Iterable

from rich.cells import cell_len

from berry_tui.protocol.surfaces.figures import progress
from berry_tui.protocol.surfaces.rows import SPREAD, Pattern, grid_names, is_row, pattern_of, weight_of
from berry_tui.protocol.surfaces.tree import Node
from berry_tui.tui.surfaces import controls
from berry_tui.tui.surfaces.blocks import padded, text_size
from berry_tui.tui.surfaces.flex import GAP, Size, Tracks, side_by_side, widest
from berry_tui.tui.surfaces.live import FIELDS, LiveSurface
from berry_tui.tui.surfaces.prose import prose_size

_SIDE_LABELLED = frozenset({"Progress", "Slider", "ChoicePicker", *FIELDS})
_FIGURE_WIDTHS = {"Chart": 20, "Table": 30, "Diff": 30}
_ROW_KEPT_WHOLE = 24
"""A row inside another asks for this much before it folds. Past that, it folds before the outer one does."""
_ROOMY_PICKER = 16


def size_of(live: LiveSurface, node: Node) -> Size:
    kept = live.kept(node)
    if kept.size is None:
        kept.size = _measure(live, node)
        if has_side_label(node) and (label := node.properties.get("label")):
            body, own = kept.size, text_size(label)
            kept.size = body._replace(least=max(body.least, own.least), most=own.most + GAP + body.most)
    return kept.size


def has_side_label(node: Node) -> bool:
    return node.kind in _SIDE_LABELLED or node.properties.get("variant") == "sparkline"


def side_label_width(live: LiveSurface, node: Node, width: int, shared: int = 0) -> int:
    """The room that its label takes beside it, which is `shared` where that fits. 0 if the label must go above."""
    if not (has_side_label(node) and (label := node.properties.get("label"))):
        return 0
    size, own = size_of(live, node), cell_len(label) + GAP
    room = min(width - max(size.least, min(size.most - own, _ROOMY_PICKER)), width // 2)
    return 0 if own > room else shared if own <= shared <= room else own


def _measure(live: LiveSurface, node: Node) -> Size:
    match node.kind:
        case "Text":
            return prose_size(node)
        case "Icon":
            return Size(1, 1, kind="mark")
        case "Divider":
            return Size(1, 1, grows=node.properties.get("axis") != "vertical")
        case "Progress":
            return _stretchy(max(14, len(progress(node)[1]) + 6))
        case "Chart" | "Table" | "Diff":
            return _stretchy(_FIGURE_WIDTHS[node.kind])
        case "Slider" | "TextField" | "DateTimeInput":
            return _stretchy(controls.input_width(live, node))
        case "Button" | "CheckBox" | "ChoicePicker" | "Image" | "Video" | "AudioPlayer":
            return controls.size(live, node)
        case "Card":
            return padded(size_of(live, node.children[0]), 4)._replace(grows=True)
        case "Modal":
            shown = node.children if node.key in live.opened else node.children[:1]
            return padded(widest(size_of(live, child) for child in shown), 2)
        case "Tabs":
            titles = [text_size(title or "…") for title in node.properties["titles"]]
            strip = Size(widest(titles).least, sum(title.most + 3 for title in titles) - 3, grows=True, fills=True)
            return widest([strip, *(size_of(live, child) for child in node.children)])
    return _row_size(live, node) if is_row(node) else _column_size(live, node)


def _stretchy(width: int) -> Size:
    return Size(width, width, grows=True, fills=True)


def _row_size(live: LiveSurface, row: Node) -> Size:
    sizes = [size_of(live, child) for child in row.children]
    (least, most), inside = side_by_side(sizes), widest(sizes)
    is_weighted = any(map(weight_of, row.children))
    fills = inside.fills or is_weighted or row.properties.get("justify") in (*SPREAD, "stretch")
    return Size(max(inside.least, min(least, _ROW_KEPT_WHOLE)), most, inside.grows or is_weighted, fills)


def _column_size(live: LiveSurface, column: Node) -> Size:
    sizes = [Size(1, 1) if child.kind == "Divider" else size_of(live, child) for child in column.children]
    grids = [Size(0, side_by_side(tracks.sizes)[1]) for tracks in set(tracks_in(live, column)) if tracks]
    return widest([*sizes, *grids])._replace(kind="")


def tracks_in(live: LiveSurface, column: Node) -> list[Tracks | None]:
    """For each child of a column, the tracks of the grid that it is part of. A divider does not end a grid."""
    kept = live.kept(column)
    if kept.grids is None:
        children = [child for child in column.children if child.kind != "Divider"]
        rows = [tracks_of(live, child) if child.children else None for child in children]
        if column.properties.get("align") in ("center", "end"):
            rows = [None if row and _is_packed(row.pattern) else row for row in rows]
        shared = iter(_shared(rows))
        kept.grids = [None if child.kind == "Divider" else next(shared) for child in column.children]
    return kept.grids


def tracks_of(live: LiveSurface, node: Node) -> Tracks | None:
    """The tracks of a row, or of the one grid that is inside a card or a column."""
    if is_row(node):
        kept = live.kept(node)
        if kept.grids is None:
            pattern = pattern_of(node)
            kept.grids = [pattern and Tracks(pattern, tuple([size_of(live, child) for child in node.children]))]
        return kept.grids[0]
    if node.kind == "Card":
        return tracks_of(live, node.children[0])
    inside = {tracks for tracks in tracks_in(live, node) if tracks} if node.kind in ("Column", "List") else set()
    return inside.pop() if len(inside) == 1 else None


def _shared(rows: list[Tracks | None]) -> list[Tracks | None]:
    """Each row's tracks, widened to those of its whole grid."""
    distinct = set(rows)
    if len(distinct) <= 1:
        return rows
    if len({row.pattern if row else None for row in distinct}) == 1:
        return [_merged(filter(None, distinct))] * len(rows)
    names = grid_names(row.pattern if row else None for row in rows)
    members: dict[Hashable, set[Tracks]] = {}
    for name, row in zip(names, rows, strict=True):
        if row:
            members.setdefault(name, set()).add(row)
    merged = {name: _merged(grid) for name, grid in members.items()}
    return [merged.get(name) for name in names]


def _is_packed(pattern: Pattern) -> bool:
    """Whether such a row is only as wide as its cells, so that an aligned column moves each row by itself."""
    return pattern.justify == "start" and not any(pattern.weights)


def _merged(rows: Iterable[Tracks]) -> Tracks:
    first, *others = rows
    return Tracks(first.pattern, tuple(map(widest, zip(first.sizes, *(row.sizes for row in others), strict=True))))
