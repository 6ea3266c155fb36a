"""What every part of the chat is given. None of it is a widget, so no part reaches another through it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from textual.dom import DOMNode

from berry_tui.protocol.commands import Command
from berry_tui.tui.notices import Notices
from berry_tui.tui.preferences import Preferences
from berry_tui.tui.session import ShownSession

Job = Callable[[], Awaitable[object]]


def start_job(owner: DOMNode, notices: Notices, job: Job) -> None:
    """Run a job until it ends or its owner does. Its failure becomes a notice."""

    async def reported() -> None:
        with notices.reporting():
            await job()

    # Not called yet: a worker that is cancelled before it starts would leave a coroutine never awaited.
    owner.run_worker(reported)  # type: ignore[arg-type]


class Jobs:
    """Work that waits for the host, done off the path of the keys."""

    def __init__(self, owner: DOMNode, session: ShownSession, notices: Notices) -> None:
        self._owner = owner
        self._session = session
        self._notices = notices
        self._order = asyncio.Lock()

    def spawn(self, job: Job) -> None:
        start_job(self._owner, self._notices, job)

    def ask(self, command: Command[Any]) -> None:
        self.spawn(lambda: self._session.request(command))

    @asynccontextmanager
    async def in_turn(self) -> AsyncIterator[None]:
        """Wait for the session and for all that was entered before. What is entered later waits for this."""
        async with self._order:
            await self._session.attached.wait()
            yield

    def after_earlier(self, job: Job) -> None:
        """Spawn a job that waits for its turn, and holds up nothing that is entered later."""

        async def waited() -> None:
            async with self.in_turn():
                pass
            await job()

        self.spawn(waited)


class Shared(NamedTuple):
    session: ShownSession
    preferences: Preferences
    notices: Notices
    jobs: Jobs
    redraw: Callable[[], None]
    """Brings the screen up to date. A part that has not changed paints nothing."""
