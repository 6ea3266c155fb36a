"""The way from the composer to the host. A message is in the composer, here or with the host, and always on disk."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from berry_tui.base.failure import Failure
from berry_tui.base.values import Json
from berry_tui.front.shell_lines import joined
from berry_tui.protocol.commands import Open, Send, Shell, Withdraw
from berry_tui.protocol.content import typed_text
from berry_tui.protocol.values import Settings
from berry_tui.tui.writing.drafts import Draft, DraftFile, Kind, Unsent
from berry_tui.tui.writing.history import InputHistory

if TYPE_CHECKING:
    from berry_tui.tui.app import ChatApp

Destination = str | Callable[[str], Awaitable[str]]
"""A session's id, or what makes a session of the current one and gives its id."""


def new_key() -> str:
    return os.urandom(12).hex()


class Outbox:
    def __init__(self, chat: "ChatApp") -> None:
        self._chat = chat
        self._session = chat.session
        self._session_id = ""
        self._in_order = asyncio.Lock()
        self._refused: Unsent | None = None
        self._stranded: dict[str, Failure] = {}
        """By key, the messages that were written for a session that did not open."""
        self.unsent: list[Unsent] = []
        self.file = DraftFile(chat.home, self._place())
        self.history = InputHistory(chat.home)

    @asynccontextmanager
    async def in_turn(self) -> AsyncIterator[str]:
        """Wait for all that was entered before, and give the id of the session that it led to."""
        async with self._in_order:
            await self._session.attached.wait()
            yield self._session.id

    def send(self, content: Json, *, queued: bool = False, kind: Kind = "message", to: str = "") -> None:
        # A refusal may have been a lost answer. With the same key, sending the message again cannot double it.
        again = self._refused if self._refused and self._refused.content == content else None
        message = Unsent(again.key if again else new_key(), content, queued, kind, to)
        self._refused = None
        self.unsent.append(message)
        self.save()
        self._chat.spawn(self._deliver(message))

    def open(
        self, to: Destination, settings: Settings | None = None, *, then: Callable[[], object] = lambda: None
    ) -> None:
        """Go to another session. The draft stays with this one, and what is typed from now on is for the other."""
        self.file.save(self._draft([]))
        self.file.release()
        self._chat.composer.put("")
        self.save()
        self._chat.body.close_reader()
        self._chat.spawn(self._switch(to, settings or Settings(), then))

    async def take_back(self) -> None:
        if waiting := self._session.waiting_mail:
            await self._session.client.request(Withdraw(self._session.id, waiting[-1].id))
            self._chat.composer.restore(typed_text(waiting[-1].content))

    def save(self) -> None:
        try:
            self.file.save(self._draft(self.unsent))
        except Failure as failure:
            self._chat.tell(failure.message, error=True)

    def follow_session(self) -> None:
        """Keep the draft with the session that it was written for, and bring back the one that was left there."""
        previous, self._session_id = self._session_id, self._session.id
        if self._place() != self.file.place:
            left, self.file = self.file, DraftFile(self._chat.home, self._place())
            self.save()
            left.discard()
        if previous != self._session_id:
            self.recover()

    def recover(self) -> None:
        found = self.file.take_over(self._draft(self.unsent))
        unsent = [one.written for one in found.unsent if one.key not in self._session.state.keys]
        text, shell = joined(*unsent, found.written)
        self._chat.composer.restore(text, shell=shell)
        self.save()
        if unsent:
            self._chat.tell("Berry closed before this message was confirmed. It is back in the composer.")

    def _draft(self, unsent: list[Unsent]) -> Draft:
        composer = self._chat.composer
        return Draft(composer.text, unsent, composer.shell, composer.folds.hidden)

    def _place(self) -> str:
        return self._session.id if self._session.stored else self._session.state.settings.folder

    async def _switch(self, to: Destination, settings: Settings, then: Callable[[], object]) -> None:
        async with self.in_turn() as before:
            first = self._session.opening
            try:
                session = to if isinstance(to, str) else await to(before)
                snapshots = self._session.snapshots
                opening = Open(settings, session, attended=first.attended, trace=first.trace)
                opened = await self._session.client.request(opening)
            except Failure as failure:
                self._stranded = {message.key: failure for message in self.unsent}
                self.recover()
                raise
            if opened == before:
                self.recover()
            if self._session.snapshots == snapshots:
                self._session.attached.clear()
                await self._session.attached.wait()
            then()

    async def _deliver(self, message: Unsent) -> None:
        async with self.in_turn():
            try:
                if message.key in self._stranded:
                    raise self._stranded.pop(message.key)
                if isinstance(message.content, str):
                    with self._chat.reporting():
                        self.history.add(self._session.id, message.content, shell=message.kind == "shell")
                await self._session.client.request(await self._command(message))
            except Failure as failure:
                self._refused = message
                self._chat.composer.restore(typed_text(message.content), shell=message.kind == "shell")
                self._chat.tell(f"Not sent. {failure.message}", error=True)
            self.unsent.remove(message)
            self.save()
            self._chat.status.redraw()

    async def _command(self, message: Unsent) -> Send | Shell:
        session, content = self._session, message.content
        if message.kind == "shell":
            return Shell(session.id, content[1:].strip(), message.key)
        if message.kind == "snippet":
            from berry_tui.tui.commands.table import expand_snippet

            content = await expand_snippet(session, content)
        elif isinstance(content, str) and "@" in content:
            from berry_tui.tui.writing.attachments import with_attachments

            content = await asyncio.to_thread(with_attachments, content, session.state.settings.folder)
        return Send(session.id, content, message.key, message.queued, message.to)
