"""The protocol on a socket: JSON messages, each after its length in four bytes.

`Hello` and `Welcome` open every connection. They only ever gain fields that have defaults, so that any two versions
can read each other's. After them, the host answers an empty message with an empty one, to show that it is alive.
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

from berry_tui.base.home import Home
from berry_tui.base.problem import Problem
from berry_tui.protocol.commands import Command
from berry_tui.protocol.frames import Frame

LARGEST_MESSAGE_BYTES = 1 << 28
"""The most that the host takes. A client has no limit, since one could lock it out of a large session."""
LONGEST_ADDRESS_BYTES = 100
SOCKET_NAME = "host.sock"
PING = b""
_SOL_LOCAL, _LOCAL_PEERPID = 0, 2
"""From macOS's sys/un.h. Python has no names for them."""

encode = msgspec.json.Encoder().encode


class Hello(Struct):
    version: str
    environment: dict[str, str] = {}
    replace: bool = False
    """The sender is a host that has loaded other code, and waits for this one to make way."""
    folder: str = ""
    """Where the sender's code is. Version 0.1.0 does not say."""
    wants_code: bool = False
    """The host is to fill in `code` and `outdated`, for which it must look at its files."""


class Welcome(Struct):
    version: str
    pid: int
    folder: str = ""
    """Where the host's code is."""
    started: float = 0
    code: str = ""
    """The digest of the code that the host started with, if that is known."""
    outdated: bool = False
    """The host's folder holds other code by now."""


class Ask(Struct):
    id: int
    command: msgspec.Raw


class Done(Frame):
    id: int
    value: msgspec.Raw = msgspec.Raw(b"null")
    problem: Problem | None = None


class Keys(Frame):
    """The secrets that the host masks, which a chat must mask in its drafts too. `SocketClient` takes this frame."""

    keys: list[str]


def result_type(command: Command[Any]) -> Any:
    return get_args(type(command).__orig_bases__[0])[0]  # type: ignore[attr-defined]


def unix_socket(home: Home, operation: Literal["bind", "connect"]) -> socket.socket:
    """A socket at the home's address. A path too long for an address is reached from inside its folder.

    Connecting never waits: if a host that is stuck has a full queue of clients, it raises `BlockingIOError`.
    """
    folder = home.folder()
    opened = socket.socket(socket.AF_UNIX)
    try:
        opened.setblocking(False)
        if len(os.fsencode(folder / SOCKET_NAME)) <= LONGEST_ADDRESS_BYTES:
            getattr(opened, operation)(str(folder / SOCKET_NAME))
        else:
            with contextlib.chdir(folder):
                getattr(opened, operation)(SOCKET_NAME)
    except OSError:
        opened.close()
        raise
    opened.setblocking(True)
    return opened


def is_own_user(connected: socket.socket) -> bool:
    """Whether the other end is run by this user. The socket's permissions say the same, but anyone can change them."""
    if sys.platform == "darwin":
        credentials = connected.getsockopt(_SOL_LOCAL, socket.LOCAL_PEERCRED, 76)
    else:
        credentials = connected.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    (user,) = struct.unpack_from("I", credentials, 4)
    return bool(user == os.geteuid())


def peer_pid(connected: socket.socket) -> int:
    """The id of the process at the other end, as the system reports it. It is 0 for one in another container."""
    if sys.platform == "darwin":
        level, option = _SOL_LOCAL, _LOCAL_PEERPID
    else:
        level, option = socket.SOL_SOCKET, socket.SO_PEERCRED
    try:
        return connected.getsockopt(level, option)  # On Linux, the id is the first field of the credentials.
    except OSError:  # macOS forgets a peer that has closed its end.
        return 0


class Channel(asyncio.Protocol):
    """One end of a connection: it cuts the stream into messages, and refuses a peer that is another user's."""

    def __init__(
        self, on_message: Callable[[bytes], None], on_close: Callable[[], None], *, largest_bytes: float = math.inf
    ) -> None:
        self.on_message = on_message
        self.on_close = on_close
        self.pid = 0
        """The id of the process at the other end."""
        self.descriptor = -1
        self.received_bytes = 0
        self._largest_bytes = largest_bytes
        self._buffer = bytearray()
        self.transport: asyncio.Transport

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        connected = transport.get_extra_info("socket")
        self.pid, self.descriptor = peer_pid(connected), connected.fileno()
        if not is_own_user(connected):
            self.transport.abort()

    def connection_lost(self, error: Exception | None) -> None:
        self.on_close()

    def data_received(self, data: bytes) -> None:
        self.received_bytes += len(data)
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
