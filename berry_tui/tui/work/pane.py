"""The work pane: the live tree of what goes on in the background. Only the rows in view are drawn."""

from collections.abc import Callable

from rich.text import Text
from textual import events

from berry_tui.base.text import one_line
from berry_tui.front.wording import moment, period
from berry_tui.protocol.commands import Cancel, ChangeSchedule, Dismiss
from berry_tui.protocol.content import content_text
from berry_tui.protocol.values import Schedule
from berry_tui.protocol.work import Work
from berry_tui.tui.lines import Hint, spinner, spread, wrapped
from berry_tui.tui.listing import Listing, list_line, window
from berry_tui.tui.shared import Shared
from berry_tui.tui.work.rows import WorkRow, work_facts, work_rows

_UNKNOWN = "It was cut short, and may have happened. Check before you repeat it."
_ENDINGS = {"working": "cancel", "asking": "cancel", "unknown": "dismiss", "schedule": "delete", "ended": "dismiss"}
_SUBJECT_CELLS = 11


class WorkPane(Listing):
    FITS_LINES = False

    def __init__(self, shared: Shared, open_task: Callable[[Work], None], open_run: Callable[[str], None]) -> None:
        super().__init__(shared)
        self._open_task, self._open_run = open_task, open_run
        self.tree_rows: list[WorkRow] = []
        self._confirming = ""

    @property
    def length(self) -> int:
        return len(self.tree_rows)

    @property
    def moving(self) -> bool:
        return self.session.live and any(row.activity == "working" for row in self.tree_rows)

    @property
    def natural_height(self) -> int:
        return len(self.tree_rows) + 1 + len(self._footnote())

    def update(self) -> None:
        selected = self.tree_rows[self.index].call if self.tree_rows else ""
        ended = [WorkRow(call, "", "ended") for call in reversed(self.session.finished.kept)]
        before, self.tree_rows = self.tree_rows, work_rows(self.session.state) + ended
        if self.tree_rows == before and self.moving and self.app.focused is not self:
            return  # The next tick draws it.
        nearest = max(0, min(self.index, len(self.tree_rows) - 1))
        self.index = next((index for index, row in enumerate(self.tree_rows) if row.call == selected), nearest)
        self.redraw()

    def draw(self) -> list[Text]:
        width, height = self.size
        if not self.tree_rows or not width:
            return []
        palette, footnote = self.palette, self._footnote()
        shown = window(self.index, len(self.tree_rows), max(1, height - 1 - len(footnote)))
        place = f"{shown.start + 1}–{shown.stop} of {len(self.tree_rows)} " if len(shown) < len(self.tree_rows) else ""
        title = Text.assemble((" Work", palette.heading if self.app.focused is self else palette.strong))
        return [spread(title, Text.assemble((place, palette.muted)), width), *map(self._line, shown), *footnote]

    @property
    def _row(self) -> WorkRow | None:
        return self.tree_rows[self.index] if self.tree_rows else None

    def _footnote(self) -> list[Text]:
        """More about the selected row."""
        if self.app.focused is not self or not (row := self._row):
            return []
        session = self.session
        if row.activity == "unknown":
            texts = [session.state.unknown[row.call].value or "", _UNKNOWN]
        elif row.activity == "schedule":
            texts = [_timing(session.state.schedules[row.call])]
        elif done := session.finished.kept.get(row.call):
            failed = done.end.error if done.end.error and done.end.error.message != done.end.note else None
            outcome = failed.message if failed else content_text(done.end.value)
            texts = [done.work.subject, one_line(outcome, 400), done.end.note]
        else:
            tails = (tail for call, tail in session.tails.items() if f"{call}.".startswith(f"{row.call}."))
            last = next(tails, "").rstrip().rpartition("\n")[2]
            texts = [session.state.work[row.call].subject, last and f"│ {last}"]
        lines = [line for text in texts if text for line in wrapped(self.app.console, text, self.size.width - 4, 3)]
        return [Text.assemble((f"  {line}", self.palette.muted)) for line in ["", *lines] if lines]

    def _line(self, index: int) -> Text:
        row, palette, state = self.tree_rows[index], self.palette, self.session.state
        if row.activity == "unknown":
            name, subject = state.unknown[row.call].name, state.unknown[row.call].value or ""
            mark, facts = ("!", palette.error), ("outcome unknown", palette.error)
        elif row.activity == "schedule":
            schedule = state.schedules[row.call]
            name, subject, style = schedule.name, "", palette.error if schedule.status == "failed" else palette.muted
            mark = ("◷", palette.accent if schedule.status == "active" else style)
            facts = (_next_start(schedule), style)
        elif done := self.session.finished.kept.get(row.call):
            name, subject = done.work.title, _subject(done.work)
            sign, word = done.outcome
            mark = (sign, {"✓": palette.success, "✗": palette.error}.get(sign, palette.muted))
            facts = (f"{word}  {work_facts(done.work, done.end.at)[-1]}", palette.muted)
        else:
            work = state.work[row.call]
            name, subject = work.title, _subject(work)
            name += f" › {work.position}" * (work.position not in ("", work.name))
            if row.activity == "asking":
                mark, facts = ("?", palette.warning), ("needs you", palette.warning)
            elif row.call in state.delays:
                mark, facts = ("◷", palette.warning), ("waiting", palette.warning)
            else:
                mark = (spinner() if self.session.live else "◌", palette.primary)
                facts = (self._facts(row), palette.muted)
        if row.call == self._confirming:
            facts = (f"{_ENDINGS[row.activity]} it?", palette.error)
        selected = index == self.index and self.app.focused is self
        left = Text.assemble((row.branch, palette.border), mark)
        left.append(f" {one_line(name)}", palette.muted if row.activity == "ended" else palette.text)
        if self.size.width - left.cell_len - len(facts[0]) > _SUBJECT_CELLS:
            left.append(f" {subject}", palette.muted)
        right = Text.assemble(facts, " ")
        return list_line(left, right, self.size.width, palette, selected=selected, target=row.call)

    def _facts(self, row: WorkRow) -> str:
        state = self.session.state
        work, stream = state.work[row.call], state.streams.get(row.stream)
        facts = work_facts(work)
        used = len(row.branch + work.title + work.subject[:16] + "  ".join(facts))
        if stream and used + 18 <= self.size.width:
            facts.insert(0, "writing" if stream.text else "thinking")
        return "  ".join(facts)

    def hints(self) -> list[Hint]:
        label = self.key_label
        if not (row := self._row):
            return []
        if self._confirming:
            verb = "delete it" if row.activity == "schedule" else "cancel it and all it owns"
            return [(label("decline"), f"again to {verb}"), ("any other key", "to keep it")]
        hints = [("enter", "open"), (label("run"), "path")] if row.activity in ("working", "asking", "ended") else []
        if schedule := self._schedule(row):
            hints = [("enter", "pause" if schedule.status == "active" else "resume")]
        hints.append((label("decline"), _ENDINGS[row.activity]))
        return [("↑↓", "select"), *hints, (label("interrupt"), "back"), (label("next"), "next")]

    def _work(self, row: WorkRow) -> Work | None:
        done = self.session.finished.kept.get(row.call)
        return done.work if done else self.session.state.work.get(row.call)

    def _schedule(self, row: WorkRow) -> Schedule | None:
        return self.session.state.schedules.get(row.call) if row.activity == "schedule" else None

    async def take_key(self, event: events.Key, action: str) -> bool:
        confirming, self._confirming = self._confirming, ""
        ask, session = self.shared.jobs.ask, self.session.id
        if not (row := self._row):
            return False
        schedule = self._schedule(row)
        if action == "decline" and row.activity == "unknown":
            ask(Dismiss(session, row.call))
        elif action == "decline" and row.activity == "ended":
            self.session.finished.forget(row.call)
        elif action == "decline" and confirming == row.call:
            ask(ChangeSchedule(session, row.call, "delete") if schedule else Cancel(session, row.call))
        elif action == "decline":
            self._confirming = row.call
        elif event.key == "enter" and schedule:
            ask(ChangeSchedule(session, row.call, "pause" if schedule.status == "active" else "resume"))
        elif event.key == "enter" and (work := self._work(row)):
            self._open_task(work)
        elif action == "run" and not schedule:
            self._open_run(row.call)
        else:
            return self.move_with(event, action, self.size.height - 1)
        return True

    def clicked(self, target: int | str) -> None:
        self.index = next((index for index, row in enumerate(self.tree_rows) if row.call == target), self.index)
        self.shared.redraw()

    def on_click(self, event: events.Click) -> None:
        if event.chain == 2 and self._row and (work := self._work(self._row)):
            self._open_task(work)


def _subject(work: Work) -> str:
    return "" if work.subject.startswith(work.name.rstrip("…")) else work.subject


def _next_start(schedule: Schedule) -> str:
    if schedule.status != "active":
        return schedule.status
    if schedule.trigger and not schedule.running:
        return "listening" if schedule.trigger.webhook else "watching"
    return f"next {moment(schedule.next)}" if schedule.next else "running"


def _timing(schedule: Schedule) -> str:
    timing = f"Every {period(schedule.interval)}" if schedule.interval else "Once"
    timing = f"Cron {schedule.cron} {schedule.timezone}".strip() if schedule.cron else timing
    timing = f"On {one_line(schedule.trigger.origin)}" if schedule.trigger else timing
    return timing + f" · {schedule.failures} failed in a row" * bool(schedule.failures)
