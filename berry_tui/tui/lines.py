"""The base of everything around the transcript: a widget that is a few lines of styled text.

Lines are assembled from plain strings and styles, so nothing in them is ever parsed as markup.
"""

import time

from rich.console import Console
from rich.style import Style
from rich.text import Text
from textual import events
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from berry_tui.base.text import printable
from berry_tui.tui.shared import Job, Shared, start_job
from berry_tui.tui.themes import Palette
from berry_tui.tui.transcript.palette import Palette as Colours
from berry_tui.tui.transcript.palette import styles_on
from berry_tui.tui.transcript.rows import Row

Hint = tuple[str, str]
"""A key, and what it would do."""

SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
TICK_SECONDS = 0.125


def spinner() -> str:
    return SPINNER[int(time.time() / TICK_SECONDS) % len(SPINNER)]


def clipped(line: Text, width: int) -> Text:
    line.truncate(max(1, width), overflow="ellipsis")
    return line


def spread(left: Text, right: Text, width: int) -> Text:
    """One line with `right` at its end. `left` is cut if both do not fit."""
    clipped(left, width - right.cell_len - (2 if right else 0))
    return Text.assemble(left, " " * (width - left.cell_len - right.cell_len), right)


def wrapped(console: Console, text: str, width: int, limit: int = 0) -> list[str]:
    """The printable part of `text` in lines of `width` cells, and at most `limit` of them if that is given."""
    width = max(2, width)
    shown = printable(text[: (limit + 1) * width * 4] if limit else text)
    lines = [line.plain for line in Text(shown).wrap(console, width, tab_size=4)]
    if limit and len(lines) > limit:
        lines[limit - 1 :] = [clipped(Text(lines[limit - 1].rstrip() + " …"), width).plain]
    return lines


def clickable(line: Text, target: int | str) -> Text:
    line.stylize(Style(meta={"target": target}))
    return line


class QuickWidget(Widget):
    """Works out its style when that changes. Textual would do so from all its ancestors, for every line."""

    _base_style: Style | None = None
    _colours: Colours | None = None

    @property
    def rich_style(self) -> Style:
        if self._base_style is None:
            self._base_style = super().rich_style
        return self._base_style

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._base_style = self._colours = None

    def row_text(self, row: Row, width: int) -> Text:
        """A row as the transcript would draw it."""
        self._colours = self._colours or Colours(styles_on(self), (), self.background_colors[1])
        return Text.assemble(*((text, style or "") for text, style, _ in self._colours.strip(row, width, 0)))


class Part(QuickWidget):
    """A widget of the chat, which may take keys while it has the focus."""

    def __init__(self, shared: Shared) -> None:
        super().__init__()
        self.shared = shared
        self.session = shared.session
        self.key_label = shared.preferences.keymap.label

    @property
    def palette(self) -> Palette:
        return self.shared.preferences.palette

    def keep_doing(self, job: Job) -> None:
        """Run a job for as long as this part is on the screen."""
        start_job(self, self.shared.notices, job)

    async def take_key(self, event: events.Key, action: str) -> bool:
        """Offered each key while the focus is in this part. `action` is what the key is bound to, if anything."""
        return False

    def take_paste(self, text: str) -> bool:
        return False

    def hints(self) -> list[Hint]:
        return []


class Lines(Part):
    """A part made of lines. A redraw paints only the changed ones, and lays out only if their number changes."""

    ALLOW_SELECT = False
    FITS_LINES = True

    def __init__(self, shared: Shared) -> None:
        super().__init__(shared)
        self.set_reactive(Widget.auto_links, False)
        self._drawn: list[Text] = []
        if self.FITS_LINES:
            self.styles.height = 0

    @property
    def rows(self) -> int:
        return len(self._drawn)

    def draw(self) -> list[Text]:
        raise NotImplementedError

    def clicked(self, target: int | str) -> None:
        """A click on something that was drawn `clickable`."""

    def redraw(self) -> None:
        lines = self.draw()
        before, self._drawn = self._drawn, lines
        if len(lines) != len(before):
            if self.FITS_LINES:
                self.styles.height = len(lines)
            self.refresh()
        elif changed := [y for y, line in enumerate(lines) if line != before[y]]:
            self.refresh(*(Region(0, y, self.app.size.width, 1) for y in changed))

    def render_line(self, y: int) -> Strip:
        segments = self._drawn[y].render(self.app.console) if y < len(self._drawn) else ()
        return Strip(segments).adjust_cell_length(self.size.width, Style()).apply_style(self.rich_style)

    def on_mount(self) -> None:
        self.redraw()

    def on_click(self, event: events.Click) -> None:
        # The second half of a double click would land on whatever has taken the place of the first one's target.
        if event.chain == 1 and (target := event.style.meta.get("target")) is not None:
            event.stop()
            self.clicked(target)
