"""One session in an editor: a window on the background host, which owns the work."""

import asyncio
import os
from contextlib import suppress

from acp import schema

from berry_tui.acp.asking import Asking, EditorLink
from berry_tui.acp.commands import EditorCommands
from berry_tui.acp.mcp_servers import FollowerWithServers
from berry_tui.acp.transcript import EditorTranscript
from berry_tui.acp.turn import PromptTurn
from berry_tui.base.failure import Failure
from berry_tui.base.values import Json
from berry_tui.protocol import commands
from berry_tui.protocol.client import Client
from berry_tui.protocol.frames import AnyFrame, Page, Snapshot
from berry_tui.protocol.narration import turn_is_over
from berry_tui.protocol.values import Mode

PAUSE_SECONDS = 0.025
"""The pause after sending updates. A fast stream piles up meanwhile, and leaves in few of them."""


class EditorSession:
    def __init__(self, editor: EditorLink, client: Client) -> None:
        self.id = ""
        """What the editor calls this thread. It stays when a command such as /fork goes on in another session."""
        self._editor = editor
        key_prefix = os.urandom(4).hex()
        self.transcript = EditorTranscript(key_prefix)
        self._follower = FollowerWithServers(client, self._hear)
        self._request = client.request
        self._commands = EditorCommands(self._follower, self.transcript.updates, key_prefix, self._translate)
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
        self._commands.announce()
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
        self.transcript.updates.divide()
        turn = self.transcript.turn = PromptTurn()
        shown = self._follower.id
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
            # Editors take an error in answer to a prompt for a broken agent, and some do not show its message.
            self._translate()
            self.transcript.tell_fault(failure.message)
            return "end_turn"
        finally:
            work.cancel()
            self._translate()
            if self._follower.id not in (shown, self.id):
                where = f"To come back later, load session {self._follower.id}; this thread would load {self.id}."
                self.transcript.updates.note(where)
            self.transcript.turn = self._prompt = None
            with suppress(ConnectionError):
                await self._flush()

    async def _take_turn(self, content: Json) -> None:
        self._asking.ask_again()
        self._follower.problem = None
        shown = self._follower.id
        await self._submit(content)
        if self._follower.id != shown:  # The other session's turn is not this prompt's.
            return
        self._follower.catch_up()
        self._asking.keep_up()
        ended = asyncio.create_task(self._follower.until(self._turn_has_ended))
        asked = asyncio.create_task(self._asking.needs_prompt.wait())
        try:
            await asyncio.wait([ended, asked], return_when=asyncio.FIRST_COMPLETED)
            if ended.done():
                ended.result()
        except Failure as failure:
            # An editor shows no waiting messages, so the person would send it again and it would be there twice.
            self._translate()
            self.transcript.tell_fault(failure.message)
            if self.transcript.own_mail:
                await self._withdraw()
                self.transcript.updates.note("Your message was not sent. Send it again once that is mended.")
        finally:
            ended.cancel()
            asked.cancel()

    async def _submit(self, content: Json) -> None:
        answering = next((request.call for request in self._asking.in_words), None)
        if isinstance(content, str):
            await self._commands.handle(content, answering)
        elif answering:
            raise Failure("usage", "A question is open, and its answer can only be text. Answer it, or /decline.")
        else:
            await self._commands.send(content)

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
            for update in self.transcript.updates.take():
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
            self.transcript.updates.add(update)
