"""The open requests of all sessions, as a list."""

import time

from textual import events

from berry_tui.protocol.frames import Waiting
from berry_tui.tui.lines import Hint
from berry_tui.tui.requests.queue import queued_as
from berry_tui.tui.sheets.picker import Item, Picker
from berry_tui.tui.wording import ago


class InboxList(Picker):
    EMPTY = "Nothing is waiting for you."

    def __init__(self) -> None:
        super().__init__("Inbox", self._answer)
        self._listed: list[Waiting] | None = None

    def redraw(self) -> None:
        session = self.chat.session
        if session.inbox is not self._listed:
            self._listed = session.inbox
            self.fill([_item(one, session.id) for one in session.inbox])
        super().redraw()

    def hints(self) -> list[Hint]:
        label = self.chat.keymap.label
        chosen = [("↑↓", "move"), ("enter", "answer here"), (label("sessions"), "go to its session")]
        return [*(chosen if self.selected else ()), (label("interrupt"), "close")]

    async def take_key(self, event: events.Key, action: str) -> bool:
        if action != "sessions" or not self.selected:
            return await super().take_key(event, action)
        chat = self.chat
        chat.close_sheet(chosen=True)
        chat.outbox.open(self.selected.rpartition("/")[0])
        return True

    def _answer(self, value: str) -> None:
        session = self.chat.session
        if one := next((one for one in session.inbox if queued_as(one) == value), None):
            session.visiting = None if one.session == session.id else one
            session.wanted_request = value if session.visiting else one.request.call
            self.chat.redraw()


def _item(one: Waiting, current: str) -> Item:
    request = one.request
    place = "this session" if one.session == current else one.title or one.session
    guarded = request.reason != "question"
    note = f"{request.reason} · " * guarded + ago(time.time() - request.at)
    return Item(queued_as(one), request.prompt, f"{request.asker} in {place}", note, urgent=guarded)
