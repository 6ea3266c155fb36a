"""A scrolling widget that paints a block, and repaints only the lines that change."""

from rich.segment import Segment
from rich.style import Style
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from berry_tui.tui.surfaces.blocks import CODE_ROLE, Block, Line, Span, Stop, block, fit
from berry_tui.tui.transcript.palette import styles_on

_COLOURS = ("muted", "accent", "rule", "code", "link", "added", "removed", "field", "focus", "cursor")
_ATTRIBUTES = {
    "bold": Style(bold=True),
    "italic": Style(italic=True),
    "strike": Style(strike=True),
    "underline": Style(underline=True),
}


class Canvas(ScrollView):
    """A span's roles are the classes below, an attribute, or `steady` for one that focus does not highlight."""

    COMPONENT_CLASSES = {f"canvas--{role}" for role in _COLOURS}
    # The warning colour is left out on purpose: it marks permission prompts.
    DEFAULT_CSS = """
    Canvas {
        overflow: hidden auto;
        scrollbar-size-vertical: 1;
        scrollbar-gutter: stable;
        scrollbar-background: transparent;
        & > .canvas--muted { color: $foreground-muted; }
        & > .canvas--rule { color: $foreground 25%; }
        & > .canvas--accent { color: $primary; }
        & > .canvas--code { color: $secondary; }
        & > .canvas--link { color: $primary; text-style: underline; }
        & > .canvas--added { color: $success; }
        & > .canvas--removed { color: $error; }
        & > .canvas--field { background: $foreground 9%; }
        & > .canvas--focus { color: $primary; text-style: bold reverse; }
        & > .canvas--cursor { text-style: reverse; }
        &:ansi > .canvas--muted, &:ansi > .canvas--rule { color: ansi_default; text-style: dim; }
        &:ansi > .canvas--field, &:nocolor > .canvas--field { background: transparent; text-style: underline; }
    }
    """

    def __init__(self) -> None:
        super().__init__()
        self.drawing = block([])
        self.highlighted: Stop | None = None
        self._painted: dict[int, Line] = {}
        self._styles: dict[str, Style] = {}

    @property
    def drawing_width(self) -> int:
        return self.scrollable_content_region.width

    def paint(self, drawing: Block, highlighted: Stop | None) -> None:
        self.drawing, self.highlighted = drawing, highlighted
        # Only a new height costs the screen a layout.
        self.virtual_size = Size(0, drawing.height)
        for y in range(self.size.height):
            if self._line(y) != self._painted.get(y):
                self.refresh(self.size.region.crop_size((self.size.width, 1)).translate((0, y)))

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._styles.clear()

    def render_line(self, y: int) -> Strip:
        line = self._painted[y] = self._line(y)
        segments = []
        for text, roles, stop in fit(line, self.drawing_width):
            style = self._style(roles)
            segments.append(Segment(text, style.update_link(stop.url) if stop and stop.url else style))
        return Strip(segments).simplify()

    def _line(self, y: int) -> Line:
        y += self.scroll_offset.y
        if y >= self.drawing.height:
            return []
        place = self.highlighted and self.highlighted.place
        return [
            Span(span.text, f"{span.roles} focus", span.stop)
            if span.stop and span.stop.place == place and not span.roles.endswith(("steady", "cursor"))
            else span
            for span in self.drawing.line(y)
        ]

    def _style(self, roles: str) -> Style:
        if (style := self._styles.get(roles)) is None:
            style = self.rich_style
            for role in roles.split():
                if role in _COLOURS:
                    own = self.get_component_rich_style(f"canvas--{role}")
                    style += own if role == "field" else own.without_color + Style(color=own.color)
                elif role.startswith(CODE_ROLE):
                    style += styles_on(self)[role.removeprefix(CODE_ROLE)]
                elif role in _ATTRIBUTES:
                    style += _ATTRIBUTES[role]
            self._styles[roles] = style
        return style
