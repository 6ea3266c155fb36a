"""Keys and clicks on surfaces. The board is one widget, and keeps its own focus among their controls."""

from rich.cells import cell_len, set_cell_size
from textual import events
from textual.geometry import Region

from berry_tui.base.failure import Failure
from berry_tui.base.text import printable
from berry_tui.base.values import Json
from berry_tui.protocol.surfaces import inputs
from berry_tui.protocol.surfaces.catalog import INPUTS, MAX_TEXT
from berry_tui.protocol.surfaces.functions import host_of, number_of
from berry_tui.protocol.surfaces.tree import Node
from berry_tui.tui.keys import typed
from berry_tui.tui.surfaces.blocks import Block, Line, Stop, width_of
from berry_tui.tui.surfaces.canvas import Canvas
from berry_tui.tui.surfaces.controls import FILTER, field_rows
from berry_tui.tui.surfaces.editor import Editor
from berry_tui.tui.surfaces.live import FIELDS, LiveSurface

UNSIZED_WIDTH = 60
"""Keys that come before the first layout must already find their field."""
_STEPS = {"tab": 1, "shift+tab": -1, "down": 1, "up": -1, "right": 1, "left": -1}


class Board(Canvas, can_focus=True):
    def __init__(self) -> None:
        super().__init__()
        self.surfaces: dict[str, LiveSurface] = {}
        self.current: Stop | None = None
        self._current_line = 0

    def lay_out(self, width: int) -> Block:
        raise NotImplementedError

    def pressed(self, live: LiveSurface, button: Node) -> None:
        raise NotImplementedError

    def redraw(self) -> None:
        if not (self.drawing_width or self.current):
            return
        drawing = self.lay_out(self.drawing_width or UNSIZED_WIDTH)
        if before := self.current:
            found = (placed for placed in drawing.stops() if placed[1].place == before.place)
            self._current_line, self.current = next(found, (self._current_line, None))
            if self.current and not _does_the_same(before, self.current):
                self.current = None
        focused = self.current if self.has_focus else None
        for live in self.surfaces.values():
            live.focused = (focused.node.key, focused.part) if focused and focused.surface == live.name else None
        self.paint(drawing, focused)

    def go_to(self, stop: Stop | None) -> None:
        left, self.current = self.current, stop
        if left and left.node.kind in INPUTS and (not stop or stop.place[:2] != left.place[:2]):
            self.surfaces[left.surface].touch(left.node)
        self.redraw()
        self._reveal()

    def go_to_node(self, live: LiveSurface, node: Node) -> None:
        self.redraw()
        stops = (stop for _, stop in self.drawing.stops() if stop.place[:2] == (live.name, node.key))
        self.go_to(next(stops, self.current))

    def finish_field(self) -> None:
        """Enter, in a one-line field."""
        self._tab(1)

    def watch_has_focus(self, has_focus: bool) -> None:
        super().watch_has_focus(has_focus)
        if has_focus and not self.current:
            top = self.scroll_offset.y
            self.current = next((stop for y, stop in self.drawing.stops() if 0 <= y - top < self.size.height), None)
        self.redraw()

    def on_resize(self) -> None:
        self.redraw()

    def on_show(self) -> None:
        self.redraw()
        # The focus looks for the first control in view, and finds none if it comes while the board is hidden.
        self.call_later(lambda: self.watch_has_focus(self.has_focus))

    def take_key(self, event: events.Key, action: str) -> bool:
        """Whether it had a use for the key, which the keymap binds to `action`."""
        if action in ("page_up", "page_down"):
            (self.scroll_page_up if action == "page_up" else self.scroll_page_down)(animate=False)
            return True
        if action in ("next", "previous"):
            return self._tab(1 if action == "next" else -1)
        return self._edit_key(event) or self._control_key(event.key)

    def take_paste(self, text: str) -> bool:
        if not (self.current and (editor := self._editor())):
            return False
        text = printable(text).replace("\t", " ")
        self._insert(self.current, editor, text if _is_long(self.current) else text.strip("\n").replace("\n", " "))
        return True

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is None or event.button != 1 or (y := offset.y + self.scroll_offset.y) >= self.drawing.height:
            return
        line = self.drawing.line(y)
        hit = next((span for index, span in enumerate(line) if offset.x < width_of(line[: index + 1])), None)
        if not (stop := hit and hit.stop):
            return
        own = [span for span in line if span.stop == stop]
        x = offset.x - width_of(line[: line.index(own[0])])
        self.go_to(stop)
        if editor := self._editor():
            self._place_cursor(stop, editor, x, y)
        elif stop.node.kind == "Slider":
            least, most = inputs.span(stop.node)
            self._enter(stop, inputs.snapped(stop.node, least + (most - least) * x / max(width_of(own[:2]) - 1, 1)))
        elif event.chain == 1 or stop.node.kind not in ("Button", "Image"):  # A double click is one press.
            self._activate(stop)

    def _place_cursor(self, stop: Stop, editor: Editor, x: int, y: int) -> None:
        def shown(line: Line) -> str:
            return "".join(span.text for span in line if span.stop and span.stop.place == stop.place)[1:]

        if _is_long(stop):
            width = sum(cell_len(span.text) for span in self.drawing.line(self._current_line) if span.stop == stop)
            starts = [start for start, _ in field_rows(editor.text, width)]
            editor.cursor = min(starts[min(max(y - self._current_line, 0), len(starts) - 1)], len(editor.text))
        # A line is drawn around the cursor, so the click is measured from there.
        line = self.drawing.line(y) if y < self.drawing.height else []
        at = next((index for index, span in enumerate(line) if span.roles == "cursor"), None)
        if at is not None:
            clicked = len(set_cell_size(shown(line), max(x - 1, 0)))
            end = editor.cursor + len(editor.text[editor.cursor :].partition("\n")[0])
            editor.cursor = min(max(editor.cursor + clicked - len(shown(line[:at])), 0), end)
        self.redraw()

    def _cursor_line(self) -> int:
        """The line of the current control, or of the cursor in a field of several."""
        if self.current and _is_long(self.current):
            for y in range(self._current_line, self.drawing.height):
                if any(span.roles == "cursor" for span in self.drawing.line(y)):
                    return y
        return self._current_line

    def _reveal(self) -> None:
        if self.current:
            around = Region(0, max(self._cursor_line() - 1, 0), 1, 3)
            self.scroll_to_region(around, animate=False, immediate=True, force=True, x_axis=False)

    def _editor(self) -> Editor | None:
        if not (stop := self.current):
            return None
        live = self.surfaces[stop.surface]
        if stop.node.kind in FIELDS:
            return live.editor(stop.node)
        return live.filters[stop.node.key] if stop.part == FILTER else None

    def _edit_key(self, event: events.Key) -> bool:
        if not ((stop := self.current) and (editor := self._editor())):
            return False
        before = editor.text
        if text := typed(event):
            self._insert(stop, editor, text)
        elif event.key in ("enter", "ctrl+j", "shift+enter") and _is_long(stop):
            self._insert(stop, editor, "\n")
        elif event.key == "enter":
            self._step(1) if stop.part == FILTER else self.finish_field()
        elif not editor.key(event.key):
            return False
        elif editor.text != before:
            self._edited(stop, editor)
        else:
            self.go_to(stop)
        return True

    def _insert(self, stop: Stop, editor: Editor, text: str) -> None:
        if editor.insert(text):
            self._edited(stop, editor)
        else:
            self.notify(f"A field holds up to {MAX_TEXT:,} characters.", severity="error")

    def _edited(self, stop: Stop, editor: Editor) -> None:
        if stop.part == FILTER:
            self.surfaces[stop.surface].redraw(stop.node)
            self.go_to(stop)
        else:
            editor.value = inputs.field_value(stop.node, editor.text)
            self._enter(stop, editor.value)

    def _enter(self, stop: Stop, value: Json) -> None:
        try:
            self.surfaces[stop.surface].enter(stop.node, value)
        except Failure as failure:
            self.notify(failure.message, severity="error", markup=False)
        self.go_to(stop)

    def _control_key(self, key: str) -> bool:
        stop, step = self.current, _STEPS.get(key, 0)
        if key in ("enter", "space") and stop:
            self._activate(stop)
        elif key in ("backspace", "delete") and stop and stop.node.kind == "ChoicePicker":
            self._enter(stop, [])
        elif key in ("tab", "shift+tab"):
            return self._tab(step)
        elif key in ("up", "down"):
            self._climb(step)
        elif step and stop and stop.node.kind == "Slider":
            value = number_of(self.surfaces[stop.surface].value(stop.node)) or 0
            self._enter(stop, inputs.snapped(stop.node, value + step * inputs.step(stop.node)))
        elif step and stop and stop.node.kind == "Tabs":
            self._activate(stop._replace(part=(stop.part + step) % len(stop.node.children)))
        elif step and stop:
            self._step(step)
        else:
            return False
        return True

    def _ahead(self, step: int) -> list[tuple[int, Stop]]:
        """The stops after the current one, or after where it was, nearest first."""
        first = {stop.place: (y, stop) for y, stop in reversed(list(self.drawing.stops()))}
        stops = [placed for placed in self.drawing.stops() if first[placed[1].place] == placed][::step]
        if self.current:
            return stops[[stop.place for _, stop in stops].index(self.current.place) + 1 :]
        edge = self.scroll_offset.y + (0 if step > 0 else self.size.height - 1)
        return [(y, stop) for y, stop in stops if (y - edge) * step >= 0]

    def _step(self, step: int) -> None:
        self.go_to(next((stop for _, stop in self._ahead(step)), self.current))

    def _tab(self, step: int) -> bool:
        """Goes to the next control. False past the last, so that the screen moves the focus on."""
        own = self.current and self.current.node.kind != "Text" and self.current.place[:2]
        stop = next((stop for _, stop in self._ahead(step) if stop.place[:2] != own), None)
        self.go_to(stop and self._selected(stop))
        return stop is not None

    def _selected(self, stop: Stop) -> Stop:
        if stop.node.kind != "Tabs":
            return stop
        return stop._replace(
            part=min(self.surfaces[stop.surface].tabs.get(stop.node.key, 0), len(stop.node.children) - 1)
        )

    def _climb(self, step: int) -> None:
        """Goes to the control on the next line that is in sight, or else scrolls towards it."""
        top, height = self.scroll_offset.y, self.size.height
        here = self._current_line if self.current else None
        others = (
            (y, stop) for y, stop in self._ahead(step) if y != here and (y - top - (step < 0) * height) * step >= 0
        )
        y, stop = next(others, (0, None))
        if stop and top - 1 <= y <= top + height:
            self.go_to(self._selected(stop))
        else:
            self.scroll_to(y=top + step, animate=False, immediate=True)

    def _activate(self, stop: Stop) -> None:
        live, node = self.surfaces[stop.surface], stop.node
        match node.kind:
            case "CheckBox":
                self._enter(stop, not live.value(node))
            case "ChoicePicker":
                options = [option["value"] for option in node.properties["options"]]
                chosen = set(inputs.chosen(live.value(node))) if inputs.is_multiple(node) else set()
                chosen ^= {options[stop.part]}
                self._enter(stop, [value for value in dict.fromkeys(options) if value in chosen])
            case "Tabs":
                live.tabs[node.key] = stop.part
                live.redraw(node)
                self.go_to(stop)
            case "Modal":
                live.opened ^= {node.key}
                live.redraw(node)
                self.go_to(stop)
                if node.key in live.opened and "event" in node.children[0].properties:
                    self.pressed(live, node.children[0])
            case "Image" if not stop.url:
                live.opened.add(node.key)
                live.redraw(node)
                self.current = stop._replace(url=node.properties["url"] if host_of(node.properties["url"]) else "")
                self.go_to(self.current)
            case _ if stop.url and not node.faults:
                self.app.open_url(stop.url)
            case "Button":
                self.pressed(live, node)


def _is_long(stop: Stop) -> bool:
    return stop.node.properties.get("variant") == "longText"


def _does_the_same(before: Stop, now: Stop) -> bool:
    """Whether a control keeps the focus. One that an update gives another job loses it, so a late Enter is harmless."""
    old, new = before.node.properties.get("event"), now.node.properties.get("event")
    if before.url != now.url or before.node.kind != now.node.kind or bool(old) != bool(new):
        return False
    return not (old and new) or (old == new if now.node.scope else old["name"] == new["name"])
