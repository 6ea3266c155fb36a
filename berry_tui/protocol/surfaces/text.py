"""A surface as plain text, for line mode and export, and what a person can type at it."""

from collections import Counter
from typing import NamedTuple

from rich.cells import cell_len

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.base.values import Json
from berry_tui.protocol.events import Published
from berry_tui.protocol.surfaces import inputs, pointer
from berry_tui.protocol.surfaces.catalog import MEDIA
from berry_tui.protocol.surfaces.figures import Grid, progress, series
from berry_tui.protocol.surfaces.functions import host_of, number_of, short_number
from berry_tui.protocol.surfaces.tree import Node, expand, label_of


class Control(NamedTuple):
    id: str
    """What to type: the component's id, then `.1`, `.2` and so on where a template repeats it."""
    component: str
    scope: str
    label: str


def surface_lines(surface: Published, data: Json = None) -> list[str]:
    """The surface as published, or with the `data` that `enter` gave."""
    if surface.removed:
        return []
    root = _root(surface, data)
    return _Writer({(control.component, control.scope): control.id for control, _ in _controls(root)}).lines(root)


def buttons(surface: Published) -> list[Control]:
    """The buttons that send an event."""
    found = [] if surface.removed else _controls(_root(surface, None))
    return [control for control, node in found if not node.pointer]


def fields(surface: Published) -> list[Control]:
    """The inputs that `enter` can fill."""
    found = [] if surface.removed else _controls(_root(surface, None))
    return [control for control, node in found if node.pointer]


def enter(surface: Published, data: Json, component: str, text: str) -> Json:
    """`data` (or, for None, the published data) after `text` is typed into the input listed as `component`."""
    found = [] if surface.removed else _controls(_root(surface, data))
    nodes = {control.id: node for control, node in found if node.pointer}
    if component not in nodes:
        fix = f"Use one of: {one_line(', '.join(nodes))}." if nodes else "It has none."
        raise Failure("invalid_input", f"{surface.surface} has no input {one_line(component, 60)!r}. {fix}")
    node = nodes[component]
    return pointer.write(surface.data if data is None else data, node.pointer, inputs.parse(node, text))


def _root(surface: Published, data: Json) -> Node:
    return expand(surface.components, surface.data if data is None else data).root


def _controls(root: Node) -> list[tuple[Control, Node]]:
    nodes = {(node.id, node.scope): node for node in root.walk() if node.pointer or "event" in node.properties}
    seen: Counter[str] = Counter()
    controls = []
    for node in nodes.values():
        seen[node.id] += bool(node.scope)
        label = node.properties.get("label", "") if node.pointer else label_of(node)
        controls.append(
            (Control(f"{node.id}.{seen[node.id]}" if node.scope else node.id, node.id, node.scope, label), node)
        )
    return controls


class _Writer:
    def __init__(self, ids: dict[tuple[str, str], str]) -> None:
        self.ids = ids

    def lines(self, node: Node) -> list[str]:
        properties = node.properties
        match node.kind:
            case "Text":
                return list(properties["text"].splitlines())
            case "Diff":
                return list(properties["diff"].splitlines())
            case "Icon":
                return [properties["glyph"]]
            case "Divider":
                return ["|" if properties.get("axis") == "vertical" else "---"]
            case "Image" | "Video" | "AudioPlayer":
                return [_joined(f"{MEDIA[node.kind]}:", properties.get("description", ""), _link(properties["url"]))]
            case "Progress":
                done, caption = progress(node)
                return [_joined(properties.get("label", ""), f"[{'#' * int(done * 10):-<10}]", caption)]
            case "Table":
                return _table(Grid(node))
            case "Chart":
                return _chart(node)
            case "Button":
                name = self.ids.get((node.id, node.scope))
                how = f"/press {name}" if name else _link(properties.get("url", ""))
                return [_joined(f"[ {label_of(node)} ]", how, _faults(node))]
            case "TextField" | "CheckBox" | "ChoicePicker" | "Slider" | "DateTimeInput":
                name = self.ids.get((node.id, node.scope))
                return [_joined(_input(node), f"({name})" if name else "", _faults(node))]
        parts = [self.lines(child) for child in node.children]
        if node.kind == "Tabs":
            tabs = zip(properties["titles"], parts, strict=True)
            parts = [[f"{title}:", *(f"  {line}" for line in part)] for title, part in tabs]
        lines = [line for part in parts for line in part]
        across = node.kind == "Row" or properties.get("direction") == "horizontal"
        return ["  ".join(lines)] if across and lines and all(len(part) <= 1 for part in parts) else lines


def _joined(*words: str) -> str:
    return " ".join(filter(None, words))


def _link(url: str) -> str:
    return url if host_of(url) else "(no web address)"


def _faults(node: Node) -> str:
    return f"! {' '.join(node.faults)}" if node.faults else ""


def _input(node: Node) -> str:
    properties = node.properties
    label, value = properties.get("label") or node.id, properties.get("value")
    match node.kind:
        case "CheckBox":
            return f"[{'x' if value else ' '}] {label}"
        case "Slider":
            least, most = map(short_number, inputs.span(node))
            return f"{label}: {short_number(number_of(value) or 0)}, from {least} to {most}"
        case "ChoicePicker":
            chosen = set(inputs.chosen(value))
            options = (f"[{'x' if one['value'] in chosen else ' '}] {one['label']}" for one in properties["options"])
            return f"{label}: {'  '.join(options)}"
    text = inputs.field_text(node, value).replace("\n", " ⏎ ")
    if text and properties.get("variant") == "obscured":
        text = "********"
    hint = inputs.date_form(node) if node.kind == "DateTimeInput" else properties.get("placeholder", "")
    return f"{label}: {text or (f'<{hint}>' if hint else '____')}"


def _table(grid: Grid) -> list[str]:
    rows = [grid.headings, *map(grid.cells, range(len(grid.rows)))]
    widths = [min(max(map(cell_len, column)), 40) for column in zip(*rows, strict=True)]
    return [grid.line(row, widths).rstrip() for row in rows]


def _chart(node: Node) -> list[str]:
    points, label = series(node), node.properties.get("label") or "Chart"
    values = points.values
    if node.properties.get("variant") == "bar":
        bars = (f"  {points.label(index) or index + 1}: {short_number(value)}" for index, value in enumerate(values))
        return [f"{label}:", *bars]
    if len(values) <= 12:
        return [f"{label}: {', '.join(map(short_number, values)) or 'no values'}"]
    least, most, last = map(short_number, (min(values), max(values), values[-1]))
    return [f"{label}: {len(values):,} values from {least} to {most}, the last {last}"]
