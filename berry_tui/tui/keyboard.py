"""Where each key goes, and which keys the last line names.

Keys are handled here one at a time, in the order pressed. Were they posted to widgets, a fast `hello⏎` could be sent
before its letters arrived, and letters after a key that moves the focus could reach the widget that had it.
"""

import re
from typing import TYPE_CHECKING, Protocol

from textual import events
from textual.widget import Widget

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.front.shell_lines import Written, rewritten
from berry_tui.protocol.commands import Background, Interrupt
from berry_tui.tui.bars import NEARLY_FULL
from berry_tui.tui.driver import suspend
from berry_tui.tui.internals import is_painted, paint_now
from berry_tui.tui.keys import typed
from berry_tui.tui.lines import Hint, Part
from berry_tui.tui.parts import Parts
from berry_tui.tui.shared import Shared
from berry_tui.tui.writing.composer import EDITS

if TYPE_CHECKING:
    from berry_tui.tui.requests.view import RequestView

_COMMAND = re.compile(r"/[a-z][\w.-]*(:\S+)?(\s|$)")
_LONGEST_DROP = 8192
_TERMINAL_KEYS = ("ctrl+z", "ctrl+l")


class RunCommand(Protocol):
    def __call__(self, line: str, from_composer: bool = False) -> None: ...


class Keyboard:
    def __init__(self, shared: Shared, parts: Parts, command: RunCommand) -> None:
        self._shared, self._session, self._notices = shared, shared.session, shared.notices
        self._parts, self._composer, self._body = parts, parts.composer, parts.body
        self._command = command
        self.bound = {*shared.preferences.keymap.actions, *EDITS}
        """The names of the keys that do something."""
        self._quitting = False
        """The last key cleared the draft, and the same again will quit."""
        self._going_back = False
        """The last key was an escape that had nothing to do, and another will offer the messages to edit."""
        self._asked: RequestView | None = None
        """The request that was showing when the draft was begun."""

    @property
    def _focused_part(self) -> Part | None:
        """The part that takes the keys, unless the composer does."""
        focused = self._composer.app.focused
        if focused is None or focused is self._composer:
            return None
        parts = [node for node in focused.ancestors_with_self if isinstance(node, Part)]
        return next((part for part in parts if type(part).hints is not Part.hints), None)

    async def press(self, event: events.Key) -> None:
        card, action = self._parts.card, self._shared.preferences.keymap.actions.get(event.key, "")
        if (overview := self._parts.overview) and action != "quit" and (action or event.key not in _TERMINAL_KEYS):
            self._notices.key_pressed()
            try:
                await overview.take_key(event, action)
            finally:
                self._shared.redraw()
            return
        if card and card.relay.takes(event, action, card.view if card.entered else None):
            self._shared.redraw()
            return
        if not self._composer.text:
            self._asked = card.view if card and typed(event) and not card.folded else None
        part = self._focused_part
        keeps_border = self._composer.has_focus and is_painted(self._composer)
        quitting, self._quitting = self._quitting, False
        going_back, self._going_back = self._going_back, False
        if (task := self._body.task_view) and task.confirming and action != "decline":
            task.confirming = False
        self._notices.key_pressed()
        if event.key == "ctrl+z" and not action:
            suspend(self._composer.app)
        elif event.key == "ctrl+l" and not action:
            self._composer.screen.refresh(layout=True)
        elif overview:
            self._act(action)
        elif part and await part.take_key(event, action):
            self._shared.redraw()
        elif not part and await self._compose(event, action):
            paint_now(self._composer, only_content=keeps_border)
            self._parts.draft_changed()
        elif part and typed(event):
            self._focus(self._composer)
            await self._composer.edit_with(event, action)
            self._parts.draft_changed()
            self._shared.redraw()
        elif action == "clear" and quitting:
            self._command("/quit")
        elif action == "interrupt" and going_back:
            self._command("/edit")
        else:
            self._act(action)
            self._shared.redraw()

    def paste(self, text: str) -> None:
        if self._parts.card:
            self._parts.card.relay.stop(writing=True)
        composer, part, self._asked = self._composer, self._parts.overview or self._focused_part, None
        self._notices.key_pressed()
        card = self._parts.card
        if card and card.request and card.request.link and text.lstrip().startswith("http://") and not composer.text:
            part = card  # It is where the browser has ended, which is not for the model.
            self._focus(card)
        if not part or not part.take_paste(text):
            self._focus(composer)
            in_command = composer.shell or composer.text.startswith("/")
            if "/" in text and len(text) < _LONGEST_DROP and not in_command:
                from berry_tui.tui.writing.attachments import dropped_images

                if mentions := dropped_images(text):
                    row, column = composer.cursor_location
                    text = " " * bool(composer.document[row][:column][-1:].strip()) + mentions
            composer.write(text)
            self._parts.draft_changed()
        self._shared.redraw()

    def submit(self, *, queued: bool = False) -> None:
        text, shell = self._composer.written
        if text.strip() == ("!" if shell else ""):
            return
        card, asked, self._asked = self._parts.card, self._asked, None
        numbers = asked.numbered(text) if asked and not queued else []
        if numbers and card and card.view is not asked:
            self._notices.tell("That request has closed. Enter again sends this as a message.")
            return
        self._notices.clear()
        self._composer.put("")
        if numbers and card:
            card.answer_by_numbers(numbers)
            self._parts.draft_changed()
        elif (review := self._body.review) and review.comment_on and not shell:
            self._parts.outbox.send(text.strip(), queued=queued, quote=review.quote)
            self._notices.tell(f"Sent your comment on {review.comment_on}.")
            review.resume()
        elif _COMMAND.match(text):
            try:
                self._command(text, from_composer=True)
            except Failure as failure:
                self._composer.put(text)
                self._notices.tell(failure.message, error=True)
            self._parts.draft_changed()
        else:
            self._send(text.strip(), shell=shell, queued=queued)
        self._shared.redraw()

    def hints(self) -> list[Hint]:
        parts, label = self._parts, self._shared.preferences.keymap.label
        if self._quitting:
            return [(label("clear"), "again to quit")]
        if part := parts.overview or self._focused_part:
            widens = not parts.overview and self._body.can_zoom and parts.composer.app.focused is self._body.surfaces
            return [*part.hints(), *[(label("tabs"), "shrink" if self._body.zoomed else "full screen")] * widens]
        if parts.menu and parts.menu.matches:
            return parts.menu.hints()
        if self._going_back:
            return [(label("interrupt"), "again to edit one of your messages")]
        if (asked := self._asked) and (numbers := asked.numbered(self._composer.text)):
            labels = one_line(", ".join(asked.options[index].label for index in numbers), 50)
            return [(label("send"), f"answer “{labels}”"), (label("clear"), "clear")]
        if (review := self._body.review) and review.comment_on:
            return [(label("send"), "send the comment"), (label("newline"), "newline"), (label("interrupt"), "back")]
        if review and not self._composer.text:
            return [(label("next"), "go to the changes"), (label("interrupt"), "close them")]
        hints: list[Hint] = []
        if parts.sheets.current:
            hints.append((label("next"), "choose"))
        elif parts.card and parts.card.request:
            hints.append((label("next"), "answer"))
        if task := self._body.task_view:
            return [*hints, *[(label("send"), "send")] * bool(self._composer.text), *task.keys()]
        if self._composer.shell:
            return [*hints, (label("send"), "run it and share the output"), (label("clear"), "clear")]
        if not self._composer.text:
            return self._idle_hints(hints)
        busy = self._session.state.busy
        hints += [(label("send"), "steer"), (label("queue"), "queue")] if busy else [(label("send"), "send")]
        return [*hints, (label("newline"), "newline"), (label("editor"), "editor"), (label("clear"), "clear")]

    def _idle_hints(self, hints: list[Hint]) -> list[Hint]:
        session, label = self._session, self._shared.preferences.keymap.label
        if session.waiting_mail:
            hints.append((label("take_back"), "edit what waits"))
        if session.state.failed and not session.state.busy:
            hints.append(("/retry", "ask again"))
        if session.waiting_elsewhere:
            hints.append((label("inbox"), "what needs you"))
        if session.context_share >= NEARLY_FULL:
            hints.append(("/compact", "free context"))
        if self._body.tabbed:
            hints.append((label("tabs"), "shrink" if self._body.zoomed else "next tab"))
        elif self._body.side_width and not hints:
            hints += [(label("next"), "side pane"), *[(label("tabs"), "full screen")] * self._body.can_zoom]
        hints += [("/", "commands"), ("@", "files"), ("?", "keys")]
        if session.stored:
            hints.append((label("details"), "details"))
        return [*hints, (label("sessions"), "overview"), (label("quit"), "quit")]

    def _focus(self, widget: Widget) -> None:
        self._composer.screen.set_focus(widget)

    def _send(self, text: str, *, shell: bool, queued: bool) -> None:
        body = self._body
        if not (task := None if shell else body.addressee):
            body.close_reader()
        self._parts.outbox.send(text, queued=queued, kind="shell" if shell else "message", to=task.id if task else "")
        body.conversation.search("")
        body.conversation.follow()
        body.show_tab("chat")
        if (sheet := self._parts.sheets.current) and self._session.needs_model:
            self._focus(sheet)

    async def _compose(self, event: events.Key, action: str) -> bool:
        composer, menu, history = self._composer, self._parts.menu, self._parts.outbox.history
        if composer.app.focused is not composer:
            self._focus(composer)
        if menu and await menu.take_key(event, action):
            return True
        if action in ("send", "queue"):
            self.submit(queued=action == "queue")
        elif event.character == "?" and not composer.text:
            self._command("/help")
        elif (step := composer.history_step(event.key)) and not action:
            if (entry := history.step(self._session.id, composer.whole_text, step, shell=composer.shell)) is not None:
                composer.written = Written(entry, history.is_on_shell_line)
        else:
            return await composer.edit_with(event, action)
        return True

    def _act(self, action: str) -> None:
        body = self._body
        match action:
            case "interrupt":
                self._back()
            case "next" | "previous":
                self._move_focus(1 if action == "next" else -1)
            case "tabs" if body.can_zoom:
                self._zoom()
            case "tabs" if body.tabbed:
                tabs = list(body.tabs())
                body.show_tab(tabs[(tabs.index(body.tab) + 1) % len(tabs)])
            case "background":
                task = body.task_view.work.id if body.task_view else ""
                command = self._session.running_command(task) if task else None
                self._shared.jobs.ask(Background(self._session.id, command.id if command else task))
            case "take_back":
                self._shared.jobs.spawn(self._parts.outbox.take_back)
            case "editor":
                self._edit_outside()
            case "page_up":
                body.conversation.page_up()
            case "page_down":
                body.conversation.page_down()
            case "follow":
                body.conversation.follow()
            case "details":
                body.conversation.toggle_details()
            case "run" if call := body.task_view.work.id if body.task_view else self._session.last_run:
                body.open_run(call)
            case "run":
                self._command("/runs")
            case "mode":
                self._command("/mode next")
            case "decline" if body.task_view and not self._focused_part:
                body.task_view.cancel()
            case "sessions" | "inbox":
                self._parts.open_overview()
            case "find" | "help" | "quit":
                self._command(f"/{action}")
            case "clear" if self._focused_part:
                self._back()
            case "clear":
                self._clear()

    def _zoom(self) -> None:
        body = self._body
        if body.zoomed:
            self._focus(self._composer)
            body.show_tab("chat")
        elif body.surfaces:
            body.zoom()
            self._focus(body.surfaces)

    def _edit_outside(self) -> None:
        from berry_tui.tui.writing.external_editor import edited_outside

        before = self._composer.written
        text = edited_outside(before.text, self._shared.preferences.home, self._composer.app.suspend)
        self._composer.written = rewritten(before, text)
        self._parts.draft_changed()

    def _clear(self) -> None:
        self._quitting = True
        self._notices.clear()
        self._parts.outbox.history.add(self._session.id, self._composer.whole_text, shell=self._composer.shell)
        self._composer.put("")
        self._parts.draft_changed()

    def _back(self) -> None:
        body, part, sheets = self._body, self._focused_part, self._parts.sheets
        if part and part is sheets.current:
            sheets.close()
        elif part or body.tab != "chat":
            self._focus(self._composer)
            body.show_tab("chat")
        elif body.review and body.review.comment_on:
            body.review.resume()
        elif body.reader:
            body.close_reader()
        elif self._session.state.busy:
            self._shared.jobs.ask(Interrupt(self._session.id))
        else:
            self._notices.clear()
            body.transcript.search("")
            self._going_back = self._session.stored and not self._composer.text

    def _move_focus(self, step: int) -> None:
        """Composer, list, request, work, surfaces, and round again. A pane that is a tab is shown on the way."""
        body, card, sheet, focused = (
            self._body,
            self._parts.card,
            self._parts.sheets.current,
            self._composer.app.focused,
        )
        if self._parts.cramped:
            return
        stops: list[tuple[Widget, str]] = [(self._composer, "chat")]
        stops += [(sheet, "chat")] if sheet else []
        stops += [(card.entrance, "chat")] if card and card.request else []
        stops += [(body.reader, "chat")] if body.reader and body.reader.can_focus else []
        stops += [(pane, name) for name, pane in body.panes().items()]
        position = next((index for index, (stop, _) in enumerate(stops) if stop is focused), 0)
        stop, tab = stops[(position + step) % len(stops)]
        if stop is not sheet and focused is sheet:
            self._parts.sheets.close()
        body.show_tab(tab)
        self._focus(stop)
