"""A run's path through its routines, with a timeline, and all that is known of the step that is selected."""

import asyncio
import time
from collections.abc import Callable

from rich.text import Text
from textual import events

from berry_tui.base.text import count, one_line
from berry_tui.front.run_path import RunPath
from berry_tui.protocol import frames
from berry_tui.protocol.call_tree import Row
from berry_tui.protocol.commands import Trace
from berry_tui.protocol.content import content_text
from berry_tui.protocol.entries import duration_line
from berry_tui.tui.lines import Hint, clipped, spread, wrapped
from berry_tui.tui.listing import Listing, list_line, window
from berry_tui.tui.shared import Shared

GATHER_SECONDS = 0.5
SECTION_LINES = 2000
_MARKS = {"classifier": "◆", "code": "■", "call": "▸", "tool": "▸", "model": "✦", "log": "·", "request": "?"}


class RunView(Listing):
    DEFAULT_CSS = "RunView { width: 1fr; height: 100%; }"
    FITS_LINES = False

    def __init__(self, shared: Shared, call: str, close: Callable[[], None]) -> None:
        super().__init__(shared)
        self._close = close
        self._call = call
        self._path = RunPath([])
        self._loaded = False
        self._top: int | None = None
        """The first line in view, while one step fills the pane."""
        self._changed = asyncio.Event()
        self._wrapped: tuple[object, list[Text]] = (None, [])

    @property
    def length(self) -> int:
        return len(self._path.rows)

    def on_mount(self) -> None:
        self.keep_doing(self._keep_current)

    async def _keep_current(self) -> None:
        session = self.session
        while True:
            self._changed.clear()
            began = time.monotonic()
            self._show(RunPath(await session.request(Trace(session.id, self._call))))
            await asyncio.sleep(GATHER_SECONDS + 4 * (time.monotonic() - began))
            await self._changed.wait()

    def _show(self, steps: RunPath) -> None:
        selected = self._path.rows[self.index][1].seq if self._path.rows else 0
        self.index = next((index for index, (_, step) in enumerate(steps.rows) if step.seq == selected), 0)
        self._path, self._loaded, self._wrapped = steps, True, (None, [])
        self.redraw()

    def take(self, frame: frames.AnyFrame) -> None:
        calls = (f"{getattr(event, 'call', '')}." for event in frame.events) if isinstance(frame, frames.Update) else ()
        if isinstance(frame, frames.Snapshot) or any(call.startswith(f"{self._call}.") for call in calls):
            self._changed.set()

    def draw(self) -> list[Text]:
        (width, height), palette, rows = self.size, self.palette, self._path.rows
        if not rows or not width:
            return [Text.assemble((" It has taken no step yet." if self._loaded else " Loading…", palette.muted))]
        step = rows[self.index][1]
        details = self._details(step, width)
        if self._top is not None:
            self._top = max(0, min(self._top, len(details) - height + 1))
            place = f"{self._top + 1}–{min(len(details), self._top + height - 1)} of {len(details):,}"
            return [self._heading(f"{_mark(step)} {step.name}", place), *details[self._top : self._top + height - 1]]
        shown = window(self.index, len(rows), max(2, (height - 2) * 3 // 5))
        facts = f"{count(len(rows), 'step')} · {duration_line(self._path.seconds)}"
        lines = [self._heading(self._path.title, facts), *map(self._line, shown)]
        return [*lines, Text.assemble(("─" * width, palette.border)), *details[: max(0, height - len(lines) - 1)]]

    def _heading(self, title: str, facts: str) -> Text:
        left = Text.assemble((f" {one_line(title)}", self.palette.heading))
        return spread(left, Text.assemble((f"{facts} ", self.palette.muted)), self.size.width)

    def _line(self, index: int) -> Text:
        (guide, step), palette, width = self._path.rows[index], self.palette, self.size.width
        colours = {"◆": palette.warning, "▸": palette.secondary, "✦": palette.accent, "✗": palette.error}
        colour = colours.get(_mark(step), palette.primary)
        left = Text.assemble((guide[-24:], palette.border), (f"{_mark(step)} ", colour))
        left.append(one_line(step.name, 40), palette.text)
        stands_out = step.error or step.kind == "classifier"
        left.append(f"  {step.error or step.detail}", colour if stands_out else palette.muted)
        cells = max(6, width // 5)
        bar = step.bar(self._path.start, self._path.seconds, cells)
        right = Text.assemble(
            (f"{step.took} ", palette.muted), ("·" * bar.start, palette.border), ("━" * len(bar), colour)
        )
        right.append("·" * (cells - bar.stop) + " ", palette.border)
        return list_line(left, right, width, palette, selected=index == self.index, target=index)

    def _details(self, step: Row, width: int) -> list[Text]:
        palette, limit = self.palette, self.size.height if self._top is None else SECTION_LINES
        if self._wrapped[0] != (key := (step.seq, width, limit, palette)):
            lines: list[Text] = []
            for title, value in self._path.sections(step):
                if value not in (None, "") and (self._top is not None or len(lines) < limit):
                    lines.append(clipped(Text.assemble((f" {one_line(title)}", palette.secondary)), width))
                    body = wrapped(self.app.console, content_text(value), width - 4, limit)
                    lines += [Text.assemble((f"   {line}", palette.text)) for line in body]
            self._wrapped = key, lines
        return self._wrapped[1]

    def hints(self) -> list[Hint]:
        back = (self.key_label("interrupt"), "back")
        return [("↑↓", "select"), ("enter", "read it whole"), back] if self._top is None else [("↑↓", "scroll"), back]

    async def take_key(self, event: events.Key, action: str) -> bool:
        if event.key == "enter" or (action == "interrupt" and self._top is not None):
            self._top = 0 if self._top is None else None
        elif action in ("interrupt", "run"):
            self._close()
        else:
            return self.move_with(event, action, self.size.height - 2)
        return True

    def move(self, step: int) -> None:
        if self._top is None:
            super().move(step)
        else:
            self._top = max(0, self._top + step)
            self.redraw()

    def clicked(self, target: int | str) -> None:
        self.move(int(target) - self.index)


def _mark(step: Row) -> str:
    return "✗" if step.error else _MARKS.get(step.kind, "●")
