"""The outside effects in flight, so that a host can stop without cutting one short."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress


class Effects:
    def __init__(self) -> None:
        self._count = 0
        self._draining = False
        self._none = asyncio.Event()

    @asynccontextmanager
    async def one(self) -> AsyncIterator[None]:
        if self._draining:
            await asyncio.Future()  # The next host does it.
        self._count += 1
        self._none.clear()
        try:
            yield
        finally:
            self._count -= 1
            if not self._count:
                self._none.set()

    async def drain(self, seconds: float) -> None:
        """Begin no more, and wait up to `seconds` for those that have begun."""
        self._draining = True
        if self._count:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._none.wait(), seconds)
