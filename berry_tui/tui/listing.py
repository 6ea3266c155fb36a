"""What the lists share: one selected row, which keys and the wheel move."""

from rich.text import Text
from textual import events

from berry_tui.tui.lines import Lines, clickable, spread
from berry_tui.tui.themes import Palette

_ALL = 1 << 30


def window(selected: int, total: int, height: int) -> range:
    """The rows of a list to show, with the selected one near the middle."""
    top = max(0, min(selected - height // 2, total - height))
    return range(top, min(total, top + height))


def list_line(left: Text, right: Text, width: int, palette: Palette, *, selected: bool, target: int | str) -> Text:
    line = spread(Text.assemble(("❯ " if selected else "  ", palette.primary), left), right, width)
    if selected:
        line.stylize(palette.selected)
    return clickable(line, target)


class Listing(Lines, can_focus=True):
    WHEEL_ROWS = 3
    index = 0

    @property
    def length(self) -> int:
        raise NotImplementedError

    def move(self, step: int) -> None:
        self.index = max(0, min(self.index + step, self.length - 1))
        self.redraw()

    def move_with(self, event: events.Key, action: str, page: int) -> bool:
        """Move the selection if this key does that, and say whether it does."""
        steps = {"up": -1, "down": 1, "page_up": -page, "page_down": page, "home": -_ALL, "end": _ALL}
        if step := steps.get(action or event.key):
            self.move(step)
        return bool(step)

    def on_resize(self) -> None:
        self.redraw()

    def on_mouse_scroll_up(self) -> None:
        self.move(-self.WHEEL_ROWS)

    def on_mouse_scroll_down(self) -> None:
        self.move(self.WHEEL_ROWS)
