"""A client whose host is another process. It connects when it has something to ask, and again when the host is lost.

After a reconnection it opens its session again and repeats what was not answered, so no command is lost or doubled.
"""

import asyncio
import os
import time
from abc import abstractmethod
from collections import deque
from itertools import count
from typing import Any, cast

import msgspec

from berry_tui.base.failure import Failure
from berry_tui.base.masking import remember_key
from berry_tui.protocol.client import Client
from berry_tui.protocol.commands import Answer, Command, Focus, Fork, Open, Result, Start, Stop, Undo, WatchInbox
from berry_tui.protocol.frames import AnyFrame, Link, Snapshot, Update
from berry_tui.protocol.wire import LARGEST_MESSAGE_BYTES, PING, Ask, Channel, Done, Keys, encode, result_type

LOSSES, LOSS_SECONDS = 4, 10
"""A client that loses its host this often stops restarting it."""


def _acts_twice(command: Command[Any]) -> str:
    """What to tell the person if the host is lost during this command. It is empty if sending it again is safe."""
    match command:
        case Start():
            return "the run may have started. See 'berry sessions'."
        case Fork():
            return "the copy may have been made. See 'berry sessions'."
        case Undo() if command.selection.redo:
            return "the last undo may have been taken back. Look at the changes."
        case Answer(request=""):
            return "may have taken the answer. Look again."
    return ""


class ChannelClient(Client):
    def __init__(self, *, catch_up: bool) -> None:
        """With `catch_up`, the snapshot after a reconnection holds what was missed, and not the last page."""
        super().__init__()
        self._catch_up = catch_up
        self._channel: Channel | None = None
        self._connecting: asyncio.Task[None] | None = None
        self._ids = count(1)
        self._pending: dict[int, tuple[Command[Any], asyncio.Future[Any]]] = {}
        self._opened: Open | None = None
        self._watches_inbox = False
        self._focus: Focus | None = None
        self._seq = 0
        self._losses: deque[float] = deque(maxlen=LOSSES)
        self._closed = False
        self._decoder: msgspec.json.Decoder[Any] | None = None

    @abstractmethod
    async def _reach(self) -> Channel:
        """A connection on which the host takes commands. A `Failure` ends the attempts."""

    @abstractmethod
    def _keeps_stopping(self) -> Failure | None:
        """Why the client gives up on a host that it has lost too often, if it does."""

    def _heard(self, frame: AnyFrame | Done) -> None:
        """Called with each frame and answer, before anyone else gets it."""

    async def request(self, command: Command[Result]) -> Result:
        if getattr(command, "key", None) == "":
            # It is sent again if the host is lost, and must still act once.
            command = msgspec.structs.replace(command, key=os.urandom(8).hex())
        number, done = next(self._ids), asyncio.get_running_loop().create_future()
        message = _ask(number, command)
        if len(message) > LARGEST_MESSAGE_BYTES:
            raise Failure(
                "too_large", f"The host takes messages of up to {LARGEST_MESSAGE_BYTES >> 20} MiB. Send less."
            )
        self._pending[number] = command, done
        try:
            if self._channel:
                self._channel.send(message)
            else:
                self._connect()
            return cast(Result, await done)
        finally:
            del self._pending[number]

    async def close(self) -> None:
        self._closed = True
        if self._connecting:
            self._connecting.cancel()
        if self._channel:
            self._channel.transport.close()

    def _connect(self) -> None:
        self._connecting = self._connecting or asyncio.create_task(self._establish())

    async def _establish(self) -> None:
        try:
            channel = await self._reach()
        except Failure as failure:
            self._give_up(failure)
        else:
            self._channel, channel.on_message, channel.on_close = channel, self._received, self._lost
            if self._opened:
                channel.send(_ask(0, msgspec.structs.replace(self._opened, after=self._seq * self._catch_up)))
            if self._focus:
                channel.send(_ask(0, self._focus))
            if self._watches_inbox:
                channel.send(_ask(0, WatchInbox()))
            for number, (command, done) in self._pending.items():
                if not done.done():
                    channel.send(_ask(number, command))
        finally:
            if self._connecting is asyncio.current_task():
                self._connecting = None

    def _lost(self) -> None:
        self._channel = None
        if self._closed:
            return
        for command, done in self._pending.values():
            if done.done():
                continue
            if isinstance(command, Stop):
                done.set_result(None)
            elif doubt := _acts_twice(command):
                done.set_exception(Failure("host", f"The host stopped, and {doubt}"))
        self._losses.append(time.monotonic())
        too_often = len(self._losses) == LOSSES and self._losses[-1] - self._losses[0] < LOSS_SECONDS
        if too_often and (failure := self._keeps_stopping()):
            self._give_up(failure)
        elif self._opened or any(not done.done() for _, done in self._pending.values()):
            self.deliver(Link())
            self._connect()

    def _give_up(self, failure: Failure) -> None:
        for _, done in self._pending.values():
            if not done.done():
                done.set_exception(failure)
        if self._opened:
            self.deliver(Link(failure.problem))

    def _received(self, message: bytes) -> None:
        if message == PING:
            return
        self._decoder = self._decoder or msgspec.json.Decoder(AnyFrame | Done | Keys)
        frame = self._decoder.decode(message)
        if isinstance(frame, Keys):
            for key in frame.keys:
                remember_key(key)
            return
        self._heard(frame)
        if isinstance(frame, Done):
            self._settle(frame)
            return
        if isinstance(frame, Snapshot):
            self._seq = frame.state.seq
        elif isinstance(frame, Update):
            self._seq = frame.events[-1].seq
        self.deliver(frame)

    def _settle(self, answer: Done) -> None:
        command, done = self._pending.get(answer.id, (None, None))
        if command is None or done is None or done.done():
            if answer.problem and not answer.id:
                self.deliver(Link(answer.problem))
        elif answer.problem:
            done.set_exception(Failure.of(answer.problem))
        else:
            value = msgspec.json.decode(answer.value, type=result_type(command))
            if isinstance(command, Open):
                self._opened = msgspec.structs.replace(command, session=value, latest=False, create=True, again=True)
            self._watches_inbox |= isinstance(command, WatchInbox) and not command.once
            self._focus = command if isinstance(command, Focus) else self._focus
            done.set_result(value)


def _ask(number: int, command: Command[Any]) -> bytes:
    return encode(Ask(number, msgspec.Raw(encode(command))))
