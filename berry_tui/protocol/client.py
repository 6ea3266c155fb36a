"""A front end's way to the host, whether that is across a socket or in the same process."""

import asyncio
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from berry_tui.protocol.commands import Command, Result
from berry_tui.protocol.frames import AnyFrame

if TYPE_CHECKING:
    from berry_tui.protocol.ssh import Machine


class Client(ABC):
    machine: "Machine | None" = None
    """Where the host is, if that is not here."""

    def __init__(self) -> None:
        self.arrived: list[AnyFrame] = []
        """The frames that nobody has taken yet."""
        self._has_frames = asyncio.Event()

    @abstractmethod
    async def request(self, command: Command[Result]) -> Result:
        """Carry out a command, or raise the `Failure` that it was refused with. Several may be in flight."""

    @abstractmethod
    async def close(self) -> None: ...

    @property
    def program(self) -> str:
        """How the person starts a command for this host."""
        return self.machine.program if self.machine else "berry"

    async def request_once(self, command: Command[Result]) -> Result:
        """Carry out one command, and close."""
        try:
            return await self.request(command)
        finally:
            await self.close()

    async def receive(self) -> list[AnyFrame]:
        """Wait for frames, and take all that have arrived."""
        await self._has_frames.wait()
        return self.take()

    def take(self) -> list[AnyFrame]:
        """The frames that have arrived, which include all those sent before the last answer."""
        self._has_frames.clear()
        frames, self.arrived = self.arrived, []
        return frames

    def deliver(self, frame: AnyFrame) -> None:
        self.arrived.append(frame)
        self._has_frames.set()
