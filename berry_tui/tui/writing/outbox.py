"""The way from the composer to the host. A message is in the composer, here or with the host, and always on disk."""

import asyncio
import os
from typing import TYPE_CHECKING

from berry_tui.base.failure import Failure
from berry_tui.base.values import Json, as_text
from berry_tui.protocol.commands import Open, Send, Withdraw
from berry_tui.tui.writing.drafts import Draft, DraftFile, Unsent, joined

if TYPE_CHECKING:
    from berry_tui.tui.app import ChatApp


def new_key() -> str:
    return os.urandom(12).hex()


class Outbox:
    def __init__(self, chat: "ChatApp") -> None:
        self._chat = chat
        self._session = chat.session
        self._session_id = ""
        self._in_order = asyncio.Lock()
        self._refused: Unsent | None = None
        self.unsent: list[Unsent] = []
        self.file = DraftFile(chat.home, self._place())

    def send(self, content: Json, *, queued: bool = False) -> None:
        # A refusal may have been a lost answer. With the same key, sending the message again cannot double it.
        again = self._refused if self._refused and self._refused.content == content else None
        message = Unsent(again.key if again else new_key(), content, queued)
        self._refused = None
        self.unsent.append(message)
        self.save()
        self._chat.spawn(self._deliver(message))

    def open(self, opening: Open) -> None:
        """Go to another session. The draft stays with this one, and what is typed from now on is for the other."""
        self.file.save(Draft(self._chat.composer.text))
        self.file.release()
        self._chat.composer.put("")
        self.save()
        self._chat.spawn(self._switch(opening))

    async def take_back(self) -> None:
        if waiting := self._session.waiting_mail:
            await self._session.client.request(Withdraw(self._session.id, waiting[-1].id))
            self._chat.composer.restore(as_text(waiting[-1].content))

    def save(self) -> None:
        try:
            self.file.save(Draft(self._chat.composer.text, self.unsent))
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
        found = self.file.take_over(Draft(self._chat.composer.text, self.unsent))
        unsent = [as_text(message.content) for message in found.unsent if message.key not in self._session.state.keys]
        self._chat.composer.restore(joined(*unsent, found.text))
        self.save()
        if unsent:
            self._chat.tell("Berry closed before this message was confirmed. It is back in the composer.")

    def _place(self) -> str:
        return self._session.id if self._session.stored else self._session.state.settings.folder

    async def _switch(self, opening: Open) -> None:
        async with self._in_order:
            await self._session.attached.wait()
            before = self._session.id
            try:
                opened = await self._session.client.request(opening)
            except Failure:
                self.recover()
                raise
            if opened == before:
                self.recover()
            elif opened != self._session.id:
                self._session.attached.clear()  # Until its snapshot has been taken.

    async def _deliver(self, message: Unsent) -> None:
        async with self._in_order:
            await self._session.attached.wait()
            try:
                await self._session.client.request(Send(self._session.id, message.content, message.key, message.queued))
            except Failure as failure:
                self._refused = message
                self._chat.composer.restore(as_text(message.content))
                self._chat.tell(f"Not sent. {failure.message}", error=True)
            self.unsent.remove(message)
            self.save()
            self._chat.status.redraw()
