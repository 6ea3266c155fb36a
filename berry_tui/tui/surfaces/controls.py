"""Draws buttons, links and inputs, on one line each where they can be."""

from rich.cells import cell_len, chop_cells

from berry_tui.protocol.surfaces import inputs
from berry_tui.protocol.surfaces.catalog import MEDIA
from berry_tui.protocol.surfaces.figures import fraction
from berry_tui.protocol.surfaces.functions import host_of, number_of, short_number
from berry_tui.protocol.surfaces.tree import Node, description_of, label_of
from berry_tui.tui.surfaces.blocks import (
    Block,
    Line,
    Span,
    Stop,
    block,
    clip,
    fit,
    flow,
    hang,
    padded,
    paragraph,
    stack,
    text_size,
)
from berry_tui.tui.surfaces.editor import Editor
from berry_tui.tui.surfaces.flex import GAP, Size, widest
from berry_tui.tui.surfaces.live import LiveSurface

FILTER = -1
"""The part of a picker that is its filter."""
_NO_OPTIONS = "Nothing to choose"
_MEDIA_MARKS = {"Image": "▣", "Video": "►", "AudioPlayer": "♫"}
_NARROWEST_INPUT = 14


def size(live: LiveSurface, node: Node) -> Size:
    """The size of a button, a check box, a picker without its label, or a link to media."""
    match node.kind:
        case "Button":
            whole = cell_len("".join(_button_text(node)))
            return Size(whole, whole)
        case "CheckBox":
            label = node.properties["label"]
            return padded(text_size(label), 4) if label else Size(3, 3, kind="mark")
        case "ChoicePicker":
            mark = len(_marks(node)[0])
            options = [padded(text_size(option["label"]), mark) for option in node.properties["options"]]
            if node.properties.get("displayStyle") == "chips" and options:
                options = [Size(widest(options).most, sum(option.most + GAP for option in options) - GAP)]
            room = _NARROWEST_INPUT if node.properties.get("filterable") else 0
            return widest([*(options or [text_size(_NO_OPTIONS)]), Size(room, room)])
    link = padded(text_size(" ".join(_media_text(node))), 2)
    return link._replace(least=1, kind="thumbnail") if _is_thumbnail(live, node) else link


def input_width(live: LiveSurface, node: Node) -> int:
    """The least width of a slider or a field. A number or a date is seen whole, where other text may scroll."""
    if node.kind == "Slider":
        return max(_NARROWEST_INPUT, _slider_margin(node, number_of(live.value(node)) or 0) + 6)
    if node.kind == "TextField" and node.properties.get("variant") != "number":
        return _NARROWEST_INPUT
    form = inputs.date_form(node) if node.kind == "DateTimeInput" else ""
    return max(_NARROWEST_INPUT, len(form) + 3, min(cell_len(live.editor(node).text) + 3, 32))


def button(live: LiveSurface, node: Node, width: int) -> Block:
    variant, url = node.properties.get("variant"), node.properties.get("url", "")
    stop = Stop(live.name, node, 0, url if host_of(url) else "")
    roles = "muted" if node.faults else {"primary": "accent bold", "borderless": "accent"}.get(variant or "", "")
    opening, rest = _button_text(node)
    return block(hang(Span(opening, roles, stop), [Span(rest, roles, stop)], width))


def _button_text(node: Node) -> tuple[str, str]:
    """The opening bracket, and the rest."""
    host = host_of(node.properties.get("url", ""))
    label = f"{label_of(node)} ↗ {host}".lstrip() if host else label_of(node) or "…"
    return ("", label) if node.properties.get("variant") == "borderless" else ("[ ", f"{label} ]")


def media(live: LiveSurface, node: Node, width: int) -> Block:
    """A thumbnail is no link, since it does not say where it leads. Pressing it shows the link."""
    url, mark = node.properties["url"], _MEDIA_MARKS[node.kind]
    name, host = _media_text(node)
    if _is_thumbnail(live, node) and width < cell_len(host):
        return block([[Span(mark, "accent", Stop(live.name, node))]])
    link = Span(name, "link", Stop(live.name, node, 0, url)) if host_of(url) else Span(name)
    return block(hang(Span(f"{mark} ", "muted"), [link, Span(f" {host}", "muted")], width))


def _media_text(node: Node) -> tuple[str, str]:
    return description_of(node) or MEDIA[node.kind], f"({host_of(node.properties['url']) or 'no web address'})"


def _is_thumbnail(live: LiveSurface, node: Node) -> bool:
    """Whether it may shrink to its mark: it is a picture with nothing to say, and has not been pressed."""
    return node.kind == "Image" and not description_of(node) and node.key not in live.opened


def check_box(live: LiveSurface, node: Node, width: int) -> Block:
    mark = Span("[✓] ", "accent") if live.value(node) else Span("[ ] ", "muted")
    return _option(mark, node.properties["label"], Stop(live.name, node), width)


def _marks(picker: Node) -> tuple[str, str]:
    return ("[✓] ", "[ ] ") if inputs.is_multiple(picker) else ("● ", "○ ")


def picker(live: LiveSurface, node: Node, width: int) -> Block:
    chosen = set(inputs.chosen(live.value(node)))
    on, off = _marks(node)
    parts, wanted = [], ""
    if node.properties.get("filterable"):
        editor = live.filters.setdefault(node.key, Editor("", 0, None))
        parts.append(_short_field(live, Stop(live.name, node, FILTER), editor, "Filter", width))
        wanted = editor.text.casefold()
    options = [
        (Span(on, "accent") if option["value"] in chosen else Span(off, "muted"), label, Stop(live.name, node, index))
        for index, option in enumerate(node.properties["options"])
        if wanted in (label := option["label"]).casefold()
    ]
    if not options:
        parts.append(paragraph(_NO_OPTIONS, width, "muted"))
    elif node.properties.get("displayStyle") == "chips":
        chips = [[mark._replace(stop=stop), Span(label, "", stop)] for mark, label, stop in options]
        parts.append(flow(chips, width))
    else:
        parts += [_option(mark, label, stop, width) for mark, label, stop in options]
    return stack(parts)


def _option(mark: Span, label: str, stop: Stop, width: int) -> Block:
    if not label:
        return paragraph(mark.text.rstrip(), width, mark.roles, stop)
    return block(hang(mark._replace(stop=stop), [Span(label, "", stop)], width))


def slider(live: LiveSurface, node: Node, width: int) -> Block:
    least, most = inputs.span(node)
    value = number_of(live.value(node))
    value = least if value is None else value
    margin = _slider_margin(node, value)
    if (size := width - margin - 1) < 2:
        return paragraph(short_number(value), width, "", Stop(live.name, node))
    knob, stop = round(fraction(value, least, most) * (size - 1)), Stop(live.name, node)
    track = [Span("━" * knob + "●", "accent steady", stop), Span("─" * (size - knob - 1), "rule steady", stop)]
    return block([[*track, Span(" "), Span(f"{short_number(value):>{margin}}", "", stop)]])


def _slider_margin(node: Node, value: float) -> int:
    """The room for its number, which stays the same while the knob moves."""
    least, most = inputs.span(node)
    return max(len(short_number(number)) for number in (least, most, most - inputs.step(node), value))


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
