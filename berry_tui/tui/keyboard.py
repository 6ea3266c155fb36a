"""Where each key goes.

Keys are handled here one at a time, in the order pressed. Were they posted to widgets, a fast `hello⏎` could be sent
before its letters arrived, and letters after a key that moves the focus could reach the widget that had it.
"""

import re
from typing import TYPE_CHECKING

from textual import events
from textual.widget import Widget

from berry_tui.base.failure import Failure
from berry_tui.front.shell_lines import Written, rewritten
from berry_tui.protocol.commands import Interrupt
from berry_tui.tui.internals import paint_now
from berry_tui.tui.keys import typed
from berry_tui.tui.lines import Part

if TYPE_CHECKING:
    from berry_tui.tui.app import ChatApp

_COMMAND = re.compile(r"/[a-z][\w.-]*(:\S+)?(\s|$)")
_LONGEST_DROP = 8192


class Keyboard:
    def __init__(self, chat: "ChatApp") -> None:
        self._chat = chat
        self.quitting = False
        self.going_back = False
        """Escape had nothing to do, and another will offer the messages to edit."""

    @property
    def part(self) -> Part | None:
        """The part that has the focus, unless that is the composer."""
        focused = self._chat.focused
        if focused is None or focused is self._chat.composer:
            return None
        parts = [node for node in focused.ancestors_with_self if isinstance(node, Part)]
        return next((part for part in parts if type(part).hints is not Part.hints), None)

    async def press(self, event: events.Key) -> None:
        chat, part = self._chat, self.part
        action = chat.keymap.actions.get(event.key, "")
        quitting, self.quitting = self.quitting, False
        going_back, self.going_back = self.going_back, False
        if (task := chat.body.task_view) and task.confirming and action != "decline":
            task.confirming = False
        if chat.status.notice and not chat.status.notice_is_error:
            chat.tell("")
        if part and await part.take_key(event, action):
            chat.redraw()
        elif not part and await self._compose(event, action):
            paint_now(chat.composer)
            chat.draft_changed()
        elif part and typed(event):
            chat.screen.set_focus(chat.composer)
            await chat.composer.edit_with(event, action)
            chat.draft_changed()
            chat.redraw()
        elif action == "clear" and quitting:
            chat.exit()
        elif action == "interrupt" and going_back:
            chat.command("/edit")
        else:
            self._act(action)
            chat.redraw()

    def paste(self, text: str) -> None:
        chat, part = self._chat, self.part
        if not part or not part.take_paste(text):
            chat.screen.set_focus(chat.composer)
            if (
                "/" in text
                and len(text) < _LONGEST_DROP
                and not (chat.composer.shell or chat.composer.text.startswith("/"))
            ):
                from berry_tui.tui.writing.attachments import dropped_images

                if mentions := dropped_images(text):
                    row, column = chat.composer.cursor_location
                    text = " " * bool(chat.composer.document[row][:column][-1:].strip()) + mentions
            chat.composer.write(text)
            chat.draft_changed()
        chat.redraw()

    def submit(self, *, queued: bool = False) -> None:
        chat, (text, shell) = self._chat, self._chat.composer.written
        if text.strip() == ("!" if shell else ""):
            return
        chat.tell("")
        chat.composer.put("")
        if _COMMAND.match(text):
            try:
                chat.command(text)
            except Failure as failure:
                chat.composer.put(text)
                chat.tell(failure.message, error=True)
            chat.draft_changed()
            chat.redraw()
            return
        if not (task := None if shell else chat.body.addressee):
            chat.body.close_reader()
        chat.outbox.send(text.strip(), queued=queued, kind="shell" if shell else "message", to=task.id if task else "")
        chat.body.conversation.search("")
        chat.body.conversation.follow()
        chat.body.show_tab("chat")
        if chat.picker and chat.session.needs_model:
            chat.screen.set_focus(chat.picker)
        chat.redraw()

    async def _compose(self, event: events.Key, action: str) -> bool:
        chat, composer = self._chat, self._chat.composer
        if chat.focused is not composer:
            chat.screen.set_focus(composer)
        if chat.menu and await chat.menu.take_key(event, action):
            return True
        if action in ("send", "queue"):
            self.submit(queued=action == "queue")
        elif event.character == "?" and not composer.text:
            chat.command("/help")
        elif (step := composer.history_step(event.key)) and not action:
            history = chat.outbox.history
            if (entry := history.step(chat.session.id, composer.whole_text, step, shell=composer.shell)) is not None:
                composer.written = Written(entry, history.is_on_shell_line)
        else:
            return await composer.edit_with(event, action)
        return True

    def _act(self, action: str) -> None:
        chat = self._chat
        match action:
            case "interrupt":
                self._back()
            case "next" | "previous":
                self._move_focus(1 if action == "next" else -1)
            case "tabs" if chat.body.tabbed:
                tabs = list(chat.body.tabs())
                chat.body.show_tab(tabs[(tabs.index(chat.body.tab) + 1) % len(tabs)])
            case "take_back":
                chat.spawn(chat.outbox.take_back())
            case "editor":
                from berry_tui.tui.writing.external_editor import edited_outside

                before = chat.composer.written
                chat.composer.written = rewritten(before, edited_outside(before.text, chat.home, chat.suspend))
                chat.draft_changed()
            case "page_up":
                chat.body.conversation.page_up()
            case "page_down":
                chat.body.conversation.page_down()
            case "follow":
                chat.body.conversation.follow()
            case "details":
                chat.body.conversation.toggle_details()
            case "run" if call := chat.body.task_view.work.id if chat.body.task_view else chat.session.last_run:
                chat.body.open_run(call)
            case "run":
                chat.command("/runs")
            case "mode":
                chat.command("/mode next")
            case "decline" if chat.body.task_view and not self.part:
                chat.body.task_view.cancel()
            case "find" | "sessions" | "inbox" | "help" | "quit":
                chat.command(f"/{action}")
            case "clear" if self.part:
                self._back()
            case "clear":
                self.quitting = True
                chat.outbox.history.add(chat.session.id, chat.composer.whole_text, shell=chat.composer.shell)
                chat.composer.put("")
                chat.draft_changed()

    def _back(self) -> None:
        chat, part = self._chat, self.part
        if chat.picker and part is chat.picker:
            chat.close_sheet()
        elif part or chat.body.tab != "chat":
            chat.screen.set_focus(chat.composer)
            chat.body.show_tab("chat")
        elif chat.body.reader:
            chat.body.close_reader()
        elif chat.session.state.busy:
            chat.ask(Interrupt(chat.session.id))
        else:
            chat.tell("")
            chat.transcript.search("")
            self.going_back = chat.session.stored and not chat.composer.text

    def _move_focus(self, step: int) -> None:
        """Composer, list, request, work, surfaces, and round again. A pane that is a tab is shown on the way."""
        chat = self._chat
        if chat.cramped:
            return
        stops: list[tuple[Widget, str]] = [(chat.composer, "chat")]
        stops += [(chat.picker, "chat")] if chat.picker else []
        stops += [(chat.card.entrance, "chat")] if chat.card and chat.card.request else []
        stops += [(chat.body.reader, "chat")] if chat.body.reader and chat.body.reader.can_focus else []
        stops += [(pane, name) for name, pane in chat.body.panes().items()]
        position = next((index for index, (stop, _) in enumerate(stops) if stop is chat.focused), 0)
        stop, tab = stops[(position + step) % len(stops)]
        if stop is not chat.picker and chat.focused is chat.picker:
            chat.close_sheet()
        chat.body.show_tab(tab)
        chat.screen.set_focus(stop)
