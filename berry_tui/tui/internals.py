"""The uses of Textual's private API. Its version is bounded for the sake of this module and `without_palette`."""

import traceback
from operator import is_
from typing import Any, TypeVar

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual import screen as textual_screen
from textual._ansi_sequences import SYNC_END, SYNC_START
from textual._compositor import Compositor, ReflowResult
from textual._xterm_parser import XTermParser
from textual.app import App
from textual.geometry import Region, Size
from textual.keys import Keys
from textual.screen import Screen
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import TextArea

from berry_tui.base.hints import aimed
from berry_tui.base.masking import masked
from berry_tui.base.text import printable

Result = TypeVar("Result")

FRAME_SECONDS = 1 / 250
_CURSOR = Style(reverse=True)


def shorten_frames() -> None:
    """Raise Textual's frame rate. A key's echo waits for the next frame, and 60 a second is too few.

    TEXTUAL_FPS would do the same, but child processes would inherit it.
    """
    textual_screen.UPDATE_PERIOD = FRAME_SECONDS  # type: ignore[misc]


def is_painted(widget: Widget) -> bool:
    return not widget._repaint_regions


def paint_now(widget: Widget, *, only_content: bool = False) -> None:
    """Write a widget's changed rows to the terminal now. The compositor would wait, and render its neighbours too.

    `only_content` says that its border is as it was, and that its lines carry their own styles. That halves the work.
    """
    if is_painted(widget) or widget._layout_required or not (region := _exposed_region(widget)):
        return
    changed = {y for dirty in widget._exchange_repaint_regions() for y in dirty.line_range}
    widget._repaint_required = False
    if only_content and not widget.app.no_color:
        gutter = widget.styles.gutter
        region = region.shrink(gutter)
        rows = [(y, widget.render_line(y)) for y in range(region.height) if y + gutter.top in changed]
    else:
        rows = [(y, strip) for y, strip in enumerate(widget.render_lines(region.reset_offset)) if y in changed]
    _display(widget, [_row(widget, region, y, strip) for y, strip in rows])


def _exposed_region(widget: Widget) -> Region | None:
    """Where a widget is on the terminal, unless anything covers it or is about to move it."""
    app = widget.app
    if app.is_headless or app.is_inline or app._batch_count or not app._screen_stack:
        return None
    screen = app._screen_stack[-1]
    if (
        screen._layout_required
        or screen._scroll_required
        or widget not in (shown := screen._compositor.visible_widgets)
    ):
        return None
    region, clip = shown[widget]
    for other, (other_region, _) in shown.items():  # From front to back.
        if other is widget:
            break
        if other_region.overlaps(region):
            return None
    return region if clip.contains_region(region) else None


def _row(widget: Widget, region: Region, y: int, strip: Strip) -> str:
    return f"\x1b[{region.y + y + 1};{region.x + 1}H{strip.render(widget.app.console)}"


def _display(widget: Widget, parts: list[str]) -> None:
    """Writes one frame, and leaves the cursor where an input method expects it."""
    app = widget.app
    if app._running and not app._closed and app._driver:
        x, y = app.cursor_position
        frame = f"{''.join(parts)}\x1b[{y + 1};{x + 1}H"
        app._driver.write(f"{SYNC_START}{frame}{SYNC_END}" if app._sync_available else frame)


class _Compositor(Compositor):
    """Tells each widget that a layout has shown or resized it.

    Textual compares a layout with a map that it also remakes whenever a size is asked for. A widget that got into the
    map in that way would never hear, and would stay blank.
    """

    def __init__(self) -> None:
        super().__init__()
        self._told: dict[Widget, Size] = {}

    def reflow(self, parent: Widget, size: Size) -> ReflowResult:
        result = super().reflow(parent, size)
        before, self._told = self._told, {widget: place.region.size for widget, place in self._full_map.items()}
        result.shown.update(self._told.keys() - before.keys())
        result.resized.update(widget for widget, now in self._told.items() if before.get(widget, now) != now)
        return result


def chat_screen() -> Screen[None]:
    screen = Screen[None](id="_default")
    screen._compositor = _Compositor()
    return screen


class DiscreetApp(App[Result]):
    """Reports a crash without local variables. Textual would print them, a typed password or a key among them."""

    def _fatal_error(self) -> None:
        advice = aimed("The chat crashed, which is a fault in Berry. Open your last session with: berry --continue")
        self.panic(Text(printable(f"{masked(traceback.format_exc())}\n{advice}")))


class QuickTextArea(TextArea):
    """Works out its colours when they change. Textual does so whenever it or a neighbour is drawn."""

    _coloured: object = None

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._coloured = None

    def echo(self, text: str) -> None:
        """Shows a plain character at a line's end ahead of the edit that adds it, which is most of a key's time.

        The edit's own paint follows, and draws the whole line.
        """
        row, column = self.cursor_location
        if len(text) != 1 or not " " < text <= "~" or not 0 < column == len(self.document[row]):
            return
        if self.selection.is_empty and self.has_focus and is_painted(self) and not self.app.no_color:
            region, place = _exposed_region(self), Region(*self.cursor_screen_offset, 3, 1)
            if region and region.shrink(self.styles.gutter).contains_region(place):
                cells = Strip([Segment(text, self.rich_style), Segment(" ", self.rich_style + _CURSOR)], 2)
                _display(self, [_row(self, place, 0, cells)])

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._coloured is self._theme:
            return super(TextArea, self).render_lines(crop)
        self._coloured = self._theme
        return super().render_lines(crop)


def write_to_terminal(app: App[Any], sequence: str) -> None:
    if app._driver and not app.is_headless:
        app._driver.write(sequence)


class SequenceTables(XTermParser):
    """What Textual knows of single sequences. Its own parsing of a stream is not used."""

    def keys(self, sequence: str) -> list[events.Key]:
        return [key for key in self._sequence_to_key_events(sequence) if key.key != Keys.Ignore]


class Painter:
    """Writes a widget's changed rows straight to the terminal.

    That skips the compositor, and leaves Textual's frame timer free for keys. Whenever anything covers the widget or
    is about to move it, the rows go through Textual instead.
    """

    def __init__(self, widget: Widget) -> None:
        self._widget = widget
        self._trusted = False
        """The terminal shows the rows of the last call, and Textual has none of them still to draw."""

    def forget(self) -> None:
        """The rows changed without `paint`."""
        self._trusted = False

    def paint(self, old: list[Strip], new: list[Strip]) -> None:
        widget = self._widget
        region = _exposed_region(widget)
        region = region and region.shrink(widget.styles.gutter)
        if region is None or (region.height, region.width) != (len(new), new[0].cell_length):
            self._trusted = False
            changed = [y for y, strip in enumerate(new) if y >= len(old) or strip is not old[y]]
            if changed:
                widget.refresh(*(Region(0, y, new[y].cell_length, 1) for y in changed))
            return
        shown: list[Strip | None] = [*old] if self._trusted else [None] * len(new)
        parts = []
        if self._trusted and not region.x and (shift := _shift(old, new)):
            parts.append(f"\x1b[{region.y + 1};{region.bottom}r\x1b[{region.y + 1}H")
            parts.append(f"\x1b[{abs(shift)}{'M' if shift > 0 else 'L'}\x1b[r")
            shown = [old[y] if 0 <= y < len(old) else None for y in range(shift, len(old) + shift)]
            parts += self._put_back_beside(region, shift)
        parts += [_row(widget, region, y, strip) for y, strip in enumerate(new) if strip is not shown[y]]
        self._trusted = True
        if parts:
            widget._styles_cache.clear()
            _display(widget, parts)

    def _put_back_beside(self, region: Region, shift: int) -> list[str]:
        """Redraws the side pane's rows that scrolling has changed, since a terminal scrolls whole lines."""
        screen, console = self._widget.screen, self._widget.app.console
        beside = Region(region.right, region.y, screen.size.width - region.right, region.height)
        if not beside.width:
            return []
        compositor = screen._compositor
        neighbours = [
            other for other, (place, _) in compositor.visible_widgets.items() if beside.contains_region(place)
        ]
        # Where Textual has yet to draw, the terminal does not show what is rendered here.
        behind = compositor._dirty_regions or any(
            other._repaint_regions or other._repaint_required or other in screen._dirty_widgets for other in neighbours
        )
        chops = compositor._render_chops(beside, lambda y: beside.y <= y < beside.bottom)[beside.y : beside.bottom]
        rows = ["".join(strip.render(console) for x, strip in row.items() if strip and x >= beside.x) for row in chops]
        return [
            f"\x1b[{beside.y + y + 1};{beside.x + 1}H{row}"
            for y, row in enumerate(rows)
            if behind or not 0 <= y + shift < len(rows) or rows[y + shift] != row
        ]


def _shift(old: list[Strip], new: list[Strip]) -> int:
    """By how many rows the content moved up, if moving the terminal's lines saves writing them."""

    def kept(shift: int) -> int:
        return sum(map(is_, old[max(0, shift) :], new[max(0, -shift) :]))

    unmoved = kept(0)
    if unmoved >= len(new) - 3:
        return 0
    positions = {id(strip): y for y, strip in enumerate(old)}
    moves = [positions[id(strip)] - y for y, strip in enumerate(new) if id(strip) in positions]
    likeliest = max(set(moves), key=moves.count, default=0)
    return likeliest if kept(likeliest) > unmoved else 0
