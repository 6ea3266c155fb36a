"""The chat as a Textual app. It wires the parts together, and nothing that it wires knows of it."""

import gc
from collections.abc import Awaitable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from textual import events
from textual.app import App, ComposeResult
from textual.screen import Screen
from textual.theme import Theme

from berry_tui.base.failure import Failure
from berry_tui.base.text import count
from berry_tui.front.pastes import clean_paste
from berry_tui.protocol.client import Client
from berry_tui.protocol.commands import Focus, Open, WatchInbox
from berry_tui.tui.driver import LoopDriver
from berry_tui.tui.feed import FrameFeed
from berry_tui.tui.first_prompt import FirstPrompt
from berry_tui.tui.internals import DiscreetApp, chat_screen
from berry_tui.tui.keyboard import Keyboard
from berry_tui.tui.notices import Notices
from berry_tui.tui.parts import Parts
from berry_tui.tui.preferences import Preferences
from berry_tui.tui.session import ShownSession
from berry_tui.tui.shared import Jobs, Shared

if TYPE_CHECKING:
    from berry_tui.tui.commands import ScreenCommands

WARM_AFTER_SECONDS = 0.01
"""The pause before loading what the first reply will need, so that keys typed during start-up are echoed first."""


class ChatApp(DiscreetApp[Failure], inherit_bindings=False):
    """If the first `Open` is refused, the app exits with that `Failure`."""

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
        preferences: Preferences,
        *,
        pick_session: bool = False,
        opened: Awaitable[object] | None = None,
        prompt: FirstPrompt | None = None,
    ) -> None:
        """`opened` is the answer to `opening`, if that has been sent already. `prompt` has the terminal so far."""
        self.preferences = preferences
        super().__init__(driver_class=LoopDriver, ansi_color=True if self.preferences.colorless else None)
        self.register_theme(self.preferences.theme)
        self.set_reactive(App.theme, self.preferences.theme.name)
        self.stylesheet.set_variables(self.get_css_variables())
        self.session = ShownSession(client, opening)
        self.notices = Notices(self.redraw)
        self.jobs = Jobs(self, self.session, self.notices)
        self._shared = Shared(self.session, self.preferences, self.notices, self.jobs, self.redraw)
        self.parts = Parts(self._shared, lambda: self.keyboard.hints())
        self.keyboard: Keyboard = Keyboard(self._shared, self.parts, self.command)
        self._feed = FrameFeed(self._shared, self.parts.body, self.parts.outbox, lambda: self._commands.offer_models())
        self.session.on_frame, self.session.on_batch = self._feed.show, self._feed.end_batch
        self.session.finished.on_expiry = self.redraw
        if prompt:
            self.driver_class = partial(LoopDriver, prompt=prompt, bound=self.keyboard.bound)  # type: ignore[assignment]
        self._pick_session = pick_session
        self._opened = opened
        self._was_covered = False

    @cached_property
    def _commands(self) -> "ScreenCommands":
        from berry_tui.tui.commands import ScreenCommands

        parts = self.parts
        return ScreenCommands(
            parts.sheets,
            parts.body,
            parts.composer,
            parts.outbox,
            use_theme=self._use_theme,
            copy=self._copy,
            leave=self.exit,
            open_overview=parts.open_overview,
        )

    def get_default_screen(self) -> Screen[None]:
        return chat_screen()

    def compose(self) -> ComposeResult:
        yield from self.parts.from_the_start

    def on_mount(self) -> None:
        self.app_resume_signal.subscribe(self, self._resumed)
        if self.preferences.problems:
            self.notices.tell("\n".join(self.preferences.problems), error=True)
        if self._pick_session:
            self.parts.open_overview()
        # After the keys typed at the first prompt, whose Enter must not send a kept draft that nobody has seen.
        self.call_later(self._begin)

    def _begin(self) -> None:
        opening = self.session.opening
        self.jobs.spawn(self.session.listen)
        self.jobs.spawn(self._open_session)
        if not (self._pick_session or opening.session or opening.latest):
            self.parts.body.greet()
            with self.notices.reporting():
                self.parts.outbox.recover()

    async def _open_session(self) -> None:
        try:
            await (self._opened or self.session.client.request(self.session.opening))
        except Failure as failure:
            self.exit(failure)

    def on_ready(self) -> None:
        gc.freeze()
        gc.enable()
        self.set_timer(WARM_AFTER_SECONDS, self._warm)

    def _warm(self) -> None:
        from berry_tui.tui.requests.alerts import Alerts

        self._feed.alerts = Alerts(self, self._shared)
        self.jobs.after_earlier(lambda: self.session.request(WatchInbox()))
        self._feed.alerts.entitle()
        self._feed.follow_folder()
        self.parts.body.transcript.warm()

    def _resumed(self, _: object) -> None:
        if self._feed.alerts:
            self._feed.alerts.entitle_again()

    def on_unmount(self) -> None:
        self.parts.outbox.file.release()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            self.app_focus = True
            with self.notices.reporting():
                if isinstance(event, events.Key):
                    await self.keyboard.press(event)
                else:
                    self.keyboard.paste(clean_paste(event.text))
            return
        await super().on_event(event)
        if isinstance(event, events.Resize) and self.parts.composer.is_mounted:
            self.parts.body.greet()
            self.redraw()

    def watch_app_focus(self, focused: bool) -> None:
        self.notices.set_watched(focused)
        if self.session.id or not focused:  # The host takes a new window to have the focus.
            self.jobs.spawn(self._tell_focus)

    async def _tell_focus(self) -> None:
        await self.session.request(Focus(self.app_focus, covered=bool(self.parts.overview)))

    def redraw(self) -> None:
        if self.screen_stack and self.parts.composer.is_attached:
            self.parts.redraw()
            if self._was_covered != bool(self.parts.overview):
                self._was_covered = not self._was_covered
                # After a switch of session, or the one that is being left would count as read.
                self.call_later(self.jobs.after_earlier, self._tell_focus)
            if self._feed.alerts:
                self._feed.alerts.entitle()

    def command(self, line: str, from_composer: bool = False) -> None:
        self._commands.run(line, from_composer=from_composer)

    def notify(self, message: str, *, severity: str = "information", **_: Any) -> None:
        """Textual's toasts are shown as notices, so their text is never read as markup."""
        self.notices.tell(message, error=severity == "error")

    def _use_theme(self, theme: Theme) -> None:
        self.register_theme(theme)
        self.theme = theme.name
        self.preferences.use(theme)
        self.parts.body.greet()
        self.redraw()

    def _copy(self, text: str) -> None:
        self.copy_to_clipboard(text)
        self.notices.tell(f"Copied {count(len(text), 'character')}.")

    def on_text_selected(self) -> None:
        composer = self.parts.composer
        if text := self.screen.get_selected_text() or composer.folds.unfold(composer.selected_text):
            self._copy(text)

    def on_transcript_found(self) -> None:
        self.redraw()

    def on_descendant_focus(self) -> None:
        self.redraw()

    def on_header_inbox_wanted(self) -> None:
        self.parts.open_overview()

    def on_menu_command_chosen(self) -> None:
        self.keyboard.submit()
