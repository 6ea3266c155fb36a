"""A surface as plain text, for line mode and export, and what a person can type at it."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from rich.cells import cell_len

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.base.values import Json
from berry_tui.protocol.content import OBSCURED
from berry_tui.protocol.events import Published
from berry_tui.protocol.surfaces import inputs, pointer
from berry_tui.protocol.surfaces.catalog import MEDIA
from berry_tui.protocol.surfaces.figures import Grid, progress, series
from berry_tui.protocol.surfaces.functions import host_of, number_of, short_number
from berry_tui.protocol.surfaces.markdown import paragraphs
from berry_tui.protocol.surfaces.rows import is_row, pattern_of, repeats, weight_of
from berry_tui.protocol.surfaces.text_rows import RULE, Cells, aligned
from berry_tui.protocol.surfaces.tree import Node, description_of, expand_again, label_of

_SHORT_CELL = 40
"""A column of up to three texts that is no longer than this is written as one cell of its row."""


class Control(NamedTuple):
    id: str
    """What to type: the component's id, then `.1`, `.2` and so on where a template repeats it."""
    component: str
    scope: str
    label: str


def surface_lines(surface: Published, data: Json = None, *, width: int = 120) -> list[str]:
    """The surface as published, or with the `data` that `enter` gave. A row folds between its cells at `width`."""
    if surface.removed:
        return []
    root = _root(surface, data)
    writer = _Writer({(control.component, control.scope): control.id for control, _ in _controls(root)}, width)
    return aligned(writer.lines(root), width)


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
    return expand_again(surface.surface, surface.components, surface.data if data is None else data).root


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
    def __init__(self, ids: dict[tuple[str, str], str], width: int) -> None:
        self.ids = ids
        self.width = width

    def lines(self, node: Node) -> Sequence[str | Cells]:
        properties, name = node.properties, self.ids.get((node.id, node.scope))
        match node.kind:
            case "Text":
                return _prose(properties["text"])
            case "Diff":
                return list(properties["diff"].splitlines())
            case "Icon":
                return [_joined(properties["glyph"], description_of(node))]
            case "Divider":
                return ["|" if properties.get("axis") == "vertical" else RULE]
            case "Image" | "Video" | "AudioPlayer":
                return [_joined(f"{MEDIA[node.kind]}:", description_of(node), _link(properties["url"]))]
            case "Progress":
                done, caption = progress(node)
                return [_joined(_label(node), f"[{'#' * int(done * 10):-<10}]", caption)]
            case "Table":
                return _table(Grid(node))
            case "Chart":
                return _chart(node)
            case "Button":
                how = f"/press {name}" if name else _link(properties.get("url", ""))
                return [_joined(f"[ {_button_label(node)} ]", how, _remarks(node))]
            case "TextField" | "CheckBox" | "ChoicePicker" | "Slider" | "DateTimeInput":
                return [_joined(_input(node), f"({name})" if name else "", _remarks(node))]
            case "Tabs":
                tabs = zip(properties["titles"], node.children, strict=True)
                return [line for title, child in tabs for line in (f"{title or '…'}:", *self.indented(child))]
            case "Modal":
                return [*self.lines(node.children[0]), *self.indented(node.children[1])]
        return self.row(node) if is_row(node) else self.column(node)

    def indented(self, node: Node) -> list[str]:
        return [line and f"  {line}" for line in aligned(self.lines(node), self.width - 2)]

    def column(self, node: Node) -> list[str | Cells]:
        """A blank line parts a template's items where they take more than two lines."""
        parts = [part for child in node.children if (part := self.lines(child))]
        gap = [""] if repeats(node) and any(len(part) > 2 for part in parts) else []
        return [line for part in parts for line in (*gap, *part)][len(gap) :]

    def row(self, node: Node) -> list[str | Cells]:
        """One line of cells, if each child makes one. Otherwise its children go under each other."""
        children = node.children
        if not any(map(weight_of, children)):  # An address is long, and would part the words around it.
            children = sorted(children, key=lambda child: child.kind == "Image" and not description_of(child))
        parts = {child: self.lines(child) for child in children}
        cells = [_cell(child, parts[child]) for child in children]
        if None in cells:
            return _stacked([(child, parts[child]) for child in node.children])
        pattern = pattern_of(node)
        is_compound = any(len(part) > 1 or any(map(_is_compound, part)) for part in parts.values())
        if pattern or is_compound:
            texts = [cell or "" for cell in cells]
        else:  # It can fold inside a row that it holds.
            texts = [cell for child in children for line in parts[child] for cell in _cells_of(line)]
        return [Cells(texts, pattern, is_compound)] if any(texts) else []


def _stacked(parts: list[tuple[Node, Sequence[str | Cells]]]) -> list[str | Cells]:
    """A row's children under each other. An icon or a bare check box goes on the first line of its neighbour."""
    lines: list[str | Cells] = []
    marks: list[str] = []
    top = 0
    for child, part in parts:
        if child.kind == "Icon" or (child.kind == "CheckBox" and not _label(child)):
            marks += _cells_of(part[0])
        elif part:
            first, *rest = [cell] if len(part) > 1 and (cell := _cell(child, part)) else part
            top = len(lines)
            lines += [Cells([*marks, *_cells_of(first)]) if marks else first, *rest]
            marks = []
    if marks:
        lines[top] = Cells([*_cells_of(lines[top]), *marks])
    return lines


def _cells_of(line: str | Cells) -> list[str]:
    return line.cells if isinstance(line, Cells) else [line]


def _is_compound(line: str | Cells) -> bool:
    return isinstance(line, Cells) and line.is_compound


def _cell(node: Node, lines: Sequence[str | Cells]) -> str | None:
    """What `node` says as one cell of a row. None if it needs lines of its own."""
    if len(lines) <= 1:
        return "  ".join(filter(None, _cells_of(lines[0]))) if lines else ""
    texts = [line for line in lines if isinstance(line, str)]
    is_texts = node.kind in ("Column", "List") and all(child.kind in ("Text", "Icon") for child in node.children)
    if is_texts and len(texts) <= min(len(node.children), 3) and cell_len(cell := " · ".join(texts)) <= _SHORT_CELL:
        return cell
    return None


def _prose(text: str) -> list[str]:
    lines = []
    for paragraph in paragraphs(text):
        words = RULE if paragraph.kind == "rule" else paragraph.text
        if any(one.url for one in paragraph.phrases):
            links = groupby(paragraph.phrases, lambda one: one.url)
            words = "".join(_with_address("".join(one.text for one in phrases), url) for url, phrases in links)
        lines += (paragraph.lead + words.replace("\n", f"\n{paragraph.hang}")).split("\n")
    return lines


def _with_address(words: str, url: str) -> str:
    return f"{words} ({url})" if url and url != words else words


def _joined(*words: str) -> str:
    return " ".join(filter(None, words))


def _link(url: str) -> str:
    return url if host_of(url) else "(no web address)"


def _remarks(node: Node) -> str:
    """What its checks say."""
    sentences = [fault if fault[-1:] in ".!?" else f"{fault}." for fault in node.faults[:-1]] + node.faults[-1:]
    return _joined("!" if sentences else "", *sentences, node.properties.get("description", ""))


def _label(node: Node) -> str:
    return str(node.properties.get("label") or node.properties.get("spoken", ""))


def _button_label(button: Node) -> str:
    """A screen reader can make nothing of an icon alone, so the accessibility label is added to one."""
    label, spoken = label_of(button), button.properties.get("spoken", "")
    return (label if label == spoken or any(map(str.isalnum, label)) else _joined(label, spoken)) or "…"


def _input(node: Node) -> str:
    properties = node.properties
    label, value = _label(node), properties.get("value")
    match node.kind:
        case "CheckBox":
            return _joined(f"[{'x' if value else ' '}]", label)
        case "Slider":
            least, most = map(short_number, inputs.span(node))
            shown = f"{short_number(number_of(value) or 0)}, from {least} to {most}"
        case "ChoicePicker":
            chosen = set(inputs.chosen(value))
            options = (f"[{'x' if one['value'] in chosen else ' '}] {one['label']}" for one in properties["options"])
            shown = "  ".join(options)
        case _:
            text = inputs.field_text(node, value).replace("\n", " ⏎ ")
            if text and properties.get("variant") == "obscured":
                text = OBSCURED
            hint = inputs.date_form(node) if node.kind == "DateTimeInput" else properties.get("placeholder", "")
            shown = text or (f"<{hint}>" if hint else "____")
    return _joined(label if not label or label.endswith((":", "?")) else f"{label}:", shown)


def _table(grid: Grid) -> list[str]:
    rows = [grid.headings, *map(grid.cells, range(len(grid.rows)))]
    widths = [min(max(map(cell_len, column)), 40) for column in zip(*rows, strict=True)]
    return [grid.line(row, widths).rstrip() for row in rows]


def _chart(node: Node) -> list[str]:
    points, label = series(node), _label(node) or "Chart"
    values = points.values
    if node.properties.get("variant") == "bar":
        bars = (f"  {points.label(index) or index + 1}: {short_number(value)}" for index, value in enumerate(values))
        return [f"{label}:", *bars]
    if len(values) <= 12:
        return [f"{label}: {', '.join(map(short_number, values)) or 'no values'}"]
    least, most, last = map(short_number, (min(values), max(values), values[-1]))
    return [f"{label}: {len(values):,} values from {least} to {most}, the last {last}"]
