"""A run and a chat, as a program holds them. They keep no history: events are read from the journal on demand."""

import asyncio
import weakref
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass

from berry_tui.api.attachment import CLOSED, Attachment
from berry_tui.api.functions import plain
from berry_tui.base.failure import Failure
from berry_tui.base.problem import Problem
from berry_tui.base.values import Json, as_text
from berry_tui.protocol import commands
from berry_tui.protocol.events import AnyEvent, Emitted, Ended, Noted, Replied, Requested
from berry_tui.store.history import History


class _Handle:
    def __init__(self, attachment: Attachment) -> None:
        self._attachment = attachment
        self.session = attachment.live.id
        """As `berry trace` and `Runtime.resume` take it."""

    @property
    def requests(self) -> list[Requested]:
        """The open requests, oldest first."""
        return list(self._attachment.live.state.requests.values())

    def _answer(self, request: Requested, value: object, *, decline: bool = False) -> commands.Answer:
        return commands.Answer(self.session, request.call, plain(value, "The answer"), decline=decline)


class Run(_Handle):
    """It goes on whether or not anything waits for it, until it ends or the runtime is closed."""

    def __init__(self, attachment: Attachment) -> None:
        super().__init__(attachment)
        self.id = ""
        self._ended: Ended | None = None
        self._followers = 0
        self._early: dict[str, Ended] = {}
        """Runs that ended before this one's id was known."""
        attachment.on_event = self._hear

    async def _begin(self, command: commands.Start | commands.Resume) -> None:
        attachment = self._attachment
        # It may have been killed after its last step, and before the program had the result.
        finished = isinstance(command, commands.Resume) and not attachment.live.state.runs
        if finished and (ended := await attachment.request(commands.LastResult(self.session))):
            self.id = ended.call
            self._hear(ended)
            return
        self.id = await attachment.request(command)
        if ended := self._early.pop(self.id, None):
            self._hear(ended)

    def _hear(self, event: AnyEvent) -> None:
        if type(event) is Ended and "." not in event.call:
            if not self.id:
                self._early[event.call] = event
            elif event.call == self.id:
                self._ended = event
                asyncio.get_running_loop().call_soon(self._attachment.leave)

    async def result(self) -> Json:
        """Raises the run's `Failure`, or one with code `waiting` if it needs an answer and nothing follows it."""
        attachment = self._attachment
        await attachment.until(lambda: self._ended or (attachment.stalled and not self._followers))
        if not self._ended:
            asked = [f"an answer to {request.prompt!r}" for request in self.requests] or ["a message"]
            raise Failure("waiting", f"Session {self.session} waits for {asked[0]}. Give it, and go on from there.")
        if self._ended.error:
            raise Failure.of(self._ended.error)
        return self._ended.value

    async def events(self) -> AsyncIterator[AnyEvent]:
        """All of the session's events from this run's start to its end, each once it is on disk."""
        attachment, first = self._attachment, int(self.id)
        history = History(attachment.host.services.database, self.session)
        self._followers += 1
        try:
            while not (self._ended and first > self._ended.seq):
                await attachment.until(lambda: attachment.seq >= first)  # noqa: B023 - It is awaited at once.
                if attachment.problem is CLOSED:
                    raise Failure.of(CLOSED)
                last = self._ended.seq if self._ended else attachment.seq
                async for event in history.since(first, "seq <= ?", last):
                    yield event
                first = last + 1
        finally:
            self._followers -= 1
            attachment.changed.set()

    async def answer(self, request: Requested, value: object) -> None:
        """With a choice's id (a list of them for `multiple`), text, or a form's value."""
        await self._attachment.request(self._answer(request, value))

    async def decline(self, request: Requested) -> None:
        await self._attachment.request(self._answer(request, None, decline=True))

    async def cancel(self) -> None:
        await self._attachment.request(commands.Cancel(self.session, self.id))


@dataclass(frozen=True, slots=True)
class Turn:
    output: list[Json]
    """What reached the person since the last turn was handed over, from tasks too."""
    request: Requested | None
    """The oldest open request."""

    @property
    def text(self) -> str:
        return "\n\n".join(map(as_text, self.output))


class Chat(_Handle):
    """Each method returns when the agent awaits input or asks something, and raises if the turn fails."""

    def __init__(self, attachment: Attachment) -> None:
        super().__init__(attachment)
        self._heard = _Heard(self.session)
        self._one_at_a_time = asyncio.Lock()
        attachment.on_event = self._heard.hear
        # Or a program that has many chats would keep every one in memory, and its lock open.
        weakref.finalize(self, _leave, asyncio.get_running_loop(), attachment)

    async def send(self, content: object, *, on_text: Callable[[str], object] | None = None) -> Turn:
        """`on_text` gets each piece of the reply as it streams."""
        return await self._turn(commands.Send(self.session, plain(content, "The message")), on_text)

    async def answer(self, request: Requested, value: object) -> Turn:
        return await self._turn(self._answer(request, value))

    async def decline(self, request: Requested) -> Turn:
        return await self._turn(self._answer(request, None, decline=True))

    async def wait(self) -> Turn:
        """Wait until the agent's tasks have ended too, or something asks."""
        attachment = self._attachment

        def over() -> bool:
            state = attachment.live.state
            return bool(state.requests) or attachment.stalled or not (state.runs or state.mail)

        async with self._one_at_a_time:
            await attachment.until(over)
            return await self._hand_over()

    async def _turn(
        self, command: commands.Command[commands.Result], on_text: Callable[[str], object] | None = None
    ) -> Turn:
        attachment = self._attachment
        async with self._one_at_a_time:
            if attachment.problem is not CLOSED:
                attachment.problem = None
            known, attachment.on_text = set(attachment.live.state.requests), on_text

            def over() -> bool:
                state = attachment.live.state  # After a failure of the disk, it is another object.
                unread = any(mail.source == "user" for mail in state.mail.values())
                idle = attachment.stalled or not (state.busy or unread)
                return not attachment.problem and (idle or not known.issuperset(state.requests))

            try:
                await attachment.request(command)
                await attachment.until(over)
                return await self._hand_over()
            finally:
                attachment.on_text = None

    async def _hand_over(self) -> Turn:
        live = self._attachment.live
        failed = live.state.failed
        await live.journal.flush()
        if failed:
            raise Failure.of(self._heard.error)
        output, self._heard.output = self._heard.output, []
        return Turn(output, next(iter(self.requests), None))


def _leave(loop: asyncio.AbstractEventLoop, attachment: Attachment) -> None:
    with suppress(RuntimeError):  # The loop has been closed.
        loop.call_soon_threadsafe(attachment.leave)


class _Heard:
    """What has come of a chat since its last turn. The host holds this, and not the `Chat`."""

    def __init__(self, session: str) -> None:
        self.output: list[Json] = []
        self.error = Problem("failed", f"The turn failed. See 'berry trace {session}'.")

    def hear(self, event: AnyEvent) -> None:
        match event:
            case Replied(error=Problem() as error) | Ended(error=Problem() as error) if event.call.count(".") <= 1:
                self.error = error
            case Noted(level="error"):
                self.error = Problem(event.code, event.text)
            case Replied(shown=True) if event.text:
                self.output.append(event.text)
            case Emitted(shown=True):
                self.output.append(event.content)
            case Ended(shown=True) if "." not in event.call:
                self.output.append(event.value)
