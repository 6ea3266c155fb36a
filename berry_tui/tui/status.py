"""What stands between the conversation and the composer: the turn, waiting messages, progress and problems."""

import time
from collections.abc import Callable

from rich.style import Style
from rich.text import Text

from berry_tui.base.hints import aimed
from berry_tui.base.text import one_line
from berry_tui.base.values import Json
from berry_tui.front.wording import clock, size
from berry_tui.protocol.content import typed_text
from berry_tui.protocol.events import parent_of, run_of
from berry_tui.tui.lines import Lines, clipped, spinner, spread, wrapped
from berry_tui.tui.shared import Shared
from berry_tui.tui.transcript.calls import takes_turns
from berry_tui.tui.writing.drafts import Unsent

SHOWN_WAITING = 3
SLOW_COMMAND_SECONDS = 2


class StatusLines(Lines):
    def __init__(
        self, shared: Shared, unsent: list[Unsent], has_sheet: Callable[[], bool], has_reader: Callable[[], bool]
    ) -> None:
        """`unsent` is the outbox's own list. The functions say whether a list, or a task or a run, is open."""
        super().__init__(shared)
        self._unsent, self._has_sheet, self._has_reader = unsent, has_sheet, has_reader
        self.moving = False
        self._turn_began = 0.0
        self._timed_session = ""

    def draw(self) -> list[Text]:
        self.moving = False
        # The line of the turn stays when it is empty, so that a turn's start and end do not move the conversation.
        return [*self._problems(), *self.progress_lines(), *self._waiting(), *self._turn()] or [Text()]

    def link_lines(self) -> list[Text]:
        if not (link := self.session.link):
            return []
        if link.problem:
            is_told = aimed(link.problem.message) in self.shared.notices.text
            return [] if is_told else self._message("✗", link.problem.message, self.palette.error)
        lost = machine.name if (machine := self.session.client.machine) else "the background host"
        return self._message("◌", f"Lost {lost}. Reaching it again…", self.palette.warning)

    def notice_lines(self) -> list[Text]:
        notices, palette = self.shared.notices, self.palette
        mark, style = ("✗", palette.error) if notices.is_error else ("·", palette.muted)
        return self._message(mark, notices.text, style) if notices.text else []

    def _problems(self) -> list[Text]:
        session, palette, problem = self.session, self.palette, self.session.readiness.problem
        lines: list[Text] = []
        if session.link:
            lines = self.link_lines()
        elif session.owner:
            message = f"Read-only: process {session.owner} is running this session. /new starts another."
            lines = self._message("◌", message, palette.warning)
        elif problem and problem.code == "no_model":
            if not self._has_sheet() and not session.progress.label:
                lines = self._message("!", "There is no model yet. /model lists them.", palette.warning)
        elif problem and aimed(problem.message) not in self.shared.notices.text:
            lines = self._message("✗", problem.message, palette.error)
        return lines + self.notice_lines()

    def _message(self, mark: str, text: str, style: Style) -> list[Text]:
        width, height = self.app.size
        lines = wrapped(self.app.console, aimed(text), width - 5, max(2, height // 4))
        return [Text.assemble((f"  {' ' if index else mark} {line}", style)) for index, line in enumerate(lines)]

    def progress_lines(self) -> list[Text]:
        progress, palette, width = self.session.progress, self.palette, self.app.size.width
        if not progress.label:
            return []
        if not progress.total:
            self.moving = True
            return self._message(spinner(), one_line(progress.label, 500), palette.text)
        label = Text.assemble("  ", ("↓ ", palette.primary), (one_line(progress.label), palette.text))
        share = min(1, progress.done / progress.total)
        amount = Text.assemble((f"{size(progress.done)} of {size(progress.total)} · {share:.0%}", palette.muted))
        length = min(width, 80) - 6
        filled = round(share * length)
        bar = Text.assemble("    ", ("━" * filled, palette.primary), ("─" * (length - filled), palette.border))
        return [spread(label, amount, length + 4), bar]

    def _waiting(self) -> list[Text]:
        session = self.session
        waiting: list[tuple[Json, str]] = [
            (mail.content, "queued" if mail.queued else "waiting") for mail in session.waiting_mail
        ]
        waiting += [(message.content, "sending") for message in self._unsent if message.key not in session.state.keys]
        palette, width = self.palette, self.app.size.width
        lines = [
            clipped(
                Text.assemble((f"  ↳ {state}  ", palette.secondary), (one_line(typed_text(content)), palette.muted)),
                width - 1,
            )
            for content, state in waiting[-SHOWN_WAITING:]
        ]
        if len(waiting) > SHOWN_WAITING:
            lines.insert(0, Text.assemble((f"  ↳ {len(waiting) - SHOWN_WAITING} more", palette.secondary)))
        return lines

    def _turn(self) -> list[Text]:
        session, palette = self.session, self.palette
        state, run = session.state, session.state.main_run
        if not state.busy or not run or not session.live:
            self._turn_began = 0
            return []
        if not self._turn_began or self._timed_session != session.id:
            self._timed_session = session.id
            self._turn_began = next((s.started for s in state.streams.values() if s.shown), time.time())
        way = "the agent's own turn" if self._has_reader() else f"{self.key_label('interrupt')} to interrupt"
        command = None if self._has_reader() or state.requests else session.running_command(run.id)
        if command and time.time() - command.started > SLOW_COMMAND_SECONDS:
            way += f" · {self.key_label('background')} to background"
        stop = (way, palette.muted)
        if any(session.requests_in_turn()):
            return [Text.assemble(("  ? ", palette.warning), ("Waiting for you", palette.text), "  ", stop)]
        self.moving = True
        elapsed = (f"  {clock(time.time() - self._turn_began)} · ", palette.muted)
        return [
            Text.assemble("  ", (spinner(), palette.primary), (f" {self._doing(run.id)}", palette.text), elapsed, stop)
        ]

    def _doing(self, run: str) -> str:
        state = self.session.state
        if any(run_of(call) == run and not state.in_task(call) for call in state.delays):
            return "Waiting to try again"
        for stream in state.streams.values():
            if stream.shown:
                return "Writing" if stream.text else "Thinking"
        for work in reversed(state.work.values()):
            if work.id != run and run_of(work.id) == run and not any(owner.task for owner in state.lineage(work.id)):
                siblings = (one for one in state.work.values() if parent_of(one.id) == parent_of(work.id))
                first = next(filter(takes_turns, siblings)) if takes_turns(work) else work
                return one_line(first.label or f"Running {first.name}", 44)
        return "Working"
