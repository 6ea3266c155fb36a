"""One session in an editor: a window on the background host, which owns the work."""

import asyncio
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Literal, Protocol

from acp import schema

from berry_tui.acp.asking import Asking, Editor
from berry_tui.acp.markdown import verbatim
from berry_tui.acp.transcript import Transcript
from berry_tui.acp.turn import Turn
from berry_tui.base.failure import Failure
from berry_tui.base.values import Json
from berry_tui.protocol import commands
from berry_tui.protocol.client import Client
from berry_tui.protocol.follower import Follower
from berry_tui.protocol.frames import AnyFrame, Page, Snapshot
from berry_tui.protocol.narration import turn_is_over

PAUSE_SECONDS = 0.025
"""After sending, so that a fast stream piles up and leaves in few updates."""

Mode = Literal["read-only", "ask", "accept-edits"]


class Lines(Protocol):
    """What a typed line means. Line mode has this, and no front end imports another."""

    @property
    def commands(self) -> Mapping[str, tuple[str, str, object]]:
        """By name: the arguments, and what it does."""

    async def handle(self, line: str, answering: str | None) -> None: ...

    async def send(self, content: Json) -> None: ...


class MakeLines(Protocol):
    def __call__(self, follower: Follower, say: Callable[[str], None], *, typed: bool, key_prefix: str) -> Lines: ...


class EditorSession:
    def __init__(self, editor: Editor, client: Client, make_lines: MakeLines) -> None:
        self.id = ""
        self._editor = editor
        key_prefix = os.urandom(4).hex()
        self.transcript = Transcript(key_prefix)
        self._follower = Follower(client, self._hear)
        self._request = client.request
        self._lines = make_lines(
            self._follower, lambda text: self.transcript.outbox.say(verbatim(text)), typed=True, key_prefix=key_prefix
        )
        self._frames: list[AnyFrame] = []
        self._arrived = asyncio.Event()
        self._sending = asyncio.Lock()
        self._standing: dict[type, object] = {}
        self._sender: asyncio.Task[None] | None = None
        self._prompt: asyncio.Task[None] | None = None

    @property
    def mode(self) -> str:
        return self._follower.state.settings.mode or "ask"

    async def open(self, opening: commands.Open) -> None:
        """The history of a stored session is sent before this returns."""
        await self._follower.open(opening)
        self.id = opening.session or self._follower.state.id
        self._asking = Asking(self._editor, self.id, self._follower, self.transcript, self._flush)
        self._standing[schema.CurrentModeUpdate] = schema.CurrentModeUpdate(current_mode_id=self.mode)
        if opening.session:
            snapshot = next(frame for frame in self._frames if isinstance(frame, Snapshot))
            snapshot.page = await self._whole(snapshot.page)
            await self._flush()

    def start(self) -> None:
        """The editor knows of the session now, and can be sent its updates and requests."""
        offered = [
            schema.AvailableCommand.model_validate(
                {"name": name[1:], "description": what.capitalize(), "input": {"hint": words} if words else None}
            )
            for name, (words, what, _) in self._lines.commands.items()
        ]
        self.transcript.outbox.add(schema.AvailableCommandsUpdate(available_commands=offered))
        self._sender = asyncio.create_task(self._keep_sending())

    async def close(self) -> None:
        if self._sender:
            self._sender.cancel()
            self._asking.close()
        self._sender = None
        if self._prompt:
            self._prompt.cancel()
        await self._follower.close()

    async def set_mode(self, mode: Mode) -> None:
        await self._request(commands.SetMode(self._follower.state.id, mode))
        await self._flush()

    async def cancel(self) -> None:
        if self._prompt:
            self._prompt.cancel()
            return
        with suppress(Failure):  # A notification has no answer to put it in.
            await self._request(commands.Interrupt(self._follower.state.id))

    async def prompt(self, content: Json) -> schema.StopReason:
        if self._prompt:
            raise Failure("usage", "This session is answering a prompt. Wait for that, or cancel it.")
        self._translate()
        self.transcript.outbox.divide()
        turn = self.transcript.turn = Turn()
        work = self._prompt = asyncio.create_task(self._take_turn(content))
        try:
            # When the editor goes away this wait is cancelled, and the host is left to go on.
            await asyncio.wait([work])
            if work.cancelled():
                await self._interrupt()
                return "cancelled"
            work.result()
            self._translate()
            return turn.stop_reason(self._follower.state.failed)
        except Failure as failure:
            self._translate()
            turn.fault = "" if turn.fault == failure.message else turn.fault
            raise
        finally:
            work.cancel()
            self._translate()
            self.transcript.release_fault()
            self.transcript.turn = self._prompt = None
            with suppress(ConnectionError):
                await self._flush()

    async def _take_turn(self, content: Json) -> None:
        self._asking.ask_again()
        self._follower.problem = None
        await self._submit(content)
        self._follower.catch_up()
        self._asking.keep_up()
        ended = asyncio.create_task(self._follower.until(self._turn_has_ended))
        asked = asyncio.create_task(self._asking.needs_prompt.wait())
        try:
            await asyncio.wait([ended, asked], return_when=asyncio.FIRST_COMPLETED)
            if ended.done():
                ended.result()
        except Failure:
            # The editor offers a failed prompt for sending again, and then it would be there twice.
            await self._withdraw()
            raise
        finally:
            ended.cancel()
            asked.cancel()

    async def _submit(self, content: Json) -> None:
        answering = next((request.call for request in self._asking.in_words), None)
        if isinstance(content, str):
            await self._lines.handle(content, answering)
        elif answering:
            raise Failure("usage", "A question is open, and its answer can only be text. Answer it, or /decline.")
        else:
            await self._lines.send(content)

    def _turn_has_ended(self) -> bool:
        follower = self._follower
        # An interrupted `berry run` is still busy, though nothing will come of it until the person writes.
        stopped = follower.stalled and not (follower.state.requests or follower.problem)
        return stopped or turn_is_over(follower.state)

    async def _withdraw(self) -> None:
        self._translate()
        for mail in sorted(self.transcript.own_mail):
            with suppress(Failure):
                await self._request(commands.Withdraw(self._follower.state.id, mail))

    async def _interrupt(self) -> None:
        if not self._sender:
            return
        interrupt = commands.Interrupt(self._follower.state.id)
        with suppress(Failure):
            # The first answer comes after that of a message on its way, which may start a turn until it is withdrawn.
            await self._request(interrupt)
            await self._withdraw()
            await self._request(interrupt)
            await self._follower.until(lambda: not self._follower.state.busy)

    async def _whole(self, page: Page) -> Page:
        pages = [page]
        while pages[-1].more:
            pages.append(await self._request(commands.Older(self._follower.state.id, pages[-1].events[0].seq)))
        return Page([event for one in reversed(pages) for event in one.events])

    def _hear(self, frame: AnyFrame) -> None:
        self._frames.append(frame)
        self._arrived.set()

    async def _keep_sending(self) -> None:
        with suppress(ConnectionError):
            while True:
                self._arrived.clear()
                await self._flush()
                await asyncio.sleep(PAUSE_SECONDS)
                await self._arrived.wait()

    async def _flush(self) -> None:
        async with self._sending:
            self._translate()
            if self._sender:
                self._asking.keep_up()
            for update in self.transcript.outbox.take():
                await self._editor.connection.session_update(self.id, update)

    def _translate(self) -> None:
        self._follower.catch_up()
        frames, self._frames = self._frames, []
        for frame in frames:
            self.transcript.frame(frame)
        state, ready = self._follower.state, self._follower.ready
        self._keep_current(schema.CurrentModeUpdate(current_mode_id=self.mode))
        if state.title:
            self._keep_current(schema.SessionInfoUpdate(title=state.title))
        if ready and ready.context and state.context_tokens:
            cost = schema.Cost(amount=state.cost, currency="USD") if state.cost else None
            usage = schema.UsageUpdate(used=state.context_tokens, size=ready.context, cost=cost)
            self._keep_current(usage)

    def _keep_current(self, update: object) -> None:
        if update != self._standing.get(type(update)):
            self._standing[type(update)] = update
            self.transcript.outbox.add(update)
