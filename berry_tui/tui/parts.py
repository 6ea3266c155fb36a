"""The parts of the chat's screen: how they are wired, when each is first made, and how they share the rows."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from textual.timer import Timer
from textual.widget import Widget

from berry_tui.base.text import one_line
from berry_tui.tui.bars import MIN_COLUMNS, MIN_ROWS, Header, Hints, TooSmall
from berry_tui.tui.body import Body
from berry_tui.tui.internals import paint_now
from berry_tui.tui.lines import TICK_SECONDS, Hint
from berry_tui.tui.shared import Shared
from berry_tui.tui.sheets.sheet import Sheets
from berry_tui.tui.status import StatusLines
from berry_tui.tui.writing.composer import Composer
from berry_tui.tui.writing.outbox import Outbox

if TYPE_CHECKING:
    from berry_tui.tui.overview.view import Overview
    from berry_tui.tui.requests.card import Card
    from berry_tui.tui.writing.menu import Menu


class Parts:
    def __init__(self, shared: Shared, hints: Callable[[], list[Hint]]) -> None:
        """`hints` gives the keys to name on the last line."""
        self._shared = shared
        self.composer = Composer(shared.preferences, self.draft_changed)
        self.outbox = Outbox(shared, self.composer)
        self.sheets = Sheets(shared, self.composer, self._list_rows)
        self.body = Body(shared, self.composer)
        self.status = StatusLines(
            shared, self.outbox.unsent, lambda: bool(self.sheets.current), lambda: bool(self.body.reader)
        )
        self._header, self._hints = Header(shared, self.body), Hints(shared, hints)
        self.card: Card | None = None
        self.menu: Menu | None = None
        self.overview: Overview | None = None
        self._covered: list[Widget] = []
        """What the overview has taken the place of."""
        self.ticker: Timer | None = None
        """It runs only while something on the screen moves."""
        self._too_small: TooSmall | None = None

    @property
    def from_the_start(self) -> tuple[Widget, ...]:
        return self._header, self.body, self.status, self.composer, self._hints

    @property
    def cramped(self) -> bool:
        width, height = self.composer.app.size
        return width < MIN_COLUMNS or height < MIN_ROWS

    def open_overview(self, words: str = "") -> None:
        from berry_tui.tui.overview.view import Overview

        self.sheets.close()
        if not self.overview:
            self.overview = Overview(self._shared, self.outbox, self.body.transcript.reveal, self.close_overview)
            self.composer.screen.mount(self.overview, before=self._hints)
        self.overview.search(words)
        self._shared.redraw()

    def close_overview(self) -> None:
        if overview := self.overview:
            overview.release_draft()
            self.overview, overview.display = None, False
            overview.remove()
            while self._covered:
                self._covered.pop().display = True
            self.composer.screen.set_focus(self.composer)
            self._shared.redraw()

    def redraw(self) -> None:
        """Bring everything but the transcript up to date."""
        if self.cramped and not self._too_small:
            self._too_small = TooSmall(self._shared)
            self.composer.screen.mount(self._too_small)
        if self._too_small:
            self._too_small.display = self.cramped
            self._too_small.redraw()
        if self.overview:
            self._redraw_overview(self.overview)
        else:
            self._redraw_chat()
        self._hints.redraw()
        self._keep_time()

    def _redraw_overview(self, overview: "Overview") -> None:
        for part in self.composer.screen.children:
            if part.display and part not in (overview, self._hints, self._too_small):
                part.display = False
                self._covered.append(part)
        overview.redraw()

    def _redraw_chat(self) -> None:
        app, screen = self.composer.app, self.composer.screen
        if not self.card and self._shared.session.has_questions:
            from berry_tui.tui.requests.card import Card

            self.card = Card(self._shared, self.composer, self.outbox.send, self._spare_rows, self._is_crowded)
            screen.mount(self.card, after=self.status)
        self.body.update()
        self.status.redraw()
        if self.card:
            self.card.update()
        in_view = app.focused and all(node.display for node in app.focused.ancestors_with_self)
        if app.app_focus and (self.cramped or not in_view):
            screen.set_focus(self.composer)
        self.composer.display = not self.body.zoomed or app.focused is self.composer or bool(self.composer.text)
        for part in (self._header, self.sheets.current, self.menu):
            if part:
                part.redraw()
        self._entitle_composer()

    def draft_changed(self) -> None:
        draft = self.composer.text
        self.outbox.save()
        if not self.menu and (draft.startswith("/") or "@" in draft or "＠" in draft):
            from berry_tui.tui.writing.menu import Menu

            self.menu = Menu(self._shared, self.composer, self._list_rows)
            self.composer.screen.mount(self.menu, before=self.composer)
        if self.menu:
            self.menu.follow()
        if self.card:
            self.card.redraw()
        self._entitle_composer()
        self._hints.redraw()

    def _entitle_composer(self) -> None:
        task = self.body.addressee
        title = f"to {one_line(task.title, 40)}" if task else ""
        if (review := self.body.review) and review.comment_on:
            title = f"comment on {one_line(review.comment_on, 60)}"
        self.composer.entitle(title, self._shared.session.state.settings.mode)

    def _spare_rows(self) -> int:
        """What is left for a card or a list, inside its frame, with one row of the conversation in view."""
        height = self.composer.app.size.height
        composer = min(self.composer.wrapped_document.height + 2, height * 2 // 5)
        return height - self._header.rows - self.status.rows - composer - self._hints.rows - 3

    def _list_rows(self) -> int:
        return self._spare_rows() - (self.card.FOLDED_ROWS if self.card and self.card.request else 0)

    def _is_crowded(self) -> bool:
        """The person is looking at a list, a tab or the review, which needs the rows more than the card does."""
        return bool(
            self.sheets.current or self.body.review or (self.menu and self.menu.matches) or self.body.tab != "chat"
        )

    def _keep_time(self) -> None:
        moving = not self.overview and (self.status.moving or self.body.moving)
        if moving and not self.ticker:
            self.ticker = self.composer.app.set_interval(TICK_SECONDS, self._tick)
        elif self.ticker and not moving:
            self.ticker.stop()
            self.ticker = None

    def _tick(self) -> None:
        self.status.redraw()
        paint_now(self.status, only_content=True)
        self.body.tick()
