"""The overview as a part of the screen, in the whole chat's place, and what each key does there."""

import asyncio
import re
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Literal

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Container
from textual.widget import Widget

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.protocol.commands import Delete, Halt, Rename, Revive
from berry_tui.protocol.overview import SessionInfo
from berry_tui.tui.keys import typed
from berry_tui.tui.lines import Hint, Part
from berry_tui.tui.overview.drawing import totals
from berry_tui.tui.overview.rows import Rows
from berry_tui.tui.overview.table import Drawn, SessionTable, list_width
from berry_tui.tui.shared import Shared
from berry_tui.tui.sheets.sheet import edited
from berry_tui.tui.status import StatusLines
from berry_tui.tui.writing.outbox import Outbox

if TYPE_CHECKING:
    from berry_tui.tui.overview.detail import Detail
    from berry_tui.tui.requests.view import RequestView

RENAME_KEY, STOP_KEY, JOB_KEY = "ctrl+e", "ctrl+k", "+"
_HOLD_SECONDS = 0.08
"""How long the chat stays on the screen while the first rows have not come."""

Change = Literal["stop", "restart", "delete"]
_QUESTIONS: dict[Change, str] = {
    "stop": "Stop the work of “{}”, and pause its schedules?",
    "restart": "Stop what “{}” is doing, and start it again?",
    "delete": "Stop “{}” and delete all its text for good?",
}


class _Notices(StatusLines):
    def draw(self) -> list[Text]:
        return [*self.link_lines(), *self.notice_lines(), *self.progress_lines()]


class Overview(Part):
    DEFAULT_CSS = "Overview { height: 1fr; }"

    def __init__(
        self, shared: Shared, outbox: Outbox, reveal: Callable[[int, str], None], close: Callable[[], None]
    ) -> None:
        """`reveal` goes to an event of the session that has been opened, and marks a word there."""
        super().__init__(shared)
        self._outbox, self._reveal, self._close = outbox, reveal, close
        self._rows = Rows(self.session.client, self._rows_changed)
        self.table = SessionTable(shared, self._rows, self._open)
        self._top = Drawn(shared, self._top_lines)
        self._panes = Container(self.table)
        self._notices = _Notices(shared, [], bool, bool)
        self._detail: Detail | None = None
        self._making_detail = asyncio.Lock()
        self._confirming: tuple[Change, SessionInfo] | None = None
        self._renaming: SessionInfo | None = None
        self._new_title = ""
        self._wanted = ""
        """A job that was just started, to select when its row comes."""
        self._asked: RequestView | None = None
        """The request that was showing when the draft was begun."""

    def compose(self) -> ComposeResult:
        yield from (self._top, self._panes, self._notices)

    def on_mount(self) -> None:
        self.keep_doing(self._load)

    async def _load(self) -> None:
        with ExitStack() as held:
            # An empty frame would take as long to paint as the rows take to come.
            held.enter_context(self.app.batch_update())
            held.callback(asyncio.get_running_loop().call_later(_HOLD_SECONDS, held.close).cancel)
            await self._rows.load_first()
        # The first rows are painted before the selected session and the other rows are loaded.
        painted = asyncio.Event()
        self.table.call_after_refresh(painted.set)
        await painted.wait()
        await self._with_detail()
        await self._rows.follow()

    async def _with_detail(self) -> "Detail":
        async with self._making_detail:
            if not self._detail:
                from berry_tui.tui.overview.detail import Detail

                detail = Detail(self.shared, self.table)
                detail.display = False
                await self._panes.mount(detail)
                self._detail, detail.display = detail, True
                self.shared.redraw()
            return self._detail

    def release_draft(self) -> None:
        if self._detail:
            self._detail.release_draft()

    def _rows_changed(self) -> None:
        if self._wanted and self._on_table and self._rows.go_to(self._wanted):
            self._wanted = ""
        self.shared.redraw()

    @property
    def _on_table(self) -> bool:
        return self.app.focused in (self.table, None)

    def redraw(self) -> None:
        (columns, height), detail, selected = self.app.size, self._detail, self._rows.selected
        if detail:
            if detail.agents is not None and self.app.focused is self.table:
                detail.end_job()
            before = detail.info
            detail.show(selected.info if selected else None)
            if before and not (detail.info and detail.info.id == before.id):
                self._focus(self.table)  # Keys that were meant for one session must not reach another.
        self._notices.redraw()
        zoomed, beside = bool(detail and detail.zoomed), self.table.roomy
        room = height - 3 - self._notices.rows
        if beside:
            self.table.room = room
        elif detail and detail.card.entered:
            self.table.room = min(len(self._rows.entries), room // 6)
        else:
            self.table.room = max(1, min(len(self._rows.entries), room * 2 // 5))
        self._panes.styles.layout = "horizontal" if beside else "vertical"
        self.table.styles.width, self.table.styles.height = list_width(columns), self.table.room
        if detail and zoomed:
            detail.fit(columns, room + 1, beside=False)
        elif detail:
            size = (columns - list_width(columns), room) if beside else (columns, room - self.table.room)
            detail.fit(*size, beside=beside)
        self.table.display = not (detail and detail.zoomed)
        focused = self.app.focused
        in_view = focused and self in focused.ancestors and all(node.display for node in focused.ancestors_with_self)
        if self.app.app_focus and not in_view:  # Nothing has the focus while the terminal does not.
            self._focus(self.table)
        self.table.redraw()
        self._top.redraw()

    def _top_lines(self) -> list[Text]:
        palette, prompt = self.palette, None
        if self._renaming:
            prompt = Text.assemble(("Title: ", palette.heading), (self._new_title[-60:] + "▏", palette.text))
        elif self._confirming:
            change, info = self._confirming
            prompt = Text.assemble((_QUESTIONS[change].format(one_line(info.title or info.id, 24)), palette.error))
        first = totals(self._rows, self.session.client, self.app.size.width, palette)
        return [first, self.table.rule(prompt, joint=prompt is None)] if self.table.display else [first]

    def hints(self) -> list[Hint]:
        label, detail = self.key_label, self._detail
        back = label("interrupt")
        if self._renaming:
            return [("enter", "rename"), (back, "keep the title")]
        if self._confirming:
            key = {"stop": STOP_KEY, "restart": label("run"), "delete": label("decline")}[self._confirming[0]]
            return [(key, f"again to {self._confirming[0]} it"), ("any other key", "to leave it")]
        if detail and not self._on_table:
            if detail.card.entered:
                return detail.card.hints()
            if detail.agents is not None:
                return [(label("send"), "start it"), (label("next"), "next agent"), (back, "back")]
            if self.app.focused is detail.composer:
                return [(label("send"), "send"), (label("newline"), "newline"), (back, "back")]
            return [*detail.side.hints(), (label("tabs"), "shrink" if detail.zoomed else "full screen")]
        return self._table_hints()

    def _table_hints(self) -> list[Hint]:
        label, selected, job = self.key_label, self._rows.selected, [(JOB_KEY, "new job")] * (not self._rows.query)
        if not selected:
            return [*job, (label("interrupt"), "close")]
        hints = [("enter", "open"), (label("next"), "answer" if selected.info.requests else "write"), *job]
        hints += [(STOP_KEY, "stop"), (label("run"), "restart"), (label("interrupt"), "close")]
        hints += [(label("tabs"), "surfaces")] * bool(self._detail and self._detail.has_surfaces)
        hints += [(label("inbox"), "next that needs you"), (RENAME_KEY, "rename")]
        return [*hints, (label("decline"), "delete")]

    def search(self, query: str) -> None:
        self._rows.narrow(query)
        if len(query.strip()) > 1:
            self.keep_doing(self._rows.search_messages)

    def take_paste(self, text: str) -> bool:
        detail, self._asked, self._confirming = self._detail, None, None
        if self._renaming:
            self._new_title += one_line(text)
        elif not detail or self._on_table:
            self.search(self._rows.query + one_line(text))
        elif not (part := self._part_of(detail)) or not part.take_paste(text):
            self._focus(detail.composer)
            detail.composer.write(text)
            detail.writer.save()
        return True

    async def take_key(self, event: events.Key, action: str) -> bool:
        confirming, self._confirming, self._wanted = self._confirming, None, ""
        detail = self._detail
        if detail and detail.card.relay.takes(event, action, None):
            return True
        if self._renaming:
            self._title_key(self._renaming, event, action)
        elif confirming:
            if self._change_of(event, action) == confirming[0]:
                self._carry_out(*confirming)
        elif detail and not self._on_table:
            await self._detail_key(detail, event, action)
        else:
            await self._table_key(event, action)
        return True

    def _focus(self, widget: Widget) -> None:
        self.screen.set_focus(widget)

    def _part_of(self, detail: "Detail") -> Part | None:
        """The card or the surfaces, if they have the focus."""
        return detail.card if detail.card.entered else detail.side if self.app.focused is detail.side.surfaces else None

    def _change_of(self, event: events.Key, action: str) -> Change | None:
        if event.key == STOP_KEY:
            return "stop"
        return "restart" if action == "run" else "delete" if action == "decline" else None

    async def _table_key(self, event: events.Key, action: str) -> None:
        rows, selected = self._rows, self._rows.selected
        if event.key == "enter":
            self._open()
        elif action in ("interrupt", "clear", "sessions"):
            self._close()
            self._outbox.recover()
        elif action == "inbox":
            needing = [index for index, entry in enumerate(rows.entries) if entry.group == 0] or [rows.index]
            rows.index = next((index for index in needing if index > rows.index), needing[0])
        elif action == "help" or (typed(event) == "?" and not rows.query):
            self.shared.notices.tell(" · ".join(map(" ".join, self._table_hints())))
        elif typed(event) == JOB_KEY and not rows.query:
            (detail := await self._with_detail()).begin_job()
            self._focus(detail.composer)
        elif selected and action in ("next", "previous"):
            self._move_focus(await self._with_detail(), 1 if action == "next" else -1)
        elif action == "tabs" and self._detail:
            self._zoom(self._detail)
        elif selected and event.key == RENAME_KEY:
            self._renaming, self._new_title = selected.info, one_line(selected.info.title)
        elif selected and (change := self._change_of(event, action)):
            info = selected.info
            has_work = info.state in ("working", "waiting") or info.runs or info.requests or info.scheduled
            if change == "delete" or (has_work and not (change == "restart" and info.interrupted)):
                self._confirming = change, info
            else:
                self._carry_out(change, info)
        elif (query := edited(rows.query, event)) is not None:
            self.search(query)
        else:
            self.table.move_with(event, action, self.table.page)

    def _title_key(self, info: SessionInfo, event: events.Key, action: str) -> None:
        if event.key == "enter" and self._new_title.strip():
            self.shared.jobs.ask(Rename(info.id, self._new_title))
        if (title := edited(self._new_title, event)) is not None:
            self._new_title = title
        elif event.key == "enter" or action in ("interrupt", "clear"):
            self._renaming = None

    async def _detail_key(self, detail: "Detail", event: events.Key, action: str) -> None:
        part, composer, is_job = self._part_of(detail), detail.composer, detail.agents is not None
        if not composer.text:
            self._asked = detail.card.view if typed(event) else None
        if part and await part.take_key(event, action):
            return
        if action in ("interrupt", "clear", "sessions", "inbox"):
            self._back_to_table(detail)
        elif is_job and action in ("next", "previous"):
            detail.choose_agent(1 if action == "next" else -1)
        elif is_job and not action and (step := composer.history_step(event.key)):
            detail.choose_agent(step)
        elif action in ("next", "previous"):
            self._move_focus(detail, 1 if action == "next" else -1)
        elif action == "tabs":
            self._zoom(detail)
        elif action in ("page_up", "page_down"):
            (detail.transcript.page_up if action == "page_up" else detail.transcript.page_down)()
        elif not part and action in ("send", "queue"):
            self._submit(detail, queued=action == "queue")
        elif not part or typed(event):
            self._focus(composer)
            await composer.edit_with(event, action)
            detail.writer.save()

    def _back_to_table(self, detail: "Detail") -> None:
        detail.zoomed = False
        self._focus(self.table)

    def _zoom(self, detail: "Detail") -> None:
        if detail.zoomed:
            self._back_to_table(detail)
        elif detail.has_surfaces and detail.side.surfaces:
            detail.zoomed = True
            self._focus(detail.side.surfaces)

    def _move_focus(self, detail: "Detail", step: int) -> None:
        """The list, the request, the composer, the surfaces, and round again."""
        stops: list[Widget] = [] if detail.zoomed else [self.table]
        stops += [detail.card.entrance] if detail.card.request else []
        stops += [detail.composer]
        stops += [detail.side.surfaces] if detail.side.display and detail.side.surfaces else []
        position = next((index for index, stop in enumerate(stops) if stop is self.app.focused), 0)
        self._focus(stops[(position + step) % len(stops)])

    def _submit(self, detail: "Detail", *, queued: bool) -> None:
        asked, self._asked, text = self._asked, None, detail.composer.whole_text
        if not text.strip():
            return
        if detail.agents is not None:
            detail.writer.start_job(detail.agent, lambda job: self._started(detail, job))
        elif asked and (numbers := asked.numbered(text)):
            if detail.card.view is not asked:
                raise Failure("usage", "That request has closed. Enter again sends this as a message.")
            detail.composer.put("")
            detail.writer.save()
            detail.card.answer_by_numbers(numbers)
        elif detail.info:
            detail.writer.send(detail.info, queued=queued)
            detail.transcript.follow()

    def _started(self, detail: "Detail", job: str) -> None:
        if self.is_attached and detail.agents is not None and not detail.composer.text:
            self._back_to_table(detail)
            self._rows.narrow("")
            self._wanted = job
            self._rows_changed()

    def _open(self) -> None:
        if not (selected := self._rows.selected):
            return
        hit, word = selected.hit, "".join(re.findall(r"\w+", self._rows.query)[:1])
        self._close()
        self._outbox.open(selected.info.id, then=lambda: self._reveal(hit.seq, word) if hit else None)

    def _carry_out(self, change: Change, info: SessionInfo) -> None:
        async def carry_out() -> None:
            if change == "delete":
                await self.session.request(Delete(info.id))
                self._outbox.history.stop_browsing()
                self.shared.notices.tell("Deleted.")
            else:
                self.shared.notices.tell(await self.session.request((Halt if change == "stop" else Revive)(info.id)))

        if change == "delete" and self._detail:
            self._detail.composer.put("")
            self._detail.writer.save()
        self.shared.jobs.spawn(carry_out)
