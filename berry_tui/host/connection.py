"""The background host's end of one client's socket: it greets the client, runs its commands and sends it frames."""

import asyncio
import logging
import os
from functools import reduce
from operator import or_
from typing import Any, Protocol

import msgspec

from berry_tui import __version__
from berry_tui.base.failure import Failure
from berry_tui.base.masking import key_listeners, known_keys
from berry_tui.base.problem import Problem
from berry_tui.host.host import Host
from berry_tui.host.watching import Peer
from berry_tui.protocol import commands, events
from berry_tui.protocol.clipping import clipped_value
from berry_tui.protocol.frames import AnyFrame, Page, Snapshot, Update
from berry_tui.protocol.greeting import OWN_FOLDER, newer_host, own_welcome
from berry_tui.protocol.wire import LARGEST_MESSAGE_BYTES, PING, Ask, Channel, Done, Hello, Keys, Welcome, encode

UNSENT_BYTES = 1 << 26
"""A client with this much left to read is dropped, so that it delays nobody. It reconnects to a snapshot.

The largest unread message is not counted, since that snapshot may itself be larger than this.
"""

COMMANDS = [
    kind
    for kind in vars(commands).values()
    if isinstance(kind, type) and issubclass(kind, commands.Command) and not kind.__subclasses__()
]
_decode_command = msgspec.json.Decoder(reduce(or_, COMMANDS)).decode
log = logging.getLogger(__name__)


class Serving(Protocol):
    """What a client's socket needs of the server."""

    async def open_host(self) -> Host: ...

    def stop(self) -> None: ...

    def make_way(self, folder: str) -> None: ...

    def check_files(self) -> None: ...


class ConnectedClient:
    def __init__(self, server: Serving) -> None:
        self.channel = Channel(self._greeted, self._closed, largest_bytes=LARGEST_MESSAGE_BYTES)
        self._server = server
        self._host: Host | None = None
        self._peer = Peer(self._send, {})
        self._tasks: set[asyncio.Task[None]] = set()
        self._largest_unsent_bytes = 0

    @property
    def pid(self) -> int:
        """The id of the client's process, as the system reports it. It is 0 for a client in another container."""
        return self.channel.pid

    def _greeted(self, message: bytes) -> None:
        hello = msgspec.json.decode(message, type=Hello)
        if hello.replace and not hello.folder and hello.version != __version__:
            # Each command of version 0.1.0 asks to replace the host, even one that only looks, and asks until it is
            # welcomed in its own version. Only then can it be told anything.
            self.channel.send(encode(Welcome(hello.version, os.getpid())))
            self.channel.on_message = self._refused
            return
        self.channel.send(encode(own_welcome(with_code=hello.wants_code)))
        if hello.replace and hello.folder:
            self.channel.transport.close()
            self._server.make_way(hello.folder)
        elif hello.version == __version__:
            self._peer.environment, self.channel.on_message = hello.environment, self._asked
        else:
            self.channel.transport.close()

    def _refused(self, message: bytes) -> None:
        """Answer a client of version 0.1.0. All that it may do is stop the host."""
        ask = msgspec.json.decode(message, type=Ask)
        if bytes(ask.command) == encode(commands.Stop()):
            self._server.stop()
        else:
            self._write(Done(ask.id, problem=newer_host(__version__, OWN_FOLDER).problem))

    def hush(self) -> None:
        """Take no more commands, and drop those in progress. The client sends them again to the next host."""
        self.channel.on_message = lambda message: None
        for task in self._tasks:
            task.cancel()

    def keys_changed(self) -> None:
        self._write(Keys(known_keys()))

    def _closed(self) -> None:
        if self._host:
            self._host.leave(self._peer)

    def _asked(self, message: bytes) -> None:
        if message == PING:
            self.channel.send(PING)
            return
        self._server.check_files()
        task = asyncio.create_task(self._answer(msgspec.json.decode(message, type=Ask)))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _answer(self, ask: Ask) -> None:
        try:
            command = _decode_command(ask.command)
            if isinstance(command, commands.Stop):
                self._server.stop()  # The connection's end is the answer.
                return
            done = Done(ask.id, msgspec.Raw(encode(_lighter(await self._handle(command)))))
        except Failure as failure:
            done = Done(ask.id, problem=failure.problem)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            done = Done(
                ask.id,
                problem=Problem("protocol", f"The host cannot read that command: {error}. Run 'berry host stop'."),
            )
        except Exception as error:
            log.exception("A command failed")
            done = Done(
                ask.id, problem=Problem("internal", f"Berry hit a fault of its own: {error!r}. Please report it.")
            )
        self._write(done)

    async def _handle(self, command: commands.Command[Any]) -> Any:
        host = self._host or await self._server.open_host()
        if not self._host and not self.channel.transport.is_closing():
            self._host = host
            self._peer.pid = self.pid
            host.join(self._peer)
        if isinstance(command, commands.Open) and command.chat and self._peer.is_person:
            key_listeners.add(self)
            self.keys_changed()
        return await host.handle(self._peer, command)

    def _send(self, frame: AnyFrame) -> None:
        self._write(_lighter(frame))

    def _write(self, message: AnyFrame | Done | Keys) -> None:
        transport = self.channel.transport
        if transport.is_closing():
            return
        unsent = transport.get_write_buffer_size()
        if unsent - self._largest_unsent_bytes > UNSENT_BYTES:
            transport.abort()
        else:
            encoded = encode(message)
            self._largest_unsent_bytes = max(len(encoded), min(unsent, self._largest_unsent_bytes))
            self.channel.send(encoded)


def _lighter(message: Any) -> Any:
    """The message without the large values that no screen shows. They stay in the journal."""
    match message:
        case Update():
            return Update([_clipped(event) for event in message.events])
        case Page():
            return Page([_clipped(event) for event in message.events], message.more)
        case Snapshot():
            return Snapshot(message.state, _lighter(message.page), message.owner)
    return message


def _clipped(event: events.AnyEvent) -> events.AnyEvent:
    match event:
        case events.Asked():
            return msgspec.structs.replace(event, instructions="")
        case events.Acting():
            return msgspec.structs.replace(event, replaced="")
        case events.Entered():
            return msgspec.structs.replace(event, input=None)
        case events.Started() | events.Ended() if "." in event.call:
            return msgspec.structs.replace(event, **{event.BULK: clipped_value(getattr(event, event.BULK))})
    return event
