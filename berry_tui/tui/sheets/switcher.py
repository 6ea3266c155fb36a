"""All sessions as a live list, to search, open, rename and delete."""

import asyncio
import re
import time
from collections.abc import Callable

from rich.text import Text
from textual import events

from berry_tui.base.text import one_line
from berry_tui.front.front_end import Option
from berry_tui.front.sessions import session_option
from berry_tui.front.wording import short_path
from berry_tui.protocol.commands import AwaitChange, Delete, ListSessions, Rename, Search
from berry_tui.protocol.overview import SessionInfo
from berry_tui.tui.lines import Hint, clipped
from berry_tui.tui.sheets.picker import Picker
from berry_tui.tui.sheets.sheet import Sheets, edited
from berry_tui.tui.writing.outbox import Outbox

FIRST_SESSIONS, ALL_SESSIONS = 200, 100_000
GATHER_SECONDS = 0.25
RENAME_KEY = "ctrl+e"


class Switcher(Picker):
    """An option's value is a session's id or, for a message that was found, that and its `seq`."""

    INVITATION = "Type to search titles and messages"

    def __init__(self, sheets: Sheets, outbox: Outbox, reveal: Callable[[int, str], None]) -> None:
        """`reveal` goes to an event of the session that has been opened, and marks a word there."""
        super().__init__(sheets, "Sessions", self._open)
        self._outbox, self._reveal = outbox, reveal
        self._known: dict[str, SessionInfo] = {}
        self._deleting = ""
        self._renaming = ""
        self._new_title = ""

    def on_mount(self) -> None:
        self.keep_doing(self._keep_current)

    async def _keep_current(self) -> None:
        client, limit = self.session.client, FIRST_SESSIONS
        while True:
            change = asyncio.ensure_future(client.request(AwaitChange()))
            try:
                sessions = await client.request(ListSessions(limit=limit))
                self._list(sessions)
                if len(sessions) == limit < ALL_SESSIONS:
                    limit = ALL_SESSIONS
                    continue
                await change
            finally:
                change.cancel()
            await asyncio.sleep(GATHER_SECONDS * (1 + len(sessions) // 1000))

    def _list(self, sessions: list[SessionInfo]) -> None:
        session, now = self.session, time.time()
        here = session.state.settings.folder
        places = {folder: "" if folder == here else short_path(folder) for folder in {one.folder for one in sessions}}
        self._known = {info.id: info for info in sessions}
        self.fill([session_option(info, session.id, places[info.folder], now) for info in sessions])

    def set_query(self, query: str) -> None:
        self.found = []
        super().set_query(query)
        if len(query.strip()) > 1:
            self.shared.jobs.spawn(lambda: self._search(query))

    async def _search(self, query: str) -> None:
        hits = await self.session.request(Search(query))
        if query == self.query_text and self.is_attached:
            titles = {hit.session.id: one_line(hit.session.title or hit.session.id, 24) for hit in hits}
            self.add_found([Option(f"{h.session.id}/{h.seq}", f"↳ {titles[h.session.id]}", h.snippet) for h in hits])

    def _open(self, value: str) -> None:
        (session, _, seq), words = value.partition("/"), re.findall(r"\w+", self.query_text)
        self._outbox.open(session, then=lambda: self._reveal(int(seq), "".join(words[:1])) if seq else None)

    def draw(self) -> list[Text]:
        lines, palette = super().draw(), self.palette
        if self._renaming:
            lines[0] = Text.assemble(("Title: ", palette.heading), (self._new_title[-60:] + "▏", palette.text))
        elif info := self._known.get(self._deleting):
            question = f"Stop “{one_line(info.title or info.id, 30)}” and delete all its text for good?"
            lines[0] = Text.assemble((question, palette.error))
        return [clipped(lines[0], self.app.size.width - 4), *lines[1:]]

    def hints(self) -> list[Hint]:
        label = self.key_label
        if self._renaming:
            return [("enter", "rename"), (label("interrupt"), "keep the title")]
        if self._deleting:
            return [(label("decline"), "again to delete it"), ("any other key", "to keep it")]
        changes = [(RENAME_KEY, "rename"), (label("decline"), "delete")]
        return [("↑↓", "move"), ("enter", "open"), *changes, (label("interrupt"), "close")]

    def take_paste(self, text: str) -> bool:
        self._new_title += one_line(text)
        return bool(self._renaming) or super().take_paste(text)

    async def take_key(self, event: events.Key, action: str) -> bool:
        session, deleting, self._deleting = self.selected.partition("/")[0], self._deleting, ""
        if self._renaming:
            if event.key == "enter" and self._new_title.strip():
                self.shared.jobs.ask(Rename(self._renaming, self._new_title))
            if (title := edited(self._new_title, event)) is not None:
                self._new_title = title
            elif event.key == "enter" or action in ("interrupt", "clear"):
                self._renaming = ""
        elif deleting:
            if action == "decline":
                self.add_found([item for item in self.found if not item.value.startswith(f"{deleting}/")])
                self.shared.jobs.spawn(lambda: self._delete(deleting))
        elif action == "decline" and session in self._known:
            self._deleting = session
        elif event.key == RENAME_KEY and session in self._known:
            self._renaming, self._new_title = session, one_line(self._known[session].title)
        else:
            return await super().take_key(event, action)
        return True

    async def _delete(self, session: str) -> None:
        await self.session.request(Delete(session))
        self._outbox.history.stop_browsing()
        self.shared.notices.tell("Deleted.")
