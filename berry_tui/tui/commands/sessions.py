"""Finding, switching, renaming, exporting and deleting sessions."""

import asyncio
import os
import re
import time
from itertools import count as numbers
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from msgspec.structs import replace
from rich.text import Text
from textual import events

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.protocol.commands import AwaitChange, Delete, Export, ListSessions, Rename, Search, SessionInfo
from berry_tui.tui.lines import Hint, clipped
from berry_tui.tui.sheets.picker import Item, Picker, edited
from berry_tui.tui.wording import ago, count, short_path

if TYPE_CHECKING:
    from berry_tui.tui.app import ChatApp

FIRST_SESSIONS, ALL_SESSIONS = 200, 100_000
GATHER_SECONDS = 0.25
RENAME_KEY = "ctrl+e"


class Switcher(Picker):
    """An item's value is a session's id or, for a message that was found, that and its `seq`."""

    INVITATION = "Type to search titles and messages"

    def __init__(self) -> None:
        super().__init__("Sessions", self._open)
        self._known: dict[str, SessionInfo] = {}
        self._deleting = ""
        self._renaming = ""
        self._new_title = ""

    def on_mount(self) -> None:
        self.run_worker(self.chat.reported(self._keep_current()))

    async def _keep_current(self) -> None:
        client, limit = self.chat.session.client, FIRST_SESSIONS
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
        session, now = self.chat.session, time.time()
        here = session.state.settings.folder
        places = {folder: "" if folder == here else short_path(folder) for folder in {one.folder for one in sessions}}
        self._known = {info.id: info for info in sessions}
        self.fill([_item(info, session.id, places[info.folder], now) for info in sessions])

    def set_query(self, query: str) -> None:
        self.found = []
        super().set_query(query)
        if len(query.strip()) > 1:
            self.chat.spawn(self._search(query))

    async def _search(self, query: str) -> None:
        hits = await self.chat.session.client.request(Search(query))
        if query == self.query_text and self.is_attached:
            titles = {hit.session.id: one_line(hit.session.title or hit.session.id, 24) for hit in hits}
            self.add_found([Item(f"{h.session.id}/{h.seq}", f"↳ {titles[h.session.id]}", h.snippet) for h in hits])

    def _open(self, value: str) -> None:
        chat, (session, _, seq), words = self.chat, value.partition("/"), re.findall(r"\w+", self.query_text)
        chat.outbox.open(session, then=lambda: chat.transcript.reveal(int(seq), "".join(words[:1])) if seq else None)

    def draw(self) -> list[Text]:
        lines, palette = super().draw(), self.palette
        if self._renaming:
            lines[0] = Text.assemble(("Title: ", palette.heading), (self._new_title[-60:] + "▏", palette.text))
        elif info := self._known.get(self._deleting):
            question = f"Stop “{one_line(info.title or info.id, 30)}” and delete all its text for good?"
            lines[0] = Text.assemble((question, palette.error))
        return [clipped(lines[0], self.app.size.width - 4), *lines[1:]]

    def hints(self) -> list[Hint]:
        label = self.chat.keymap.label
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
                self.chat.ask(Rename(self._renaming, self._new_title))
            if (title := edited(self._new_title, event)) is not None:
                self._new_title = title
            elif event.key == "enter" or action in ("interrupt", "clear"):
                self._renaming = ""
        elif deleting:
            if action == "decline":
                self.add_found([item for item in self.found if not item.value.startswith(f"{deleting}/")])
                self.chat.spawn(_delete(self.chat, deleting))
        elif action == "decline" and session in self._known:
            self._deleting = session
        elif event.key == RENAME_KEY and session in self._known:
            self._renaming, self._new_title = session, one_line(self._known[session].title)
        else:
            return await super().take_key(event, action)
        return True


def _item(info: SessionInfo, current: str, place: str, now: float) -> Item:
    if info.requests:
        state = f"? {count(info.requests, 'request')}"
    elif info.status == "interrupted":
        state = "◌ interrupted"
    elif info.status == "working":
        state = "● working"
    else:
        state = "this one" if info.id == current else ago(now - info.updated)
    return Item(info.id, info.title or info.id, f"{info.agent}  {place}", state, urgent=bool(info.requests))


async def _delete(chat: "ChatApp", session: str) -> None:
    await chat.session.client.request(Delete(session))
    chat.outbox.history.stop_browsing()
    chat.tell("Deleted.")


def switch(chat: "ChatApp", query: str) -> None:
    switcher = Switcher()
    chat.open_sheet(switcher)
    switcher.set_query(query)


def new(chat: "ChatApp", agent: str) -> None:
    settings, grants = chat.session.state.settings, chat.session.opening.settings.grants
    chat.outbox.open("", replace(settings, agent=agent or settings.agent, grants=grants))


def rename(chat: "ChatApp", title: str) -> None:
    if not title:
        raise Failure("command", "Give the title too, as in /rename Release notes.")
    chat.when_attached(lambda session: chat.session.client.request(Rename(session, title)))


def delete(chat: "ChatApp", _: str) -> None:
    chat.session.require_stored()
    session = chat.session.id
    picker = Picker("Delete this session?", lambda answer: chat.spawn(_delete(chat, session)) if answer else None)
    chat.open_sheet(picker)
    picker.fill([Item("", "Keep it"), Item("yes", "Delete it", "Stops its work, and removes all its text for good")])


def export(chat: "ChatApp", name: str) -> None:
    chat.session.require_stored()
    state = chat.session.state
    stem = "-".join(re.findall(r"\w+", state.title.lower()))[:50] or state.id
    given = {"": f"{stem}.md", "md": f"{stem}.md", "markdown": f"{stem}.md", "json": f"{stem}.json"}.get(name, name)
    try:
        path = Path(state.settings.folder) / Path(given).expanduser()
        path = path / f"{stem}.md" if path.is_dir() else path
    except (OSError, RuntimeError) as error:
        raise Failure("export", f"Cannot write {given}: {error}. Name another file.") from error
    kind: Literal["markdown", "json"] = "json" if path.suffix.lower() == ".json" else "markdown"

    async def save(session: str) -> None:
        text = await chat.session.client.request(Export(session, kind))
        chat.tell(f"Exported to {short_path(str(await asyncio.to_thread(_write_new, path, text)))}")

    chat.when_attached(save)


def _write_new(wanted: Path, text: str) -> Path:
    """A name that is taken gets a number."""
    for number in numbers(1):
        path = wanted.with_stem(f"{wanted.stem}-{number}") if number > 1 else wanted
        try:
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w", encoding="utf-8") as file:
                file.write(text)
        except FileExistsError:
            continue
        except OSError as error:
            raise Failure("export", f"Cannot write {path}: {error.strerror}. Name another file.") from error
        break
    return path
