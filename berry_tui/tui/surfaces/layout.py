"""Lays a surface out for a width. Whatever has not changed is taken from the last time."""

from collections.abc import Callable
from itertools import pairwise

from rich.cells import cell_len

from berry_tui.protocol.surfaces.catalog import INPUTS
from berry_tui.protocol.surfaces.rows import is_row, repeats, weight_of
from berry_tui.protocol.surfaces.tree import Node
from berry_tui.tui.surfaces import controls, figures
from berry_tui.tui.surfaces.blocks import (
    BLANK,
    Block,
    Span,
    Stop,
    beside,
    blank,
    block,
    deferred,
    flow,
    frame,
    hang,
    indent,
    paragraph,
    stack,
    width_of,
)
from berry_tui.tui.surfaces.flex import Place, Slot, arrange, grid_lines, is_roomy, spaces
from berry_tui.tui.surfaces.live import LiveSurface
from berry_tui.tui.surfaces.measure import has_side_label, side_label_width, size_of, tracks_in
from berry_tui.tui.surfaces.prose import is_heading, prose

_NOTHING = block([])
_NARROWEST_FRAME = 12
_MAY_HAVE_LABELS = INPUTS | {"Progress", "Chart"}
_STEADY = frozenset({"Text", "Icon", "Button", "CheckBox", "Image", "Column"})
"""Once these have the width that they want, more does not change their height."""
_LEANS = {"center": 1, "end": 2}


def draw(live: LiveSurface, node: Node, width: int) -> Block:
    """No line is wider than `width`, if that has room for a wide character."""
    return _drawn(live, node, Slot(max(width, 1)))


def _drawn(live: LiveSurface, node: Node, slot: Slot) -> Block:
    drawings = live.kept(node).drawings
    if (drawing := drawings.get(slot)) is None:
        if len(drawings) > 4:
            drawings.clear()
        drawing = drawings[slot] = _draw(live, node, slot)
    return drawing


def _draw(live: LiveSurface, node: Node, slot: Slot) -> Block:
    width = slot.width
    if node.kind in INPUTS or has_side_label(node):
        return _labelled(live, node, width, slot.label_width)
    match node.kind:
        case "Text":
            return prose(live.name, node, width, slot.lean)
        case "Icon":
            roles = {"check": "added", "error": "removed", "warning": "removed bold"}.get(str(node.properties["name"]))
            return block([[Span(node.properties["glyph"], roles or "accent")]])
        case "Divider" if node.properties.get("axis") == "vertical":
            return block([[Span("│", "rule")]] * max(slot.height, 1))
        case "Divider":
            return block([[Span("─" * width, "rule")]])
        case "Image" | "Video" | "AudioPlayer":
            return controls.media(live, node, width)
        case "Button":
            return controls.button(live, node, width)
        case "Table":
            return figures.table(node, width)
        case "Chart":
            return figures.chart(node, width)
        case "Diff":
            return figures.diff(node, width)
        case "Card":
            return _card(live, node, slot)
        case "Tabs":
            return _tabs(live, node, width)
        case "Modal":
            return _modal(live, node, width)
    return _row(live, node, slot) if is_row(node) else _column(live, node, slot)


_BODIES: dict[str, Callable[[LiveSurface, Node, int], Block]] = {
    "TextField": controls.field,
    "DateTimeInput": controls.field,
    "CheckBox": controls.check_box,
    "ChoicePicker": controls.picker,
    "Slider": controls.slider,
    "Progress": lambda _, node, width: figures.progress_bar(node, width),
    "Chart": lambda _, node, width: figures.spark(node, width),
}


def _labelled(live: LiveSurface, node: Node, width: int, label_width: int) -> Block:
    label = node.properties.get("label", "") if has_side_label(node) else ""
    margin = side_label_width(live, node, width, label_width)
    if node.kind == "CheckBox" and label_width and label_width + size_of(live, node).most <= width:
        margin = label_width
    parts = [_BODIES[node.kind](live, node, width - margin)]
    if description := node.properties.get("description"):
        parts.append(paragraph(description, width - margin, "muted italic"))
    if fault := node.kind in INPUTS and live.fault(node):
        parts.append(block(hang(Span("✗ ", "removed"), [Span(fault, "removed")], width - margin)))
    if margin:
        return indent(stack(parts), Span(label + " " * (margin - cell_len(label)), "muted"))
    return stack([paragraph(label, width, "muted") if label else _NOTHING, *parts])


def _aligned(live: LiveSurface, node: Node, slot: Slot) -> Block:
    """`node` at its own width, moved right by `slot.lean` halves of the room that is left."""
    if node.kind in ("Text", "Divider") or is_row(node):  # These take the whole width, and move each of their lines.
        part = _drawn(live, node, slot)
    else:
        size = size_of(live, node)
        width = slot.width if size.fills or slot.tracks else min(max(size.most, 2), slot.width)
        part = _drawn(live, node, Slot(width, slot.label_width if size.fills else 0, slot.tracks))
    margin = (slot.width - part.width) * slot.lean // 2
    return indent(part, Span(" " * margin)) if margin > 0 else part


def _column(live: LiveSurface, node: Node, slot: Slot) -> Block:
    align = node.properties.get("align", "stretch")
    place = _drawn if align == "stretch" else _aligned
    slots = _slots(live, node, slot)
    drawn = [(child, inner, place(live, child, inner)) for child, inner in zip(node.children, slots, strict=True)]
    parts = _spaced(node, [one for one in drawn if one[2].height])
    if slot.height and parts and (spare := slot.height - sum(part.height for part in parts)) > 0:
        leads = spaces(spare, len(parts), node.properties.get("justify", "start"))
        parts = [stack([blank(lead), part]) for lead, part in zip(leads, parts, strict=True)]
    return stack(parts)._replace(width=slot.width) if align in _LEANS else stack(parts)


def _slots(live: LiveSurface, column: Node, slot: Slot) -> list[Slot]:
    """What a column gives each child: the tracks of its grid, or else the width of the labels beside the inputs."""
    width, lean = slot.width, _LEANS.get(column.properties.get("align", ""), 0)
    grids = tracks_in(live, column)
    by_grid = {tracks: Slot(width, 0, tracks and (slot.tracks or tracks), lean) for tracks in set(grids)}
    slots = [by_grid[tracks] for tracks in grids]
    inputs = {index: child for index, child in enumerate(column.children) if child.kind in _MAY_HAVE_LABELS}
    label_width = max((side_label_width(live, child, width) for child in inputs.values()), default=0)
    for index in inputs:
        slots[index] = Slot(width, label_width, lean=lean)
    return slots


def _spaced(column: Node, shown: list[tuple[Node, Slot, Block]]) -> list[Block]:
    """A column's children with the blank lines between them. Items that take several lines each are parted."""
    parts = [part for _, _, part in shown]
    if len(parts) < 2:
        return parts
    if repeats(column) and shown[0][0].kind in ("Row", "Column", "List"):
        gaps = [_folds(shown[0][1]) or max([part.height for part in parts]) > 2] * (len(parts) - 1)
    else:
        gaps = [
            _is_parted(above, below, is_record=bool(slot.tracks and slot == slot_above and _folds(slot)))
            for (above, slot_above, _), (below, slot, _) in pairwise(shown)
        ]
    return [stack([BLANK, part]) if gap else part for gap, part in zip([False, *gaps], parts, strict=True)]


def _is_parted(above: Node, below: Node, *, is_record: bool) -> bool:
    """Whether a blank line goes between two children of a column. Records are the rows of a grid that has folded."""
    ends = "\n\n" in above.properties["text"] if above.kind == "Text" else _stands_apart(above)
    if below.kind == "Text":
        starts = is_heading(below)
    else:
        starts = _stands_apart(below) or (_is_buttons(below) and not _is_buttons(above))
    if not (is_record or ends or starts):
        return False
    return {above.kind, below.kind}.isdisjoint(("Divider", "Card")) and not _is_only_a_heading(above)


def _stands_apart(node: Node) -> bool:
    return node.kind in ("Table", "Diff", "Tabs") or (node.kind == "Chart" and not has_side_label(node))


def _is_only_a_heading(node: Node) -> bool:
    return is_heading(node) and "\n" not in node.properties["text"].strip()


def _is_buttons(node: Node) -> bool:
    return not node.scope and all(one.kind == "Button" for one in (node.children if is_row(node) else [node]))


def _folds(slot: Slot) -> bool:
    return bool(slot.tracks and len(grid_lines(slot.tracks, slot.width)) > 1)


def _row(live: LiveSurface, node: Node, slot: Slot) -> Block:
    justify, kept = node.properties.get("justify", "start"), live.kept(node)
    if slot.tracks and (lines := grid_lines(slot.tracks, slot.width)):
        # One new value can move a track for thousands of rows. Only those on screen are then drawn again.
        if is_roomy(slot.tracks, slot.width):
            if kept.roomy_height is not None:
                return deferred(slot.width, kept.roomy_height, lambda: _across(live, node, lines[0]))
            drawing = _across(live, node, lines[0])
            if all(inner.kind in _STEADY or inner is node for inner in node.walk()):
                kept.roomy_height = drawing.height
            return drawing._replace(width=slot.width)
    else:
        if slot.lean and justify in ("start", "center", "end"):
            justify = "center" if slot.lean == 1 else "end"
        sizes = tuple(size_of(live, child) for child in node.children)
        lines = arrange(sizes, tuple(map(weight_of, node.children)), justify, slot.width)
    drawing = stack([_across(live, node, line) for line in lines])
    return drawing if justify == "start" else drawing._replace(width=slot.width)


def _across(live: LiveSurface, row: Node, places: list[Place]) -> Block:
    """One line of a row."""
    children = [row.children[place.child] for place in places]
    slots = [Slot(max(place.width, 1)) for place in places]
    parts = [_drawn(live, child, slot) for child, slot in zip(children, slots, strict=True)]
    last = children[-1]
    is_at_the_edge = row.properties.get("justify") == "spaceBetween" and len(places) > 1 and not weight_of(last)
    if is_at_the_edge and not (size := size_of(live, last)).grows and size.most < places[-1].width:
        parts[-1] = _aligned(live, last, slots[-1]._replace(lean=2))  # Another row has made the track wider.
    height, align = max(part.height for part in parts), row.properties.get("align", "stretch")
    columns, right = [], 0
    for child, slot, part, place in zip(children, slots, parts, places, strict=True):
        if part.height < height:
            if _uses_height(child) and (align == "stretch" or child.kind == "Divider"):
                part = _drawn(live, child, slot._replace(height=height))
            elif align in _LEANS:
                part = stack([blank((height - part.height) * _LEANS[align] // 2), part])
        columns += [(place.left - right, _NOTHING), (place.width, part)]
        right = place.left + place.width
    return beside(columns)


def _uses_height(node: Node) -> bool:
    if node.kind == "Column":
        return node.properties.get("justify", "start") not in ("start", "stretch")
    return node.kind == "Card" or node.properties.get("axis") == "vertical"


def _card(live: LiveSurface, node: Node, slot: Slot) -> Block:
    inner = node.children[0]
    if slot.width < _NARROWEST_FRAME and size_of(live, node).most > slot.width:
        return _drawn(live, inner, Slot(slot.width, 0, slot.tracks))
    height = max(slot.height - 2, 0)
    part = _drawn(live, inner, Slot(max(slot.width - 4, 1), 0, slot.tracks, 0, height * _uses_height(inner)))
    return frame(stack([part, blank(height - part.height)]) if part.height < height else part, slot.width)


def _tabs(live: LiveSurface, node: Node, width: int) -> Block:
    current = min(live.tabs.get(node.key, 0), len(node.children) - 1)
    titles = [
        [Span(title or "…", "accent bold" if index == current else "muted", Stop(live.name, node, index))]
        for index, title in enumerate(node.properties["titles"])
    ]
    strip = flow(titles, width, gap=3)
    lines = [strip.line(y) for y in range(strip.height)]
    marked = max(y for y, line in enumerate(lines) if any(span.stop and span.stop.part == current for span in line))
    # The current title is underlined on whichever line it is, since there may be no colour to mark it.
    stroke = "─" if marked == len(lines) - 1 else " "
    underline = [
        Span("━" * cell_len(span.text), "accent")
        if span.stop and span.stop.part == current
        else Span(stroke * cell_len(span.text), "rule")
        for span in lines[marked]
    ]
    lines.insert(marked + 1, [*underline, Span(stroke * (width - width_of(underline)), "rule")])
    rule = [] if stroke == "─" else [[Span("─" * width, "rule")]]
    return stack([block(lines + rule), draw(live, node.children[current], width)])


def _modal(live: LiveSurface, node: Node, width: int) -> Block:
    """It opens in place. Nothing that an agent publishes may cover the conversation."""
    trigger, content = node.children
    opened, stop = node.key in live.opened, Stop(live.name, node)
    margin = 2 if width >= 4 else 0
    face = draw(live, trigger, width - margin)
    face = face if face.height else BLANK
    head = Block(
        face.width, face.height, lambda y: [span._replace(stop=stop) for span in face.line(y)], lambda: [(0, stop)]
    )
    head = indent(head, Span(("▾ " if opened else "▸ ")[:margin], "accent", stop))
    bar = Span("│ "[:margin], "rule")
    return stack([head, indent(draw(live, content, width - margin), bar, bar)]) if opened else head
