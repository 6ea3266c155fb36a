"""A front end's way to the host, whether that is across a socket or in the same process."""

import asyncio
from abc import ABC, abstractmethod

from berry_tui.protocol.commands import Command, Result
from berry_tui.protocol.frames import AnyFrame


class Client(ABC):
    def __init__(self) -> None:
        self._frames: list[AnyFrame] = []
        self._arrived = asyncio.Event()

    @abstractmethod
    async def request(self, command: Command[Result]) -> Result:
        """Carry out a command, or raise the `Failure` that it was refused with. Several may be in flight."""

    @abstractmethod
    async def close(self) -> None: ...

    async def request_once(self, command: Command[Result]) -> Result:
        """Carry out one command, and close."""
        try:
            return await self.request(command)
        finally:
            await self.close()

    async def receive(self) -> list[AnyFrame]:
        """Wait for frames, and take all that have arrived."""
        await self._arrived.wait()
        return self.take()

    def take(self) -> list[AnyFrame]:
        """The frames that have arrived, which include all those sent before the last answer."""
        self._arrived.clear()
        frames, self._frames = self._frames, []
        return frames

    def deliver(self, frame: AnyFrame) -> None:
        self._frames.append(frame)
        self._arrived.set()
