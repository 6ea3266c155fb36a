"""The overview's own composer, which writes to the selected session or starts a new job."""

from collections.abc import Awaitable, Callable

from berry_tui.base.failure import Failure
from berry_tui.base.values import Json
from berry_tui.front.front_end import AS_MESSAGE
from berry_tui.front.sessions import job_command
from berry_tui.front.shell_lines import joined
from berry_tui.front.table import ALIASES, COMMANDS
from berry_tui.protocol.commands import Send, Shell
from berry_tui.protocol.overview import SessionInfo
from berry_tui.tui.shared import Shared
from berry_tui.tui.writing.composer import Composer
from berry_tui.tui.writing.drafts import Draft, DraftFile, Unsent
from berry_tui.tui.writing.outbox import new_key


class Writer:
    """A draft is kept on disk with the session that it is for, so it is there too when that session is opened."""

    def __init__(self, shared: Shared) -> None:
        self._shared, self._session, self._home = shared, shared.session, shared.preferences.home
        self.composer = Composer(shared.preferences, self.save)
        self._file: DraftFile | None = None
        self._refused: Unsent | None = None

    @property
    def job_place(self) -> str:
        """Where the draft of a new job is kept."""
        machine = self._session.client.machine
        return f"{machine.name if machine else ''}{self._session.state.settings.folder}/+"

    def address(self, place: str) -> None:
        """Put the draft aside, and take up the one that was left for this session or job. "" is nobody."""
        self.release()
        self._file = DraftFile(self._home, place) if place else None
        with self._shared.notices.reporting():
            found = self._file.take_over(Draft()) if self._file else Draft()
            written = joined(*(one.written for one in found.unsent), found.written)
            if written.text or self.composer.text:
                self.composer.written = written
                self.composer.history.clear()
                self.save()

    def release(self) -> None:
        if self._file:
            self._file.release()
            self._file = None

    def save(self) -> None:
        if self._file:
            with self._shared.notices.reporting():
                self._file.save(Draft(self.composer.text, [], self.composer.shell, self.composer.folds.hidden))

    def send(self, to: SessionInfo, *, queued: bool) -> None:
        async def deliver(message: Unsent) -> None:
            if message.kind == "shell":
                await self._session.request(Shell(to.id, message.content[1:].strip(), message.key))
            else:
                content = await self._with_attachments(message.content, to.folder)
                await self._session.request(Send(to.id, content, message.key, queued))

        self._submit(deliver)

    def start_job(self, agent: str, on_started: Callable[[str], None]) -> None:
        async def deliver(message: Unsent) -> None:
            content = await self._with_attachments(message.content, self._session.state.settings.folder)
            await self._session.request(command := job_command(self._session, agent, content, message.key))
            on_started(command.name)

        if self.composer.shell:
            raise Failure("usage", f"A job starts with a message, and this is a shell line. {AS_MESSAGE}")
        self._submit(deliver)

    async def _with_attachments(self, text: str, folder: str) -> Json:
        from berry_tui.tui.writing.attachments import with_attachments

        return await with_attachments(text, folder, self._session.client) if "@" in text or "＠" in text else text

    def _submit(self, deliver: Callable[[Unsent], Awaitable[None]]) -> None:
        text, shell = self.composer.written
        if not self._file or text.strip() == ("!" if shell else ""):
            return
        if text.startswith("/") and text.split()[0] in (*COMMANDS, *ALIASES):
            raise Failure("usage", f"Open the session to use {text.split()[0]}. {AS_MESSAGE}")
        # A refusal may have been a lost answer. With the same key, sending the message again cannot double it.
        key = self._refused.key if self._refused and self._refused.content == text.strip() else new_key()
        message, self._refused = Unsent(key, text.strip(), kind="shell" if shell else "message"), None
        (kept := DraftFile(self._home, self._file.place)).save(Draft(unsent=[message]))
        self.composer.put("")
        self.save()

        async def send() -> None:
            try:
                async with self._shared.jobs.in_turn():
                    await deliver(message)
                kept.discard()
            except Failure as failure:
                self._refused = message
                if self._file and self._file.place == kept.place:
                    self.composer.restore(text, shell=shell)
                    kept.discard()
                else:
                    kept.save(Draft(text, shell=shell))
                raise Failure(failure.code, f"Not sent. {failure.message}") from failure
            finally:
                kept.release()

        self._shared.jobs.spawn(send)
