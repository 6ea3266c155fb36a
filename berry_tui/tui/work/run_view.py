"""A run's path through its routines, with a timeline, and all that is known of the step that is selected."""

import asyncio
import time

from rich.text import Text
from textual import events

from berry_tui.base.text import one_line
from berry_tui.protocol import frames
from berry_tui.protocol.commands import Trace
from berry_tui.protocol.content import content_text
from berry_tui.protocol.entries import duration_line
from berry_tui.tui.lines import Hint, Lines, clickable, clipped, spread, step_for, window, wrapped
from berry_tui.tui.wording import count
from berry_tui.tui.work.steps import Step, Steps

GATHER_SECONDS = 0.5
SECTION_LINES = 2000


class RunView(Lines, can_focus=True):
    DEFAULT_CSS = "RunView { width: 1fr; height: 100%; }"
    FITS_LINES = False

    def __init__(self, call: str) -> None:
        super().__init__()
        self._call = call
        self._rows: list[tuple[str, Step]] | None = None
        self._span = (0.0, 0.0)
        self._index = 0
        self._top: int | None = None
        """The first line in view, while one step fills the pane."""
        self._changed = asyncio.Event()
        self._wrapped: tuple[object, list[Text]] = (None, [])

    def on_mount(self) -> None:
        self.run_worker(self.chat.reported(self._keep_current()))

    async def _keep_current(self) -> None:
        session = self.chat.session
        while True:
            self._changed.clear()
            began = time.monotonic()
            trace = await session.client.request(Trace(session.id, self._call))
            selected = self._rows[self._index][1].seq if self._rows else 0
            self._rows, self._wrapped = Steps(trace).rows(), (None, [])
            self._index = next((index for index, (_, step) in enumerate(self._rows) if step.seq == selected), 0)
            self._span = (trace[0]["at"], trace[-1]["at"]) if trace else (0, 0)
            self.redraw()
            await asyncio.sleep(GATHER_SECONDS + 4 * (time.monotonic() - began))
            await self._changed.wait()

    def take(self, frame: frames.AnyFrame) -> None:
        calls = (f"{getattr(event, 'call', '')}." for event in frame.events) if isinstance(frame, frames.Update) else ()
        if isinstance(frame, frames.Snapshot) or any(call.startswith(f"{self._call}.") for call in calls):
            self._changed.set()

    def draw(self) -> list[Text]:
        (width, height), palette, rows = self.size, self.palette, self._rows
        if not rows or not width:
            return [Text.assemble((" Loading…" if rows is None else " It has taken no step yet.", palette.muted))]
        step = rows[self._index][1]
        details = self._details(step, width)
        if self._top is not None:
            self._top = max(0, min(self._top, len(details) - height + 1))
            place = f"{self._top + 1}–{min(len(details), self._top + height - 1)} of {len(details):,}"
            return [self._heading(f"{step.mark} {step.name}", place), *details[self._top : self._top + height - 1]]
        shown = window(self._index, len(rows), max(2, (height - 2) * 3 // 5))
        facts = f"{count(len(rows), 'step')} · {duration_line(self._span[1] - self._span[0])}"
        lines = [self._heading(f"Path of {rows[0][1].name}", facts), *map(self._line, shown)]
        return [*lines, Text.assemble(("─" * width, palette.border)), *details[: max(0, height - len(lines) - 1)]]

    def _heading(self, title: str, facts: str) -> Text:
        left = Text.assemble((f" {one_line(title)}", self.palette.heading))
        return spread(left, Text.assemble((f"{facts} ", self.palette.muted)), self.size.width)

    def _line(self, index: int) -> Text:
        assert self._rows
        (branch, step), palette, width = self._rows[index], self.palette, self.size.width
        colour = {"◆": palette.warning, "▸": palette.secondary, "✦": palette.accent}.get(step.mark, palette.primary)
        colour = palette.error if step.failed else colour
        left = Text.assemble(("❯ " if index == self._index else "  ", palette.primary), (branch[-24:], palette.border))
        left.append(f"{'✗' if step.failed else step.mark} ", colour).append(one_line(step.name, 40), palette.text)
        left.append(f"  {step.summary}", colour if step.chooses or step.failed else palette.muted)
        (first, last), cells = self._span, max(6, width // 5)
        scale = cells / (last - first or 1)
        start = max(0, min(int((step.start - first) * scale), cells - 1))
        length = max(1, min(round(((step.end or last) - first) * scale) - start, cells - start))
        took = "open" if step.end is None else duration_line(step.end - step.start)
        right = Text.assemble((f"{took} ", palette.muted), ("·" * start, palette.border), ("━" * length, colour))
        line = spread(left, right.append("·" * (cells - start - length) + " ", palette.border), width)
        if index == self._index:
            line.stylize(palette.selected)
        return clickable(line, index)

    def _details(self, step: Step, width: int) -> list[Text]:
        palette, limit = self.palette, self.size.height if self._top is None else SECTION_LINES
        if self._wrapped[0] != (key := (step.seq, width, limit, palette)):
            lines: list[Text] = []
            for title, value in step.sections:
                if value not in (None, "") and (self._top is not None or len(lines) < limit):
                    lines.append(clipped(Text.assemble((f" {one_line(title)}", palette.secondary)), width))
                    body = wrapped(self.app.console, content_text(value), width - 4, limit)
                    lines += [Text.assemble((f"   {line}", palette.text)) for line in body]
            self._wrapped = key, lines
        return self._wrapped[1]

    def hints(self) -> list[Hint]:
        back = (self.chat.keymap.label("interrupt"), "back")
        return [("↑↓", "select"), ("enter", "read it whole"), back] if self._top is None else [("↑↓", "scroll"), back]

    async def take_key(self, event: events.Key, action: str) -> bool:
        if step := step_for(action or event.key, self.size.height - 2):
            self._move(step)
        elif event.key == "enter" or (action == "interrupt" and self._top is not None):
            self._top = 0 if self._top is None else None
        elif action in ("interrupt", "run"):
            self.chat.body.close_reader()
        else:
            return False
        return True

    def _move(self, step: int) -> None:
        if self._top is None:
            self._index = max(0, min(self._index + step, len(self._rows or ()) - 1))
        else:
            self._top = max(0, self._top + step)
        self.redraw()

    def clicked(self, target: int | str) -> None:
        self._move(int(target) - self._index)

    def on_resize(self) -> None:
        self.redraw()

    def on_mouse_scroll_up(self) -> None:
        self._move(-3)

    def on_mouse_scroll_down(self) -> None:
        self._move(3)
