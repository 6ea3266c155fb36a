"""Roles as the colours of the current theme, and rows as strips."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from rich.segment import Segment
from rich.style import Style
from textual.color import Color
from textual.filter import LineFilter
from textual.strip import Strip

from berry_tui.tui.transcript.inline import address_in
from berry_tui.tui.transcript.rows import Row, cells, drawn

if TYPE_CHECKING:
    from textual.widget import Widget

_HUES = ("primary", "secondary", "accent", "success", "warning", "error")
_READABLE_CONTRAST = 4.5


def role_styles(variables: Mapping[str, str], background: Color, *, coloured: bool) -> dict[str, Style]:
    """The style of each role. The role "" is that of plain text."""
    foreground = Color.parse(variables["foreground"])
    if background.ansi is not None and foreground.ansi is None:
        foreground = Color.parse("ansi_default")
    # The terminal's own colours are unknown, so they cannot be mixed: dimness, bold and rules stand in.
    mixable = foreground.ansi is None and background.ansi is None
    hues = {name: Color.parse(variables[name]) for name in _HUES}

    def ink(colour: Color) -> Style:
        if mixable and colour.ansi is None:
            colour = _readable(colour, foreground, background) if coloured else foreground
        return Style(color=colour.rich_color)

    def wash(colour: Color, amount: float) -> Style:
        is_shown = mixable and colour.ansi is None
        return Style(bgcolor=background.blend(colour, amount, 1).rich_color) if is_shown else Style()

    def changed_word(colour: Color) -> Style:
        """It has no syntax colour, which could not be read on so strong a wash."""
        washed = coloured and wash(colour, 0.32)
        return washed + ink(foreground) if washed else Style(underline=True, bold=True)

    primary, secondary, accent, success, warning, error = (ink(hues[name]) for name in _HUES)
    bold, italic, dim, reverse = Style(bold=True), Style(italic=True), Style(dim=True), Style(reverse=True)
    grey = Color.parse(variables["muted"]) if "muted" in variables else background.blend(foreground, 0.58, 1)
    muted = ink(grey) if mixable and coloured else dim
    faint = Style(color=background.blend(foreground, 0.25, 1).rich_color) if mixable else dim
    return {
        "": Style(color=foreground.rich_color, bgcolor=background.rich_color),
        "strong": bold,
        "emphasis": italic,
        "struck": Style(strike=True),
        "muted": muted,
        "faint": faint,
        "quote": muted + italic,
        "comment": muted + italic,
        "heading1": primary + bold + Style(underline=True),
        "heading2": primary + bold,
        "heading3": bold,
        "prompt": primary + bold,
        "marker": primary,
        "code": accent,
        "link": secondary + Style(underline=True),
        "secondary": secondary,
        "success": success,
        "warning": warning,
        "error": error,
        "keyword": primary if coloured else bold,
        "function": secondary,
        "type": accent,
        "string": success,
        "constant": warning,
        "added": success,
        "removed": error,
        "band": wash(foreground.blend(hues["primary"], 0.5), 0.12) or bold,
        "panel": wash(foreground, 0.05),
        "added-line": wash(hues["success"], 0.12) or success,
        "removed-line": wash(hues["error"], 0.12) or error,
        "added-word": changed_word(hues["success"]),
        "removed-word": changed_word(hues["error"]),
        "selected": (coloured and wash(hues["primary"], 0.35)) or reverse,
        "match": (coloured and wash(hues["warning"], 0.28)) or Style(underline=True, bold=True),
        "current": warning + reverse + bold + Style(dim=False),
        "hint": primary + reverse,
    }


def styles_on(widget: "Widget") -> dict[str, Style]:
    return role_styles(widget.app.theme_variables, widget.background_colors[1], coloured=not widget.app.no_color)


def margin_of(width: int) -> int:
    return 1 if width >= 20 else 0


class Palette:
    def __init__(self, styles: dict[str, Style], filters: Sequence[LineFilter], background: Color) -> None:
        self.styles = styles
        self.filters = filters
        self._background = background
        self.strip = lru_cache(256)(self._strip)
        self._style = lru_cache(512)(self._combine)

    def finish(self, segments: list[Segment], width: int) -> Strip:
        """Segments in styles of their own, as a strip of this width on the transcript's background."""
        base = self.styles[""]
        line = Segment.adjust_line_length(list(Segment.apply_style(segments, base)), width, base)
        return Strip(self._filtered(line), width)

    def _strip(self, row: Row, width: int, margin: int) -> Strip:
        style, fill = self._style, row.fill
        segments = [Segment(" " * margin, style("", ""))] if margin else []
        segments += [Segment(drawn(text), style("", roles)) for text, roles in row.lead]
        segments += [Segment(drawn(text), style(fill, roles)) for text, roles in row.spans if text]
        spare = width - margin - sum([cells(segment.text) for segment in segments])
        is_washed = self.styles[fill].bgcolor is not None
        if spare > 0 and fill == "panel" and not row.tail and not row.spans and not is_washed:
            segments.append(Segment("─" * spare, style("", "faint")))
        elif spare > 0 and row.edge and is_washed:
            edge = Style(color=style(fill, "").bgcolor, bgcolor=style("", "").bgcolor)
            segments.append(Segment(row.edge * spare, edge))
        elif spare > 0 and fill:
            segments.append(Segment(" " * spare, style(fill, "")))
        elif spare < 0:
            return Strip(Segment.adjust_line_length(segments, width, style("", "")), width)
        if rest := margin + (0 if fill and spare else spare):
            segments.append(Segment(" " * rest, style("", "")))
        return Strip(segments, width)

    def _combine(self, fill: str, roles: str) -> Style:
        style = Style.chain(*(self.styles[role] for role in ("", fill, *roles.split()) if not role.startswith("@")))
        style = self._filtered([Segment(" ", style)])[0].style or style
        address = address_in(roles)
        return style.update_link(address) if address else style

    def _filtered(self, segments: list[Segment]) -> list[Segment]:
        for line_filter in self.filters:
            segments = line_filter.apply(segments, self._background)
        return segments


def _readable(colour: Color, foreground: Color, background: Color) -> Color:
    """`colour`, moved towards the foreground until it can be read. Many themes' hues are meant for fills."""
    shades = (colour.blend(foreground, tenths / 10, 1) for tenths in range(10))
    return next((shade for shade in shades if _contrast(shade, background) >= _READABLE_CONTRAST), foreground)


def _contrast(first: Color, second: Color) -> float:
    darker, lighter = sorted(
        0.2126 * red**2.2 + 0.7152 * green**2.2 + 0.0722 * blue**2.2 + 0.05
        for red, green, blue in (first.normalized, second.normalized)
    )
    return float(lighter / darker)
