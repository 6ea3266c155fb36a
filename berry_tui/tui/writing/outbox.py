"""The way from the composer to the host. A message is in the composer, here or with the host, and always on disk."""

import os
from collections.abc import Callable

from berry_tui.base.failure import Failure
from berry_tui.base.values import Json
from berry_tui.front.shell_lines import joined
from berry_tui.protocol.commands import Send, Shell, Withdraw
from berry_tui.protocol.content import typed_text
from berry_tui.tui.shared import Job, Shared
from berry_tui.tui.writing.composer import Composer
from berry_tui.tui.writing.drafts import Draft, DraftFile, Kind, Unsent
from berry_tui.tui.writing.history import InputHistory


def new_key() -> str:
    return os.urandom(12).hex()


class Outbox:
    def __init__(self, shared: Shared, composer: Composer) -> None:
        self._session, self._notices, self._jobs = shared.session, shared.notices, shared.jobs
        self._redraw = shared.redraw
        self._home = shared.preferences.home
        self._composer = composer
        self._session_id = ""
        self._refused: Unsent | None = None
        self._stranded: dict[str, Failure] = {}
        """By key, the messages that were entered behind a command that failed."""
        self.unsent: list[Unsent] = []
        self.file = DraftFile(self._home, self._place())
        self.history = InputHistory(self._home)

    def send(
        self, content: Json, *, queued: bool = False, kind: Kind = "message", to: str = "", quote: str = ""
    ) -> None:
        # A refusal may have been a lost answer. With the same key, sending the message again cannot double it.
        again = self._refused if self._refused and self._refused.content == content else None
        message = Unsent(again.key if again else new_key(), content, queued, kind, to, quote)
        self._refused = None
        self.unsent.append(message)
        self.save()
        self._jobs.spawn(lambda: self._deliver(message))

    def in_order(self, job: Job) -> None:
        """Do a job between the messages that are entered before and after it.

        If it fails, those after it return to the composer. They were meant for the session, agent or mode that it
        would have led to.
        """

        async def in_turn() -> None:
            async with self._jobs.in_turn():
                try:
                    await job()
                except Failure as failure:
                    self._stranded = {message.key: failure for message in self.unsent}
                    raise

        self._jobs.spawn(in_turn)

    def open(self, session: str, then: Callable[[], object] = lambda: None) -> None:
        """Go to another session. The draft stays with this one, and what is typed from now on is for the other."""

        async def switch() -> None:
            before = self._session.id
            try:
                await self._session.switch(session)
            finally:
                if self._session.id == before:
                    self.recover()
            then()

        self.file.save(self._draft([]))
        self.file.release()
        self._composer.put("")
        self.save()
        self.in_order(switch)

    async def take_back(self) -> None:
        if waiting := self._session.waiting_mail:
            await self._session.request(Withdraw(self._session.id, waiting[-1].id))
            self._composer.restore(typed_text(waiting[-1].content))

    def save(self) -> None:
        with self._notices.reporting():
            self.file.save(self._draft(self.unsent))

    def follow_session(self) -> None:
        """Keep the draft with the session that it was written for, and bring back the one that was left there."""
        previous, self._session_id = self._session_id, self._session.id
        if self._place() != self.file.place:
            left, self.file = self.file, DraftFile(self._home, self._place())
            self.save()
            left.discard()
        if previous != self._session_id:
            self.recover()

    def recover(self) -> None:
        """Put into the composer what was left in this place, by this window or by one that has closed."""
        found = self.file.take_over(self._draft(self.unsent))
        unsent = [one.written for one in found.unsent if one.key not in self._session.state.keys]
        text, shell = joined(*unsent, found.written)
        self._composer.restore(text, shell=shell)
        self.save()
        if unsent:
            self._notices.tell("Berry closed before this message was confirmed. It is back in the composer.")

    def _draft(self, unsent: list[Unsent]) -> Draft:
        return Draft(self._composer.text, unsent, self._composer.shell, self._composer.folds.hidden)

    def _place(self) -> str:
        session, machine = self._session, self._session.client.machine
        return session.id if session.stored else (machine.name if machine else "") + session.state.settings.folder

    async def _deliver(self, message: Unsent) -> None:
        async with self._jobs.in_turn():
            shell = message.kind == "shell"
            try:
                if message.key in self._stranded:
                    raise self._stranded.pop(message.key)
                if isinstance(message.content, str):
                    with self._notices.reporting():
                        self.history.add(self._session.id, message.content, shell=shell)
                await self._session.request(await self._command(message))
            except Failure as failure:
                self._refused = message
                self._composer.restore(message.written.text, shell=shell)
                self._notices.tell(f"Not sent. {failure.message}", error=True)
            self.unsent.remove(message)
            self.save()
            self._redraw()

    async def _command(self, message: Unsent) -> Send | Shell:
        session, content = self._session, message.content
        if message.kind == "shell":
            return Shell(session.id, content[1:].strip(), message.key)
        if message.kind == "snippet":
            from berry_tui.tui.writing.snippets import expand_snippet

            content = await expand_snippet(session, content)
        elif isinstance(content, str) and ("@" in content or "＠" in content):
            from berry_tui.tui.writing.attachments import with_attachments

            content = await with_attachments(content, session.state.settings.folder, session.client)
        if message.quote and isinstance(content, str):
            content = message.quote + content
        elif message.quote:
            content["parts"][0]["text"] = message.quote + content["parts"][0]["text"]
        return Send(session.id, content, message.key, message.queued, message.to)
