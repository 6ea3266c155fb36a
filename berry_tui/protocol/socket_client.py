"""The client of the background host. It starts the host when there is none, and again when it is lost."""

import asyncio
import os
import time
from collections import deque
from itertools import count
from subprocess import Popen
from typing import Any, cast

import msgspec

from berry_tui import __version__
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.host_process import host_log, spawn_host
from berry_tui.base.masking import remember_key
from berry_tui.base.text import well_formed
from berry_tui.protocol.client import Client
from berry_tui.protocol.commands import Answer, Command, Fork, Open, Result, Start, Stop, WatchInbox
from berry_tui.protocol.frames import AnyFrame, Link, Snapshot, Update
from berry_tui.protocol.wire import (
    ANOTHER_HOST,
    LARGEST_MESSAGE_BYTES,
    Ask,
    Channel,
    Done,
    Hello,
    Keys,
    Welcome,
    encode,
    is_own_user,
    result_type,
    unix_socket,
)

START_SECONDS = 90
"""Longer than an old host may take to make way."""
LOSSES, LOSS_SECONDS = 4, 10
"""It stops restarting a host that it loses this often."""


def _acts_twice(command: Command[Any]) -> str:
    """For a command that cannot be sent again to a new host, what the person should know."""
    match command:
        case Start():
            return "the run may have started. See 'berry sessions'."
        case Fork():
            return "the copy may have been made. See 'berry sessions'."
        case Answer(request=""):
            return "may have taken the answer. Look again."
    return ""


class SocketClient(Client):
    def __init__(
        self, home: Home, *, starting: "Popen[bytes] | None" = None, may_start: bool = True, catch_up: bool = False
    ) -> None:
        """With `catch_up`, the snapshot after a reconnection holds what was missed, and not the last page."""
        super().__init__()
        self._home = home
        self._child = starting
        self._may_start = may_start
        self._catch_up = catch_up
        self._channel: Channel | None = None
        self._connecting: asyncio.Task[None] | None = None
        self._ids = count(1)
        self._pending: dict[int, tuple[Command[Any], asyncio.Future[Any]]] = {}
        self._opened: Open | None = None
        self._watches_inbox = False
        self._seq = 0
        self._losses: deque[float] = deque(maxlen=LOSSES)
        self._closed = False
        self._decoder: msgspec.json.Decoder[Any] | None = None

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
        if not self._connecting:
            self._connecting = asyncio.create_task(self._establish())

    async def _establish(self) -> None:
        try:
            # Not in a task of its own: the channel could close before it is known here.
            async with asyncio.timeout(START_SECONDS):
                channel = await self._reach()
        except TimeoutError:
            self._give_up(Failure("host", f"The host does not answer. See {host_log(self._home)}."))
        except OSError as error:
            fix = "Fix that, or set BERRY_HOME to a folder you can write."
            self._give_up(Failure("host", f"Cannot use the host in {self._home.data}: {error.strerror}. {fix}"))
        except Failure as failure:
            self._give_up(failure)
        else:
            self._channel, channel.on_message = channel, self._received
            if self._opened:
                channel.send(_ask(0, msgspec.structs.replace(self._opened, after=self._seq * self._catch_up)))
            if self._watches_inbox:
                channel.send(_ask(0, WatchInbox()))
            for number, (command, done) in self._pending.items():
                if not done.done():
                    channel.send(_ask(number, command))
        finally:
            self._connecting = None

    async def _reach(self) -> Channel:
        pause = 0.002
        while True:
            try:
                channel, welcome = await self._greet()
            except (FileNotFoundError, ConnectionError):
                self._ensure_starting()
            else:
                if welcome.version == __version__:
                    return channel
                channel.transport.close()
                if self._losses:
                    raise Failure("host", f"Berry {welcome.version} has taken over. Quit and start Berry again.")
            await asyncio.sleep(pause := min(pause * 1.2, 0.2))

    async def _greet(self) -> tuple[Channel, Welcome]:
        loop = asyncio.get_running_loop()
        answer: asyncio.Future[bytes] = loop.create_future()

        def closed() -> None:
            if not answer.done():
                answer.set_exception(ConnectionResetError())
            elif channel is self._channel:
                self._lost()

        channel = Channel(answer.set_result, closed)
        connected = unix_socket(self._home, "connect")
        if not is_own_user(connected):
            connected.close()
            raise Failure("host", f"The host in {self._home.data} is another user's. Set BERRY_HOME to your own.")
        await loop.create_unix_connection(lambda: channel, sock=connected)
        environment = {well_formed(name): well_formed(value) for name, value in os.environ.items()}
        channel.send(encode(Hello(__version__, environment, replace=not self._losses)))
        welcome = msgspec.json.decode(await answer, type=Welcome)
        if channel.transport.is_closing() and welcome.version == __version__:
            raise ConnectionResetError
        return channel, welcome

    def _ensure_starting(self) -> None:
        if not self._may_start:
            raise Failure("no_host", "The host is not running.")
        code = self._child.poll() if self._child else 0
        if code is None:
            return
        self._child = None
        if code > 0 and code != ANOTHER_HOST:
            log = host_log(self._home)
            reason = log.read_text("utf-8", "replace").strip().rpartition("\n")[2]
            raise Failure("host", f"The host could not start: {reason} See {log}.")
        self._child = spawn_host(self._home)

    def _lost(self) -> None:
        self._channel = None
        if self._closed:
            return
        lost = Failure("host", f"The host keeps stopping. See {host_log(self._home)}.")
        for command, done in self._pending.values():
            if done.done():
                continue
            if isinstance(command, Stop):
                done.set_result(None)
            elif doubt := _acts_twice(command):
                done.set_exception(Failure("host", f"The host stopped, and {doubt}"))
        self._losses.append(time.monotonic())
        if len(self._losses) == LOSSES and self._losses[-1] - self._losses[0] < LOSS_SECONDS:
            self._give_up(lost)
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
        self._decoder = self._decoder or msgspec.json.Decoder(AnyFrame | Done | Keys)
        frame = self._decoder.decode(message)
        if isinstance(frame, Done):
            self._settle(frame)
            return
        if isinstance(frame, Keys):
            for key in frame.keys:
                remember_key(key)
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
            self._watches_inbox |= isinstance(command, WatchInbox)
            done.set_result(value)


def _ask(number: int, command: Command[Any]) -> bytes:
    return encode(Ask(number, msgspec.Raw(encode(command))))
