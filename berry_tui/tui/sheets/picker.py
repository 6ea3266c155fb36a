"""A list above the composer to choose from."""

from collections.abc import Callable, Sequence

from rich.cells import cell_len
from rich.text import Text
from textual import events

from berry_tui.base.text import one_line
from berry_tui.front.front_end import Option
from berry_tui.tui.lines import Hint, wrapped
from berry_tui.tui.listing import Listing, list_line, window
from berry_tui.tui.sheets.sheet import Sheet, Sheets, edited
from berry_tui.tui.themes import Palette


def item_lines(items: Sequence[Option], selected: int, height: int, width: int, palette: Palette) -> list[Text]:
    shown = window(selected, len(items), height)
    labels = {index: one_line(items[index].label) for index in shown}
    column = min(max(map(cell_len, labels.values()), default=0), width // 2)
    lines = []
    for index in shown:
        item, chosen = items[index], index == selected
        label = Text.assemble((labels[index], palette.heading if chosen else palette.text))
        if item.description:
            label.truncate(max(1, column), overflow="ellipsis", pad=True)
        label.append(f"  {one_line(item.description)}", palette.muted)
        note = Text.assemble((one_line(item.note), palette.warning if item.urgent else palette.muted))
        lines.append(list_line(label, note, width, palette, selected=chosen, target=index))
    return lines


class Picker(Sheet, Listing):
    """A list that typing filters. One with an `introduction` has come unasked, and leaves typing to the composer."""

    INVITATION = "Type to filter"
    WHEEL_ROWS = 1

    def __init__(
        self,
        sheets: Sheets,
        title: str,
        choose: Callable[[str], object],
        *,
        introduction: str = "",
        empty: str = "There are none yet.",
        preview: Callable[[str], object] = lambda value: None,
        cancel: Callable[[], object] = lambda: None,
    ) -> None:
        super().__init__(sheets, title)
        self._empty = empty
        self.introduction = introduction
        self._choose, self._preview, self._cancel = choose, preview, cancel
        self._items: list[tuple[str, Option]] | None = None
        self._matches: list[Option] = []
        self.found: list[Option] = []
        """Rows that a subclass makes from the query. They are listed last, and are not filtered."""

    @property
    def length(self) -> int:
        return len(self._matches)

    @property
    def selected(self) -> str:
        return self._matches[self.index].value if self._matches else ""

    @property
    def _rows(self) -> int:
        return max(2, min(self.sheets.rows() - (7 if self.introduction else 1), 20))

    def fill(self, items: Sequence[Option]) -> None:
        """Show these. The cursor stays on its row, or starts on the current one."""
        first = next((item.value for item in items if item.current), items[0].value if items else "")
        current = first if self._items is None else self.selected
        self._items = [(f"{item.label} {item.description} {item.note}"[:2000].casefold(), item) for item in items]
        self._filter()
        self.index = next((index for index, item in enumerate(self._matches) if item.value == current), 0)
        self.shared.redraw()

    def set_query(self, query: str) -> None:
        self.query_text, self.index = query, 0
        self._filter()
        self.move(0)

    def take_paste(self, text: str) -> bool:
        return not self.introduction and super().take_paste(text)

    def _filter(self) -> None:
        matches = self._items or []
        for word in self.query_text.casefold().split():
            matches = [pair for pair in matches if word in pair[0]]
        self._matches = [item for _, item in matches] + self.found

    def move(self, step: int) -> None:
        super().move(step)
        if self._matches:
            self._preview(self.selected)

    def draw(self) -> list[Text]:
        palette, width = self.palette, self.app.size.width - 4
        if self.introduction:
            lines = [Text(line) for line in (*wrapped(self.app.console, self.introduction, width, 3), "")]
            lines = lines[: max(0, self.sheets.rows() - self._rows - 3)]
        else:
            place = f"{self.index + 1} of {len(self._matches):,}" if len(self._matches) > self._rows else ""
            lines = [self.query_line(self.INVITATION, place)]
        listed = [item._replace(description="") for item in self._matches] if self.introduction else self._matches
        rows = item_lines(listed, self.index, self._rows, width, palette)
        if not rows:
            empty = "Loading…" if self._items is None else "Nothing matches." if self._items else self._empty
            rows = [Text.assemble((f"  {empty}", palette.muted))]
        if self.introduction and self._matches and self.sheets.rows() >= self._rows + 3:
            about = wrapped(self.app.console, self._matches[self.index].description, width - 2, 2)
            rows += [Text.assemble((f"  {line}", palette.muted)) for line in ["", *about, ""][:3]]
        # The frame keeps its height while the filter narrows the list.
        return lines + rows + [Text()] * (min(self._rows, len(self._items or ())) - len(rows))

    def hints(self) -> list[Hint]:
        return [("↑↓", "move"), ("enter", "choose"), (self.key_label("interrupt"), "close")]

    async def take_key(self, event: events.Key, action: str) -> bool:
        if event.key == "enter":
            self.clicked(self.index)
        elif not self.introduction and (query := edited(self.query_text, event)) is not None:
            self.set_query(query)
        else:
            return self.move_with(event, action, self._rows)
        return True

    def clicked(self, target: int | str) -> None:
        if int(target) < len(self._matches):
            with self.shared.notices.reporting():
                self.choose(self._matches[int(target)].value)

    def choose(self, value: str) -> None:
        self.sheets.close(chosen=True)
        self._choose(value)

    def dismissed(self) -> None:
        self._cancel()
