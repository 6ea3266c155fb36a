"""Joining a Linux sandbox's own loopback to the computer's, port by port.

A server in the sandbox gets the same port outside, for the person's browser. A server of the person's gets a listener
on the same port inside, so that a connection to it can be asked about, whatever its protocol.
"""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Container
from contextlib import suppress
from functools import partial

from berry_tui.tools.sandbox.box import Box
from berry_tui.tools.sandbox.listening import SOCKET_DIAGNOSIS, listening
from berry_tui.tools.sandbox.sockets import Connection, Listener, join, reset

MOST_PORTS = 256
"""In each direction."""

_LOOPBACK = {socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::1"}
_NETLINK = 16


class Ports:
    def __init__(self, box: Box, may_connect: Callable[[int, int], Awaitable[bool]]) -> None:
        """`may_connect` is given the port that a connection is for, and the one that it comes from."""
        self.published: dict[int, list[Listener]] = {}
        self.proxies: set[int] = set()
        self.outside: dict[int, str] = {}
        """The person's servers, each with its address."""
        self._box = box
        self._may_connect = may_connect
        self._forwarded: dict[int, list[Listener]] = {}
        self._diagnosis: list[socket.socket | None] = []
        self._lock = asyncio.Lock()

    async def follow(self, wanted: Callable[[int], bool], elsewhere: Container[int]) -> None:
        """Catch up with the servers on both sides.

        `wanted` says which of the person's ports to listen on. `elsewhere` are those that other workspaces' sandboxes
        have published, and that a command here may take for a server of its own.
        """
        async with self._lock:
            if not self._diagnosis:
                self._diagnosis = [await _diagnosis(self._box.new_socket), await _diagnosis(_own_socket)]
            inside = listening(self._diagnosis[0], f"{self._box.processes}/1/net")
            inside = {port: at for port, at in inside.items() if not (port in self._forwarded or port in self.proxies)}
            _keep_only(self.published, inside)
            outside = listening(self._diagnosis[1], "/proc/net")
            self.outside = {
                port: at for port, at in outside.items() if not (port in self.published or port in elsewhere)
            }
            forward = sorted(port for port in self.outside if port not in inside and wanted(port))[:MOST_PORTS]
            _keep_only(self._forwarded, forward)
            for port in set(forward) - self._forwarded.keys():
                self._forwarded[port] = await _listen(self._box.new_socket, port, partial(self._go_out, port))
            for port in set(sorted(inside)[:MOST_PORTS]) - outside.keys():
                self.published[port] = await _listen(_own_socket, port, partial(self._come_in, inside[port], port))

    async def _come_in(self, address: str, port: int, near: Connection) -> None:
        inner = await self._box.new_socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
        try:
            inner.setblocking(False)
            await asyncio.get_running_loop().sock_connect(inner, (address, port))
        except BaseException:
            inner.close()
            reset(near)
            raise
        await join(near, Connection(*await asyncio.open_connection(sock=inner)))

    async def _go_out(self, port: int, near: Connection) -> None:
        peer = near.writer.get_extra_info("peername")
        with suppress(OSError):
            if peer and await self._may_connect(port, peer[1]):
                far = await asyncio.open_connection(self.outside.get(port, "127.0.0.1"), port)
                return await join(near, Connection(*far))
        return reset(near)

    def close(self) -> None:
        _keep_only(self.published, ())
        _keep_only(self._forwarded, ())
        for one in filter(None, self._diagnosis):
            one.close()


async def _own_socket(family: int, kind: int = socket.SOCK_STREAM, protocol: int = 0) -> socket.socket:
    return socket.socket(family, kind, protocol)


async def _diagnosis(new_socket: Callable[[int, int, int], Awaitable[socket.socket]]) -> socket.socket | None:
    with suppress(OSError):
        return await new_socket(_NETLINK, socket.SOCK_RAW, SOCKET_DIAGNOSIS)
    return None


async def _listen(
    new_socket: Callable[[int], Awaitable[socket.socket]], port: int, serve: Callable[[Connection], Awaitable[None]]
) -> list[Listener]:
    made = {}
    for family, address in _LOOPBACK.items():
        with suppress(OSError):  # There may be no IPv6.
            made[address] = await new_socket(family)
    listeners = []
    for address, one in made.items():
        with suppress(OSError):  # The port may have just been taken.
            listeners.append(Listener(one, address, port, serve))
    return listeners


def _keep_only(listeners: dict[int, list[Listener]], ports: Container[int]) -> None:
    for port in [port for port in listeners if port not in ports]:
        for listener in listeners.pop(port):
            listener.close()
