"""Accepting connections, and joining one to another."""

import asyncio
import socket
import struct
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

_CHUNK_BYTES = 256 << 10


class Connection(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter


async def readable(one: socket.socket) -> None:
    loop, ready, descriptor = asyncio.get_running_loop(), asyncio.Event(), one.fileno()
    loop.add_reader(descriptor, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(descriptor)


class Listener:
    """Serves each connection in a task. Unlike asyncio's server, it ends those tasks when it is closed."""

    def __init__(
        self, listening: socket.socket, address: str, port: int, serve: Callable[[Connection], Awaitable[None]]
    ) -> None:
        try:
            listening.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listening.bind((address, port))
            listening.listen(512)
        except OSError:
            listening.close()
            raise
        listening.setblocking(False)
        self.port: int = listening.getsockname()[1]
        self._socket = listening
        self._serve = serve
        self._tasks: set[asyncio.Task[None]] = set()
        asyncio.get_running_loop().add_reader(listening, self._accept)

    def _accept(self) -> None:
        with suppress(OSError):
            task = asyncio.create_task(self._attend(self._socket.accept()[0]))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _attend(self, accepted: socket.socket) -> None:
        with suppress(OSError):
            connection = Connection(*await asyncio.open_connection(sock=accepted))
            try:
                await self._serve(connection)
            finally:
                connection.writer.close()

    def close(self) -> None:
        asyncio.get_running_loop().remove_reader(self._socket)
        self._socket.close()
        for task in self._tasks:
            task.cancel()


def reset(connection: Connection) -> None:
    """End a connection so that its other end sees an error, and not an empty answer."""
    with suppress(OSError):
        at_once = struct.pack("ii", 1, 0)
        connection.writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, at_once)
    connection.writer.transport.abort()


async def copy(source: Connection, target: Connection) -> None:
    """Pass on all that comes from `source`, and then its end."""
    try:
        while data := await source.reader.read(_CHUNK_BYTES):
            target.writer.write(data)
            await target.writer.drain()
        if target.writer.can_write_eof():
            target.writer.write_eof()
    except OSError:
        source.writer.close()
        target.writer.close()


async def join(near: Connection, far: Connection) -> None:
    """Relay both ways until both have ended. It closes `far`."""
    try:
        await asyncio.gather(copy(near, far), copy(far, near))
    finally:
        far.writer.close()
