"""The work pane: the live tree of what goes on in the background. Only the rows in view are drawn."""

import time

from rich.text import Text
from textual import events

from berry_tui.base.text import one_line
from berry_tui.protocol.commands import Cancel, Dismiss
from berry_tui.tui.lines import Hint, Lines, clickable, spinner, spread, window, wrapped
from berry_tui.tui.wording import clock, count, dollars
from berry_tui.tui.work.rows import WorkRow, work_rows

_UNKNOWN = "It was cut short, and may or may not have happened. Check before you repeat it."


class WorkPane(Lines, can_focus=True):
    FITS_LINES = False

    def __init__(self) -> None:
        super().__init__()
        self.tree_rows: list[WorkRow] = []
        self._index = 0
        self._confirming = ""

    @property
    def moving(self) -> bool:
        return self.chat.session.live and any(row.activity == "working" for row in self.tree_rows)

    @property
    def natural_height(self) -> int:
        return len(self.tree_rows) + 1 + len(self._footnote())

    def update(self) -> None:
        selected = self.tree_rows[self._index].call if self.tree_rows else ""
        self.tree_rows = work_rows(self.chat.session.state)
        nearest = max(0, min(self._index, len(self.tree_rows) - 1))
        self._index = next((index for index, row in enumerate(self.tree_rows) if row.call == selected), nearest)
        self.redraw()

    def draw(self) -> list[Text]:
        width, height = self.size
        if not self.tree_rows or not width:
            return []
        palette, footnote = self.palette, self._footnote()
        shown = window(self._index, len(self.tree_rows), max(1, height - 1 - len(footnote)))
        place = f"{shown.start + 1}–{shown.stop} of {len(self.tree_rows)} " if len(shown) < len(self.tree_rows) else ""
        title = Text.assemble((" Work", palette.heading if self.chat.focused is self else palette.strong))
        return [spread(title, Text.assemble((place, palette.muted)), width), *map(self._line, shown), *footnote]

    def _footnote(self) -> list[Text]:
        if self.chat.focused is not self or not self.tree_rows or self.tree_rows[self._index].activity != "unknown":
            return []
        lines = wrapped(self.app.console, _UNKNOWN, self.size.width - 4)
        return [Text.assemble((f"   {line}", self.palette.muted)) for line in lines]

    def _line(self, index: int) -> Text:
        row, palette, state = self.tree_rows[index], self.palette, self.chat.session.state
        if row.activity == "unknown":
            name, mark, facts = state.unknown[row.call].name, ("!", palette.error), ("outcome unknown", palette.error)
        else:
            work = state.work[row.call]
            name = work.name if work.position in ("", work.name) else f"{work.name} › {work.position}"
            if row.activity == "asking":
                mark, facts = ("?", palette.warning), ("needs you", palette.warning)
            else:
                mark = (spinner() if self.chat.session.live else "◌", palette.primary)
                facts = (self._facts(row), palette.muted)
        if row.call == self._confirming:
            facts = ("cancel it?", palette.error)
        selected = index == self._index and self.chat.focused is self
        left = Text.assemble(("❯" if selected else " ", palette.primary), (row.branch, palette.border), mark)
        left.append(f" {one_line(name)}", palette.text)
        line = spread(left, Text.assemble(facts, " "), self.size.width)
        if selected:
            line.stylize(palette.selected)
        return clickable(line, row.call)

    def _facts(self, row: WorkRow) -> str:
        state = self.chat.session.state
        work, stream = state.work[row.call], state.streams.get(row.stream)
        facts = [clock(time.time() - work.started)]
        if cost := work.spent.get("cost"):
            facts.insert(0, dollars(cost))
        if calls := work.spent.get("calls"):
            facts.insert(0, count(calls, "call"))
        if stream:
            doing = "writing" if stream.text else "thinking"
            if len(row.branch + work.name + doing) + len("  ".join(facts)) + 8 <= self.size.width:
                facts.insert(0, doing)
        return "  ".join(facts)

    def hints(self) -> list[Hint]:
        label = self.chat.keymap.label
        if self._confirming:
            return [(label("decline"), "again to cancel it and all it owns"), ("any other key", "to keep it")]
        verb = "dismiss" if self.tree_rows and self.tree_rows[self._index].activity == "unknown" else "cancel"
        return [("↑↓", "select"), (label("decline"), verb), (label("next"), "next"), (label("interrupt"), "back")]

    async def take_key(self, event: events.Key, action: str) -> bool:
        confirming, self._confirming = self._confirming, ""
        page, total = self.size.height - 1, len(self.tree_rows)
        steps = {"up": -1, "down": 1, "page_up": -page, "page_down": page, "home": -total, "end": total}
        if step := steps.get(action or event.key):
            self._move(step)
        elif action == "decline" and self.tree_rows:
            row, session = self.tree_rows[self._index], self.chat.session
            if row.activity == "unknown":
                self.chat.ask(Dismiss(session.id, row.call))
            elif confirming == row.call:
                self.chat.ask(Cancel(session.id, row.call))
            else:
                self._confirming = row.call
        else:
            return False
        return True

    def _move(self, step: int) -> None:
        self._index = max(0, min(self._index + step, len(self.tree_rows) - 1))
        self.redraw()

    def clicked(self, target: int | str) -> None:
        self._index = next((index for index, row in enumerate(self.tree_rows) if row.call == target), self._index)
        self.chat.redraw()

    def on_resize(self) -> None:
        self.redraw()

    def on_mouse_scroll_up(self) -> None:
        self._move(-3)

    def on_mouse_scroll_down(self) -> None:
        self._move(3)
