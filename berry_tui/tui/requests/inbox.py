"""The open requests of all sessions, as a list."""

from collections.abc import Callable

from textual import events

from berry_tui.front.sessions import EMPTY_INBOX, waiting_option
from berry_tui.protocol.frames import Waiting
from berry_tui.tui.lines import Hint
from berry_tui.tui.requests.queue import queued_as
from berry_tui.tui.sheets.picker import Picker
from berry_tui.tui.sheets.sheet import Sheets


class InboxList(Picker):
    def __init__(self, sheets: Sheets, open_session: Callable[[str], None]) -> None:
        super().__init__(sheets, "Inbox", self._answer, empty=EMPTY_INBOX)
        self._open_session = open_session
        self._listed: list[Waiting] | None = None

    def redraw(self) -> None:
        session = self.session
        if session.inbox is not self._listed:
            self._listed = session.inbox
            self.fill([waiting_option(one, session.id)._replace(value=queued_as(one)) for one in session.inbox])
        super().redraw()

    def hints(self) -> list[Hint]:
        label = self.key_label
        chosen = [("↑↓", "move"), ("enter", "answer here"), (label("sessions"), "go to its session")]
        return [*(chosen if self.selected else ()), (label("interrupt"), "close")]

    async def take_key(self, event: events.Key, action: str) -> bool:
        if action != "sessions" or not self.selected:
            return await super().take_key(event, action)
        self.sheets.close(chosen=True)
        self._open_session(self.selected.rpartition("/")[0])
        return True

    def _answer(self, value: str) -> None:
        session = self.session
        if one := next((one for one in session.inbox if queued_as(one) == value), None):
            session.visiting = None if one.session == session.id else one
            session.wanted_request = value if session.visiting else one.request.call
            self.shared.redraw()
