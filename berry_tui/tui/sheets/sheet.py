"""A framed part above the composer, and the place that holds one at a time."""

from collections.abc import Callable

from rich.text import Text
from textual import events
from textual.widget import Widget

from berry_tui.base.text import one_line
from berry_tui.tui.keys import typed
from berry_tui.tui.lines import Lines, spread
from berry_tui.tui.shared import Shared


def edited(query: str, event: events.Key) -> str | None:
    """A short query after a key, or None when the key is not one that edits."""
    if text := typed(event):
        return query + text
    return {"backspace": query[:-1], "ctrl+u": "", "ctrl+w": query.rstrip().rpartition(" ")[0]}.get(event.key)


class Sheets:
    def __init__(self, shared: Shared, composer: Widget, rows: Callable[[], int]) -> None:
        """`rows` gives how many lines a sheet has room for."""
        self.shared = shared
        self.rows = rows
        self.current: Sheet | None = None
        self._composer = composer

    def open(self, sheet: "Sheet", *, focus: bool = True) -> None:
        self.close()
        self.current, screen = sheet, self._composer.screen
        screen.mount(sheet, before=self._composer)
        if focus:
            screen.set_focus(sheet)
        self.shared.redraw()

    def close(self, *, chosen: bool = False) -> None:
        if sheet := self.current:
            self.current = None
            self._composer.screen.set_focus(self._composer)
            sheet.remove()
            if not chosen:
                sheet.dismissed()
            self.shared.redraw()


class Sheet(Lines, can_focus=True):
    """It takes the keys until it is closed."""

    DEFAULT_CSS = """
    Sheet {
        box-sizing: content-box; padding: 0 1; border: round $border-blurred;
        border-title-color: $primary; border-title-style: bold; border-subtitle-color: $muted;
    }
    Sheet:focus { border: round $primary; }
    """

    def __init__(self, sheets: Sheets, title: str) -> None:
        super().__init__(sheets.shared)
        self.sheets = sheets
        self.border_title = Text(one_line(title))
        self.query_text = ""

    def set_query(self, query: str) -> None:
        raise NotImplementedError

    def dismissed(self) -> None:
        """It was closed with nothing chosen."""

    def take_paste(self, text: str) -> bool:
        self.set_query(self.query_text + one_line(text))
        return True

    def query_line(self, invitation: str, note: str) -> Text:
        palette = self.palette
        line = Text.assemble(("/ ", palette.muted), (one_line(self.query_text + "▏"), palette.text))
        line.append("" if self.query_text else invitation, palette.muted)
        return spread(line, Text.assemble((note, palette.muted)), self.app.size.width - 4)
