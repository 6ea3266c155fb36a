"""What each system's sandbox must do. `bubblewrap.py` does it on Linux, and `seatbelt.py` on macOS."""

import socket
from collections.abc import Collection
from typing import Protocol

from berry_tui.tools.launch import Launch, Running
from berry_tui.tools.sandbox.covers import Covers
from berry_tui.tools.tool import ToolContext


class Confined(Running, Protocol):
    def members(self) -> list[int]:
        """Its processes, by the ids that they have inside."""

    async def cover(self, read_only: list[str], hidden: list[str]) -> None:
        """Cover more paths while it runs."""


class Box(Protocol):
    """One sandbox, in which any number of commands run."""

    @property
    def alive(self) -> bool: ...

    @property
    def processes(self) -> str:
        """Its /proc. It is "" for a sandbox that shares the computer's network and list of processes."""

    async def new_socket(self, family: int, kind: int = socket.SOCK_STREAM, protocol: int = 0) -> socket.socket:
        """A socket in the network that its commands have."""

    async def start(
        self, context: ToolContext | None, launch: Launch, covers: Covers, closed_ports: Collection[int]
    ) -> Confined:
        """`closed_ports` are those of the person's own servers, where the network is shared with them."""

    async def close(self) -> None: ...
