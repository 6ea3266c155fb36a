"""Lays a surface out for a width. Whatever has not changed is taken from the last time."""

from collections.abc import Callable
from itertools import accumulate, pairwise

from rich.cells import cell_len

from berry_tui.protocol.surfaces.catalog import INPUTS
from berry_tui.protocol.surfaces.tree import Node
from berry_tui.tui.surfaces import controls, figures
from berry_tui.tui.surfaces.blocks import (
    BLANK,
    Block,
    Span,
    Stop,
    beside,
    block,
    clip,
    flow,
    frame,
    indent,
    paragraph,
    stack,
)
from berry_tui.tui.surfaces.live import FIELDS, LiveSurface
from berry_tui.tui.surfaces.prose import is_heading, prose

_NOTHING = block([])
_ROOMY = 120
"""The width at which a component is drawn to learn how much it wants."""
_NARROWEST = 12
_SIDE_LABELLED = frozenset({"Progress", "Slider", "ChoicePicker", *FIELDS})
_STRETCHY = {"Progress": 14, "Chart": 20, "Table": 30, "Diff": 30, "Slider": 14, "TextField": 14, "DateTimeInput": 19}


def draw(live: LiveSurface, node: Node, width: int, label_width: int = 0) -> Block:
    """`label_width` lines up the labels of neighbours."""
    width = max(width, 1)
    drawings = live.drawings(node)
    if (drawing := drawings.get((width, label_width))) is None:
        if len(drawings) > 8:
            drawings.clear()
        drawing = drawings[width, label_width] = _draw(live, node, width, label_width)
    return drawing


def _draw(live: LiveSurface, node: Node, width: int, label_width: int) -> Block:
    if node.kind in INPUTS or _has_side_label(node):
        return _labelled(live, node, width, label_width)
    match node.kind:
        case "Text":
            return prose(live.name, node, width)
        case "Icon":
            roles = {"check": "added", "error": "removed", "warning": "removed bold"}.get(str(node.properties["name"]))
            return block([[Span(node.properties["glyph"], roles or "accent")]])
        case "Divider":
            return block([[Span("│" if node.properties.get("axis") == "vertical" else "─" * width, "rule")]])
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
            inner = node.children[0]
            return frame(draw(live, inner, width - 4), width) if width >= _NARROWEST else draw(live, inner, width)
        case "Tabs":
            return _tabs(live, node, width)
        case "Modal":
            return _modal(live, node, width)
    return _row(live, node, width) if _is_row(node) else _column(live, node, width)


def _is_row(node: Node) -> bool:
    return node.kind == "Row" or node.properties.get("direction") == "horizontal"


def _has_side_label(node: Node) -> bool:
    return node.kind in _SIDE_LABELLED or node.properties.get("variant") == "sparkline"


_BODIES: dict[str, Callable[[LiveSurface, Node, int], Block]] = {
    "TextField": controls.field,
    "DateTimeInput": controls.field,
    "CheckBox": controls.check_box,
    "ChoicePicker": controls.picker,
    "Slider": controls.slider,
    "Progress": lambda _, node, width: figures.progress_bar(node, width),
    "Chart": lambda _, node, width: figures.spark(node, width),
}


def _side_label_width(node: Node, width: int) -> int:
    """The room that its label takes beside it; 0 when it has none, or that must go above."""
    size = cell_len(node.properties.get("label", "")) if _has_side_label(node) else 0
    return size + 2 if size and size + 2 <= min(width - _STRETCHY.get(node.kind, 16), width // 2) else 0


def _labelled(live: LiveSurface, node: Node, width: int, label_width: int) -> Block:
    label = node.properties.get("label", "") if _has_side_label(node) else ""
    own = _side_label_width(node, width)
    margin = max(own, label_width) if own else 0
    if node.kind == "CheckBox" and label_width + 4 + cell_len(node.properties["label"]) <= width:
        margin = label_width
    parts = [_BODIES[node.kind](live, node, width - margin)]
    if description := node.properties.get("description"):
        parts.append(paragraph(description, width - margin, "muted italic"))
    if fault := node.kind in INPUTS and live.fault(node):
        parts.append(indent(paragraph(fault, width - margin - 2, "removed"), Span("✗ ", "removed")))
    if margin:
        return indent(stack(parts), Span(label + " " * (margin - cell_len(label)), "muted"))
    return stack([paragraph(label, width, "muted") if label else _NOTHING, *parts])


def _stands_apart(node: Node) -> bool:
    return node.kind in ("Table", "Diff", "Tabs") or (node.kind == "Chart" and not _has_side_label(node))


def _is_only_a_heading(node: Node) -> bool:
    return is_heading(node) and "\n" not in node.properties["text"].rstrip()


def _is_buttons(node: Node) -> bool:
    return not node.scope and all(one.kind == "Button" for one in (node.children if _is_row(node) else [node]))


def _column(live: LiveSurface, node: Node, width: int) -> Block:
    label_width = max((_side_label_width(child, width) for child in node.children), default=0)
    align = {"center": 1, "end": 2}.get(node.properties.get("align", ""), 0)
    parts: list[Block] = []
    above = None
    for child in node.children:
        part = draw(live, child, width, label_width if child.kind in INPUTS or _has_side_label(child) else 0)
        if not part.height:
            continue
        if above and not _is_only_a_heading(above) and {above.kind, child.kind}.isdisjoint(("Divider", "Card")):
            ends = _stands_apart(above) or (above.kind == "Text" and "\n\n" in above.properties["text"])
            starts = _stands_apart(child) or is_heading(child) or (_is_buttons(child) and not _is_buttons(above))
            parts += [BLANK] if ends or starts else []
        parts.append(indent(part, Span(" " * ((width - part.width) * align // 2))) if align else part)
        above = child
    return stack(parts)


def _wants(live: LiveSurface, node: Node) -> tuple[int, bool]:
    """The width that `node` would like in a row, and whether it can use more."""
    if node.kind in _STRETCHY:
        return _STRETCHY[node.kind] + _side_label_width(node, _ROOMY), True
    if node.kind == "Divider":
        return 1, False
    if node.kind not in ("Row", "Column", "List", "Card", "Tabs", "Modal"):
        return draw(live, node, _ROOMY).width, False
    wants = [_wants(live, child) for child in node.children]
    sizes = [size for size, _ in wants]
    size = sum(sizes) + 2 * len(sizes) - 2 if _is_row(node) else max(sizes, default=0)
    size += {"Card": 4, "Modal": 2}.get(node.kind, 0)
    return max(size, 0), node.kind in ("Card", "Tabs") or any(stretchy for _, stretchy in wants)


def _row(live: LiveSurface, node: Node, width: int) -> Block:
    """Children share the line while each stays readable, and go on to another when they cannot."""
    lines: list[list[tuple[Node, int, float]]] = []
    used = width
    for child in node.children:
        size, stretchy = _wants(live, child)
        weight = min(max(child.properties.get("weight", 0), 0), 1000)
        if not (size or weight or stretchy):
            continue
        least = min(size, 6 if weight else _NARROWEST) if child.kind in ("Text", "Column", "Row", "Card") else size
        if used + 2 + least > width:
            lines.append([])
            used = -2
        lines[-1].append((child, size, weight or float(stretchy)))
        used += 2 + least
    return stack([_across(live, line, node.properties.get("justify", "start"), width) for line in lines])


def _across(live: LiveSurface, items: list[tuple[Node, int, float]], justify: str, width: int) -> Block:
    gaps = [0, *(1 if child.kind == "Icon" else 2 for child, _, _ in items[:-1])]
    room = width - sum(gaps)
    sizes = _sizes(items, room, stretch=justify == "stretch")
    spare, count = room - sum(sizes), len(items)
    leads = {
        "end": [1.0, *[0] * count],
        "center": [1.0, *[0] * (count - 1), 1],
        "spaceBetween": [0.0, *[1] * (count - 1), 0],
        "spaceAround": [1.0, *[2] * (count - 1), 1],
        "spaceEvenly": [1.0] * (count + 1),
    }.get(justify, [0.0] * count)
    parts = [draw(live, child, size) for (child, _, _), size in zip(items, sizes, strict=True)]
    height = max(part.height for part in parts)
    columns = []
    for (child, _, _), part, size, gap, lead in zip(items, parts, sizes, gaps, _split(spare, leads), strict=False):
        columns += [(gap + lead, _NOTHING), (size, stack([part] * height) if child.kind == "Divider" else part)]
    return beside(columns)


def _sizes(items: list[tuple[Node, int, float]], room: int, *, stretch: bool) -> list[int]:
    weights = [weight or float(stretch) for _, _, weight in items]
    # Weights alone decide where they can, so that the rows of a grid line up.
    fixed = [0 if child.properties.get("weight", 0) > 0 else size for child, size, _ in items]
    sizes = [size + more for size, more in zip(fixed, _split(room - sum(fixed), weights), strict=True)]
    if sum(fixed) <= room and all(given >= min(size, 6) for given, (_, size, _) in zip(sizes, items, strict=True)):
        return sizes
    whole = [min(size, room) if child.kind == "Button" else 0 for child, size, _ in items]
    rest = figures.share(
        [0 if kept else size for kept, (_, size, _) in zip(whole, items, strict=True)], room - sum(whole)
    )
    return [kept or size for kept, size in zip(whole, rest, strict=True)]


def _split(amount: int, weights: list[float]) -> list[int]:
    if not amount or not (total := sum(weights)):
        return [0] * len(weights)
    return [round(end) - round(start) for start, end in pairwise([0, *accumulate(amount * w / total for w in weights)])]


def _tabs(live: LiveSurface, node: Node, width: int) -> Block:
    current = min(live.tabs.get(node.key, 0), len(node.children) - 1)
    titles = [
        [Span(clip(title or "…", width), "accent bold" if index == current else "muted", Stop(live.name, node, index))]
        for index, title in enumerate(node.properties["titles"])
    ]
    strip = flow(titles, width, gap=3)
    rule = [Span("─" * cell_len(span.text), "rule") for span in strip.line(strip.height - 1)]
    for index, span in enumerate(strip.line(strip.height - 1)):
        if span.stop and span.stop.part == current:
            rule[index] = Span("━" * cell_len(span.text), "accent")
    rule.append(Span("─" * (width - sum(len(span.text) for span in rule)), "rule"))
    return stack([strip, block([rule]), draw(live, node.children[current], width)])


def _modal(live: LiveSurface, node: Node, width: int) -> Block:
    """It opens in place. Nothing that an agent publishes may cover the conversation."""
    trigger, content = node.children
    opened, stop = node.key in live.opened, Stop(live.name, node)
    face = draw(live, trigger, width - 2)
    face = face if face.height else BLANK
    head = Block(
        face.width, face.height, lambda y: [span._replace(stop=stop) for span in face.line(y)], lambda: [(0, stop)]
    )
    head = indent(head, Span("▾ " if opened else "▸ ", "accent", stop))
    bar = Span("│ ", "rule")
    return stack([head, indent(draw(live, content, width - 2), bar, bar)]) if opened else head
