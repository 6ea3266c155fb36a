"""The chat: it holds the parts, and redraws them when the session changes."""

import gc
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from textual import events
from textual.app import App, ComposeResult
from textual.theme import Theme
from textual.timer import Timer

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.protocol.client import Client
from berry_tui.protocol.commands import Command, Older, Open, WatchInbox
from berry_tui.tui.bars import MIN_COLUMNS, MIN_ROWS, Header, Hints, TooSmall
from berry_tui.tui.body import Body
from berry_tui.tui.feed import follow_frames
from berry_tui.tui.internals import paint_now
from berry_tui.tui.keyboard import Keyboard
from berry_tui.tui.lines import TICK_SECONDS
from berry_tui.tui.preferences import Preferences
from berry_tui.tui.session import Session
from berry_tui.tui.status import Status
from berry_tui.tui.themes import Palette
from berry_tui.tui.transcript.view import Transcript
from berry_tui.tui.welcome import welcome
from berry_tui.tui.wording import count
from berry_tui.tui.writing.composer import Composer
from berry_tui.tui.writing.outbox import Outbox

if TYPE_CHECKING:
    from berry_tui.tui.requests.alerts import Alerts
    from berry_tui.tui.requests.card import Card
    from berry_tui.tui.sheets.picker import Sheet
    from berry_tui.tui.writing.menu import Menu

WARM_AFTER_SECONDS = 0.05
"""Keys typed during start-up are echoed first."""
COLLECT_AFTER_OBJECTS = 10_000
"""At Python's 700, a long list or a large surface is searched for garbage many times while it is built."""


class ChatApp(App[Failure], inherit_bindings=False):
    """It exits with the `Failure` of a first `Open` that was refused."""

    TITLE = "Berry"
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = "Composer"
    CSS = """
    Screen { overflow: hidden; }
    Body { layout: horizontal; height: 1fr; }
    TextBox { height: auto; max-height: 40vh; background: $background; scrollbar-size: 0 0; }
    TextBox .text-area--cursor { color: $foreground; background: $background; text-style: reverse; }
    Composer { border: round $border-blurred; border-title-color: $primary; border-subtitle-color: $accent; }
    Composer.-permissive { border-subtitle-color: $warning; }
    Composer:focus { border: round $primary; }
    """

    def __init__(
        self,
        client: Client,
        opening: Open,
        home: Home,
        *,
        pick_session: bool = False,
        opened: Awaitable[object] | None = None,
    ) -> None:
        """`opened` is the answer to `opening`, if that has been sent already."""
        self.preferences = Preferences(home)
        super().__init__(ansi_color=True if self.preferences.colorless else None)
        self.register_theme(self.preferences.theme)
        self.set_reactive(App.theme, self.preferences.theme.name)
        self.stylesheet.set_variables(self.get_css_variables())
        self.palette = Palette(self.preferences.theme)
        self.keymap = self.preferences.keymap
        self.home = home
        self.session = Session(client, opening)
        self.outbox = Outbox(self)
        self.keyboard = Keyboard(self)
        self.header, self.body, self.status, self.hints = Header(), Body(), Status(), Hints()
        self.transcript, self.composer = Transcript(paged=True), Composer()
        self.card: Card | None = None
        self.picker: Sheet | None = None
        self.menu: Menu | None = None
        self.alerts: Alerts | None = None
        self._too_small: TooSmall | None = None
        self._ticker: Timer | None = None
        self._pick_session = pick_session
        self._opened = opened

    def compose(self) -> ComposeResult:
        yield from (self.header, self.body, self.status, self.composer, self.hints)

    def on_mount(self) -> None:
        self.tell("\n".join(self.preferences.problems), error=True)
        if self._pick_session:
            self.command("/sessions")
        # After the keys typed at the first prompt, whose Enter must not send a kept draft that nobody has seen.
        self.call_later(self._begin)

    def _begin(self) -> None:
        opening = self.session.opening
        self.spawn(follow_frames(self))
        self.spawn(self._open_session())
        if not (self._pick_session or opening.session or opening.latest):
            self.greet()
            with self.reporting():
                self.outbox.recover()

    async def _open_session(self) -> None:
        try:
            await (self._opened or self.session.client.request(self.session.opening))
        except Failure as failure:
            self.exit(failure)

    def on_ready(self) -> None:
        gc.freeze()
        gc.set_threshold(COLLECT_AFTER_OBJECTS)
        gc.enable()
        self.set_timer(WARM_AFTER_SECONDS, self._warm)

    def _warm(self) -> None:
        from berry_tui.tui.requests.alerts import Alerts

        self.alerts = Alerts(self, self.session)
        self.when_attached(lambda _: self.session.client.request(WatchInbox()))
        self.alerts.entitle()
        self.transcript.warm()

    def on_unmount(self) -> None:
        self.outbox.file.release()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            self.app_focus = True
            with self.reporting():
                if isinstance(event, events.Key):
                    await self.keyboard.press(event)
                else:
                    self.keyboard.paste(event.text)
            return
        await super().on_event(event)
        if isinstance(event, events.Resize) and self.composer.is_mounted:
            self.greet()
            self.redraw()

    @property
    def cramped(self) -> bool:
        return self.size.width < MIN_COLUMNS or self.size.height < MIN_ROWS

    @property
    def spare_rows(self) -> int:
        """What is left for a card or a list, inside its frame, with one row of the conversation in view."""
        composer = min(self.composer.wrapped_document.height + 2, self.size.height * 2 // 5)
        return self.size.height - self.header.rows - self.status.rows - composer - self.hints.rows - 3

    @property
    def list_rows(self) -> int:
        return self.spare_rows - (self.card.FOLDED_ROWS if self.card and self.card.request else 0)

    def redraw(self) -> None:
        """Bring everything but the transcript up to date. A part that has not changed paints nothing."""
        if not self.screen_stack or not self.composer.is_attached:
            return
        if not self.card and self.session.has_questions:
            from berry_tui.tui.requests.card import Card

            self.card = Card()
            self.screen.mount(self.card, after=self.status)
        if self.cramped and not self._too_small:
            self._too_small = TooSmall()
            self.screen.mount(self._too_small)
        if self._too_small:
            self._too_small.display = self.cramped
        self.body.update()
        self.status.redraw()
        if self.card:
            self.card.update()
        in_view = self.focused and all(node.display for node in self.focused.ancestors_with_self)
        if self.app_focus and (self.cramped or not in_view):
            self.screen.set_focus(self.composer)
        for part in (self.header, self.picker, self.menu, self.composer, self.hints, self._too_small):
            if part:
                part.redraw()
        if self.alerts:
            self.alerts.entitle()
        self._keep_time()

    def _keep_time(self) -> None:
        moving = self.status.moving or self.body.moving
        if moving and not self._ticker:
            self._ticker = self.set_interval(TICK_SECONDS, self._tick)
        elif self._ticker and not moving:
            self._ticker.stop()
            self._ticker = None

    def _tick(self) -> None:
        self.status.redraw()
        paint_now(self.status)
        self.body.tick()

    def draft_changed(self) -> None:
        draft = self.composer.text
        self.outbox.save()
        if not self.menu and (draft.startswith("/") or "@" in draft):
            from berry_tui.tui.writing.menu import Menu

            self.menu = Menu()
            self.screen.mount(self.menu, before=self.composer)
        if self.menu:
            self.menu.follow()
        if self.card:
            self.card.redraw()
        self.composer.redraw()
        self.hints.redraw()

    def greet(self) -> None:
        self.transcript.set_welcome(welcome(self.session, self.palette, self.console, self.size.width))

    def tell(self, text: str, *, error: bool = False) -> None:
        """Show a notice by the composer. An error stays until the next message; anything else until the next key."""
        self.status.notice, self.status.notice_is_error = text, error
        self.status.redraw()

    def notify(self, message: str, *, severity: str = "information", **_: Any) -> None:
        """A widget's toast is a notice too, and so never markup."""
        self.tell(message, error=severity == "error")

    @contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except Failure as failure:
            self.tell(failure.message, error=True)

    async def reported(self, work: Awaitable[object]) -> None:
        with self.reporting():
            await work

    def spawn(self, work: Awaitable[object]) -> None:
        self.run_worker(self.reported(work))

    def ask(self, command: Command[Any]) -> None:
        self.spawn(self.session.client.request(command))

    def when_attached(self, work: Callable[[str], Awaitable[object]]) -> None:
        """Do something with the session's id. It waits for what was entered before, and holds up nothing after."""

        async def attached() -> None:
            async with self.outbox.in_turn() as session:
                pass
            await self.reported(work(session))

        # Not called yet: a worker that is cancelled before it starts would leave a coroutine never awaited.
        self.run_worker(attached)  # type: ignore[arg-type]

    def command(self, line: str) -> None:
        from berry_tui.tui.commands.table import run_command

        run_command(self, line)

    def open_sheet(self, sheet: "Sheet", *, focus: bool = True) -> None:
        self.close_sheet()
        self.picker = sheet
        self.screen.mount(sheet, before=self.composer)
        if focus:
            self.screen.set_focus(sheet)
        self.redraw()

    def close_sheet(self, *, chosen: bool = False) -> None:
        if sheet := self.picker:
            self.picker = None
            self.screen.set_focus(self.composer)
            sheet.remove()
            if not chosen:
                sheet.dismissed()
            self.redraw()

    def use_theme(self, theme: Theme) -> None:
        self.register_theme(theme)
        self.theme, self.palette = theme.name, Palette(theme)
        self.greet()
        self.redraw()

    def copy(self, text: str) -> None:
        self.copy_to_clipboard(text)
        self.tell(f"Copied {count(len(text), 'character')}.")

    def on_text_selected(self) -> None:
        if text := self.screen.get_selected_text() or self.composer.selected_text:
            self.copy(text)

    def on_transcript_found(self) -> None:
        self.redraw()

    def on_descendant_focus(self) -> None:
        self.redraw()

    def on_transcript_older_wanted(self, wanted: Transcript.OlderWanted) -> None:
        async def fetch(session: str) -> None:
            page = await self.session.client.request(Older(session, wanted.before))
            if session == self.session.id:
                self.transcript.prepend(page, wanted.before)
                self.redraw()

        self.spawn(fetch(self.session.id))
