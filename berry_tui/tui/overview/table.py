"""The list of sessions, and the lines above and below it."""

from collections.abc import Callable

from rich.text import Text
from textual import events

from berry_tui.base.text import one_line
from berry_tui.tui.lines import Lines, clickable, clipped
from berry_tui.tui.listing import Listing
from berry_tui.tui.overview import drawing
from berry_tui.tui.overview.rows import Rows
from berry_tui.tui.shared import Shared

BESIDE_FROM_COLUMNS = 110
"""In a narrower window the selected session is shown under the list, whose rows then have one line each."""


def list_width(columns: int) -> int:
    return min(columns // 2, 90) if columns >= BESIDE_FROM_COLUMNS else columns


class Drawn(Lines):
    """Lines that a function gives."""

    def __init__(self, shared: Shared, lines: Callable[[], list[Text]]) -> None:
        super().__init__(shared)
        self._lines = lines

    def draw(self) -> list[Text]:
        return self._lines()


class SessionTable(Listing):
    FITS_LINES = False
    WHEEL_ROWS = 1

    def __init__(self, shared: Shared, rows: Rows, open_selected: Callable[[], None]) -> None:
        super().__init__(shared)
        self._rows, self._open_selected = rows, open_selected
        self.room = 0
        """How many lines it has."""
        self._top = 0
        self._last: dict[object, list[Text]] = {}
        """The lines of the rows that were last drawn, by all that decides how they look."""

    @property
    def roomy(self) -> bool:
        return self.app.size.width >= BESIDE_FROM_COLUMNS

    @property
    def page(self) -> int:
        return max(1, self.room // (1 + self.roomy) - 1)

    def move(self, step: int) -> None:
        self._rows.index = max(0, min(self._rows.index + step, len(self._rows.entries) - 1))
        self.shared.redraw()

    def clicked(self, target: int | str) -> None:
        self.move(int(target) - self._rows.index)

    def on_click(self, event: events.Click) -> None:
        if event.chain == 2 and event.style.meta.get("target") == self._rows.index:
            self._open_selected()

    def draw(self) -> list[Text]:
        rows, palette, roomy, width = self._rows, self.palette, self.roomy, list_width(self.app.size.width)
        if not rows.entries:
            empty = "Nothing matches." if rows.query else "There are no sessions yet. + starts a job."
            return [clipped(Text.assemble((f"    {empty if rows.is_whole else 'Loading…'}", palette.muted)), width)]
        shown = self._in_view()
        cells = [drawing.cells_of(rows.entries[index], self.session.client, roomy=roomy) for index in shown]
        widths, lines, before, self._last = drawing.column_widths(cells, width, roomy=roomy), [], self._last, {}
        for index, own in zip(shown, cells, strict=True):
            entry, selected = rows.entries[index], index == rows.index
            if roomy and (index == shown.start or entry.group != rows.entries[index - 1].group):
                lines += [Text()] * (index != shown.start) + [drawing.heading(entry.group, palette)]
            elif roomy and len(rows.entries) * 3 + len(rows.counts) < self.room:
                lines.append(Text())
            looks = index, own, width, *widths.values(), selected, entry.group, entry.info.state, entry.info.unread
            if not (drawn := before.get(looks)):
                parts = drawing.row_lines(entry, own, widths, width, palette, selected=selected, roomy=roomy)
                drawn = [clickable(part, index) for part in parts]
            self._last[looks] = drawn
            lines += drawn
        return lines[: self.room]

    def _in_view(self) -> range:
        """It scrolls only as far as keeps the selection in view, and leaves no room unused at the end."""
        rows = self._rows
        self._top = min(self._top, rows.index, self._first_that_shows(len(rows.entries) - 1))
        self._top = max(self._top, self._first_that_shows(rows.index))
        return range(self._top, min(len(rows.entries), self._top + max(1, self.room // (1 + self.roomy))))

    def _first_that_shows(self, last: int) -> int:
        if not self.roomy:
            return max(0, last - max(1, self.room) + 1)
        entries, first, used = self._rows.entries, last, 3
        while first and (used := used + 2 + 2 * (entries[first - 1].group != entries[first].group)) <= self.room:
            first -= 1
        return first

    def rule(self, prompt: Text | None, *, joint: bool) -> Text:
        """The line above the list. It holds the search, or what the person is being asked."""
        rows, palette, columns = self._rows, self.palette, self.app.size.width
        width = list_width(columns) if joint else columns
        if prompt is None:
            prompt = Text.assemble(("/ ", palette.muted), (one_line(rows.query[-200:] + "▏"), palette.text))
            prompt = prompt if rows.query else Text.assemble(("Type to search · ? keys", palette.muted))
        has_more = rows.is_whole and len(rows.entries) * (1 + self.roomy) > self.room
        place = f" {rows.index + 1:,} of {len(rows.entries):,} " * has_more
        line = Text.assemble(("─ ", palette.border), clipped(prompt, width - len(place) - 5), " ")
        line.append("─" * (width - line.cell_len - len(place) - 1), palette.border).append(place, palette.muted)
        return line.append(f"─{'┬' * (width < columns)}".ljust(columns - width + 1, "─"), palette.border)
