"""Reaching a stored session: through the background host if it is the host's, and otherwise in this process."""

import asyncio
import signal
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any

from berry_tui.base.descriptors import raise_descriptor_limit
from berry_tui.base.exit_codes import INTERRUPTED
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.host_process import host_lock
from berry_tui.host.listing import session_lock
from berry_tui.protocol.client import Client
from berry_tui.protocol.commands import Open, SessionCommand
from berry_tui.store.database import Database
from berry_tui.store.listing import find_session, hosted_sessions, latest_chat


@asynccontextmanager
async def open_database(home: Home) -> AsyncIterator[Database]:
    home.folder()
    database = await Database.open(home.database)
    try:
        yield database
    finally:
        await database.close()


async def client_for(home: Home, opening: Open) -> Client:
    if (opening.session or opening.latest) and await _belongs_to_host(home, opening):
        from berry_tui.protocol.socket_client import SocketClient

        return SocketClient(home, catch_up=True)
    from berry_tui.host.local import LocalClient

    return LocalClient(home)


def run_in_foreground(work: Coroutine[Any, Any, int]) -> int:
    """Being terminated or hung up on is taken as ctrl+c is, so that what the work started is stopped with it."""

    async def main() -> int:
        task = asyncio.ensure_future(work)
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN:
                asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        try:
            return await task
        except asyncio.CancelledError:
            return INTERRUPTED

    raise_descriptor_limit()
    return asyncio.run(main())


def command_session(command: SessionCommand[Any]) -> None:
    """Carry out one command, wherever its session is."""

    async def carry_out() -> None:
        await (await client_for(Home.find(), Open(session=command.session))).request_once(command)

    asyncio.run(carry_out())


async def _belongs_to_host(home: Home, opening: Open) -> bool:
    async with open_database(home) as database:
        try:
            if opening.latest:
                session = await latest_chat(database, opening.settings.folder)
            else:
                session = await find_session(database, opening.session)
        except Failure:
            return False
        if session is None or (opening.create and session != opening.session):
            return False
        owner = session_lock(home, session).holder()
        return owner == host_lock(home).holder() if owner else session in await hosted_sessions(database)
