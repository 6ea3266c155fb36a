"""Draws buttons, links and inputs, on one line each where they can be."""

from rich.cells import cell_len, chop_cells

from berry_tui.protocol.surfaces import inputs
from berry_tui.protocol.surfaces.catalog import MEDIA
from berry_tui.protocol.surfaces.figures import fraction
from berry_tui.protocol.surfaces.functions import host_of, number_of, short_number
from berry_tui.protocol.surfaces.tree import Node, label_of
from berry_tui.tui.surfaces.blocks import Block, Line, Span, Stop, block, clip, fit, flow, indent, stack, wrap
from berry_tui.tui.surfaces.editor import Editor
from berry_tui.tui.surfaces.live import LiveSurface

FILTER = -1
"""The part of a picker that is its filter."""


def button(live: LiveSurface, node: Node, width: int) -> Block:
    variant, url = node.properties.get("variant"), node.properties.get("url", "")
    stop = Stop(live.name, node, 0, url if host_of(url) else "")
    label = label_of(node) + (f" ↗ {host_of(url)}" if stop.url else "")
    roles = "muted" if node.faults else {"primary": "accent bold", "borderless": "accent"}.get(variant or "", "")
    text = clip(label, width) if variant == "borderless" else f"[ {clip(label, width - 4)} ]"
    return block([[Span(text, roles, stop)]])


def media(live: LiveSurface, node: Node, width: int) -> Block:
    url, name = node.properties["url"], node.properties.get("description") or MEDIA[node.kind]
    mark = Span({"Image": "▣ ", "Video": "► ", "AudioPlayer": "♫ "}[node.kind], "muted")
    link = Span(name, "link", Stop(live.name, node, 0, url)) if host_of(url) else Span(name)
    return indent(block(wrap([link, Span(f" ({host_of(url) or 'no web address'})", "muted")], width - 2)), mark)


def check_box(live: LiveSurface, node: Node, width: int) -> Block:
    mark = Span("[✓] ", "accent") if live.value(node) else Span("[ ] ", "muted")
    return _option(mark, node.properties["label"] or node.id, Stop(live.name, node), width)


def picker(live: LiveSurface, node: Node, width: int) -> Block:
    chosen = set(inputs.chosen(live.value(node)))
    on, off = ("[✓] ", "[ ] ") if inputs.is_multiple(node) else ("● ", "○ ")
    parts, wanted = [], ""
    if node.properties.get("filterable"):
        editor = live.filters.setdefault(node.key, Editor("", 0, None))
        parts.append(_short_field(live, Stop(live.name, node, FILTER), editor, "Filter", width))
        wanted = editor.text.casefold()
    options = [
        (Span(on, "accent") if option["value"] in chosen else Span(off, "muted"), label, Stop(live.name, node, index))
        for index, option in enumerate(node.properties["options"])
        if wanted in (label := option["label"] or "…").casefold()
    ]
    if not options:
        parts.append(block([[Span("Nothing to choose", "muted")]]))
    elif node.properties.get("displayStyle") == "chips":
        chips = [[mark._replace(stop=stop), Span(clip(label, width - 4), "", stop)] for mark, label, stop in options]
        parts.append(flow(chips, width))
    else:
        parts += [_option(mark, label, stop, width) for mark, label, stop in options]
    return stack(parts)


def _option(mark: Span, label: str, stop: Stop, width: int) -> Block:
    return indent(block(wrap([Span(label, "", stop)], width - len(mark.text))), mark._replace(stop=stop))


def slider(live: LiveSurface, node: Node, width: int) -> Block:
    least, most = inputs.span(node)
    value = number_of(live.value(node))
    value = least if value is None else value
    margin = max(len(short_number(number)) for number in (least, most, most - inputs.step(node), value))
    size = max(width - margin - 1, 2)
    knob, stop = round(fraction(value, least, most) * (size - 1)), Stop(live.name, node)
    track = [Span("━" * knob + "●", "accent steady", stop), Span("─" * (size - knob - 1), "rule steady", stop)]
    return block([[*track, Span(" "), Span(f"{short_number(value):>{margin}}", "", stop)]])


def field(live: LiveSurface, node: Node, width: int) -> Block:
    stop, editor = Stop(live.name, node), live.editor(node)
    hint = inputs.date_form(node) if node.kind == "DateTimeInput" else node.properties.get("placeholder", "")
    if node.properties.get("variant") != "longText":
        return _short_field(live, stop, editor, hint, width)
    rows = field_rows(editor.text, width)

    def line(y: int) -> Line:
        start, text = rows[y]
        cursor = live.editor(node).cursor
        if live.focused == (node.key, 0) and start <= cursor and (y + 1 == len(rows) or cursor < rows[y + 1][0]):
            spans = _with_cursor(Editor(text, cursor - start, None), stop)
        else:
            spans = [Span(text, "field steady", stop)]
        return _box(spans, "" if y or editor.text else hint, stop, width, last=y + 1 == len(rows))

    return Block(width, len(rows), line, lambda: [(0, stop)])


def field_rows(text: str, width: int) -> list[tuple[int, str]]:
    """The lines of a long field, at least two, each with where it starts."""
    rows, start = [], 0
    for line in text.split("\n"):
        for piece in chop_cells(line, max(width - 2, 2)) or [""]:
            rows.append((start, piece))
            start += len(piece)
        start += 1
    return rows + [(start, "")] * (2 - len(rows))


def _short_field(live: LiveSurface, stop: Stop, first: Editor, hint: str, width: int) -> Block:
    def line(_: int) -> Line:
        editor = first if stop.part == FILTER else live.editor(stop.node)
        text = "•" * len(editor.text) if stop.node.properties.get("variant") == "obscured" else editor.text
        if live.focused != (stop.node.key, stop.part):
            return _box([Span(clip(text, width - 1), "field steady", stop)], "" if text else hint, stop, width)
        start = _scrolled(text, editor.cursor, width)
        spans = _with_cursor(Editor(text[start : start + 4 * width], editor.cursor - start, None), stop)
        return _box(spans, "" if text else hint, stop, width)

    return Block(width, 1, line, lambda: [(0, stop)])


def _scrolled(text: str, cursor: int, width: int) -> int:
    """The first character that a one-line field shows."""
    start = max(cursor - width, 0)
    while start < cursor and cell_len(text[start:cursor]) > width - 3:
        start += 1
    return start


def _with_cursor(row: Editor, stop: Stop) -> Line:
    under = row.under_cursor()
    return [
        Span(row.text[: row.cursor], "field steady", stop),
        Span(under or " ", "cursor", stop),
        Span(row.text[row.cursor + len(under) :], "field steady", stop),
    ]


def _box(spans: Line, hint: str, stop: Stop, width: int, *, last: bool = True) -> Line:
    """The underline keeps fields that touch apart."""
    edge = Span(" ", "field rule underline steady" if last else "field steady", stop)
    return fit([edge, *spans, Span(hint, "field muted steady", stop)], width, edge)
