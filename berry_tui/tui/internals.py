"""Every use of Textual's private API. The version of Textual is bounded for the sake of this module."""

from typing import Any

from rich.console import Console
from textual import screen as textual_screen
from textual._compositor import CompositorUpdate
from textual.app import App
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

FRAME_SECONDS = 1 / 250


def shorten_frames() -> None:
    """A key's echo waits for the next frame, which at Textual's 60 a second is too long on a busy screen.

    TEXTUAL_FPS would do the same, but children would inherit it.
    """
    textual_screen.UPDATE_PERIOD = FRAME_SECONDS  # type: ignore[misc]


def paint_now(widget: Widget) -> None:
    """Draw its changes without waiting for the messages and the timer that would lead there."""
    screen = widget.screen
    if widget._repaint_regions and not widget._layout_required and not screen._layout_required:
        screen._dirty_widgets.add(widget)
        screen._on_timer_update()


def write_to_terminal(app: App[Any], sequence: str) -> None:
    if app._driver and not app.is_headless:
        app._driver.write(sequence)


class _Sequence(CompositorUpdate):
    def __init__(self, text: str) -> None:
        self.text = text

    def render_segments(self, console: Console) -> str:
        return self.text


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
        region = self._exposed_region()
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
        console = widget.app.console
        for y, strip in enumerate(new):
            if strip is not shown[y]:
                parts.append(f"\x1b[{region.y + y + 1};{region.x + 1}H{strip.render(console)}")
        self._trusted = True
        if parts:
            widget._styles_cache.clear()
            widget.app._display(widget.screen, _Sequence("".join(parts)))  # type: ignore[arg-type]

    def _put_back_beside(self, region: Region, shift: int) -> list[str]:
        """A terminal moves whole lines, and so moves the side pane too. Most of its rows are alike, and can stay."""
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

    def _exposed_region(self) -> Region | None:
        widget = self._widget
        app, screen = widget.app, widget.screen
        if app.is_headless or app.is_inline or app._batch_count or app._screen_stack[-1:] != [screen]:
            return None
        visible = screen._compositor.visible_widgets
        if screen._layout_required or screen._scroll_required or widget not in visible:
            return None
        region, clip = visible[widget]
        for other, (other_region, _) in visible.items():  # From front to back.
            if other is widget:
                break
            if other_region.overlaps(region):
                return None
        return region.shrink(widget.styles.gutter) if clip.contains_region(region) else None


def _shift(old: list[Strip], new: list[Strip]) -> int:
    """By how many rows the content moved up, if moving the terminal's lines saves writing them."""

    def kept(shift: int) -> int:
        return sum([a is b for a, b in zip(old[max(0, shift) :], new[max(0, -shift) :], strict=False)])

    unmoved = kept(0)
    if unmoved >= len(new) - 3:
        return 0
    positions = {id(strip): y for y, strip in enumerate(old)}
    moves = [positions[id(strip)] - y for y, strip in enumerate(new) if id(strip) in positions]
    likeliest = max(set(moves), key=moves.count, default=0)
    return likeliest if kept(likeliest) > unmoved else 0
