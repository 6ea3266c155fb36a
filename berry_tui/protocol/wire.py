"""The protocol on a socket: JSON messages, each after its length in four bytes.

`Hello` and `Welcome` open every connection and never change, so that any two versions can tell each other apart.
"""

import asyncio
import contextlib
import math
import os
import socket
import struct
import sys
from collections.abc import Callable
from typing import Any, Literal, cast, get_args

import msgspec
from msgspec import Struct

from berry_tui.base.failure import Problem
from berry_tui.base.home import Home
from berry_tui.protocol.commands import Command
from berry_tui.protocol.frames import Frame

LARGEST_MESSAGE_BYTES = 1 << 28
"""To the host. A client takes all that it is sent, or it could be locked out of a large session."""
LONGEST_ADDRESS_BYTES = 100
SOCKET_NAME = "host.sock"
ANOTHER_HOST = 75
"""The exit code of a host that found the home taken."""

encode = msgspec.json.Encoder().encode


class Hello(Struct):
    version: str
    environment: dict[str, str] = {}
    replace: bool = False
    """A host of another version is to make way."""


class Welcome(Struct):
    version: str
    pid: int


class Ask(Struct):
    id: int
    command: msgspec.Raw


class Done(Frame):
    id: int
    value: msgspec.Raw = msgspec.Raw(b"null")
    problem: Problem | None = None


class Keys(Frame):
    """What the host masks. A chat stores drafts, so it must mask them too. No front end is given this frame."""

    keys: list[str]


def result_type(command: Command[Any]) -> Any:
    return get_args(type(command).__orig_bases__[0])[0]  # type: ignore[attr-defined]


def unix_socket(home: Home, operation: Literal["bind", "connect"]) -> socket.socket:
    """A socket at the home's address. A path too long for an address is reached from inside its folder."""
    folder = home.folder()
    opened = socket.socket(socket.AF_UNIX)
    try:
        if len(os.fsencode(folder / SOCKET_NAME)) <= LONGEST_ADDRESS_BYTES:
            getattr(opened, operation)(str(folder / SOCKET_NAME))
        else:
            with contextlib.chdir(folder):
                getattr(opened, operation)(SOCKET_NAME)
    except OSError:
        opened.close()
        raise
    return opened


def is_own_user(connected: socket.socket) -> bool:
    """Whether the other end is run by this user. The socket's permissions say the same, but anyone can change them."""
    if sys.platform == "darwin":
        credentials = connected.getsockopt(0, socket.LOCAL_PEERCRED, 76)
    else:
        credentials = connected.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    (user,) = struct.unpack_from("I", credentials, 4)
    return bool(user == os.geteuid())


class Channel(asyncio.Protocol):
    """One end of a connection."""

    def __init__(
        self, on_message: Callable[[bytes], None], on_close: Callable[[], None], *, largest_bytes: float = math.inf
    ) -> None:
        self.on_message = on_message
        self._on_close = on_close
        self._largest_bytes = largest_bytes
        self._buffer = bytearray()
        self.transport: asyncio.Transport

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        if not is_own_user(transport.get_extra_info("socket")):
            self.transport.abort()

    def connection_lost(self, error: Exception | None) -> None:
        self._on_close()

    def data_received(self, data: bytes) -> None:
        buffer = self._buffer
        buffer += data
        while len(buffer) >= 4 and not self.transport.is_closing():
            size = int.from_bytes(buffer[:4])
            if size > self._largest_bytes:
                self.transport.abort()
            elif len(buffer) < 4 + size:
                return
            else:
                message = bytes(buffer[4 : 4 + size])
                del buffer[: 4 + size]
                try:
                    self.on_message(message)
                except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                    self.transport.abort()

    def send(self, message: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.write(len(message).to_bytes(4) + message)
