"""Reaching a stored session: through the background host if it is the host's, and otherwise in this process."""

import asyncio
import signal
import sqlite3
import sys
import threading
from collections.abc import AsyncIterator, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager, closing
from pathlib import Path
from typing import Any

from berry_tui.base.descriptors import raise_descriptor_limit
from berry_tui.base.exit_codes import INTERRUPTED
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.host_process import host_lock, is_suspended
from berry_tui.host.listing import session_lock
from berry_tui.host.upgrading import hand_over_old_database, needs_migration, read_only
from berry_tui.protocol.client import Client
from berry_tui.protocol.commands import Open, ReadingCommand, Result, SessionCommand
from berry_tui.store.database import Database
from berry_tui.store.failures import storage_failure
from berry_tui.store.listing import find_session, hosted_sessions, latest_chat

LARGEST_COPIED_BYTES = 1 << 27
"""To look at a larger database that an old host keeps from being migrated, the host is upgraded first."""
NOTICE_SECONDS = 3
"""How long the host may keep the database locked before the person is told."""


@asynccontextmanager
async def open_database(home: Home) -> AsyncIterator[Database]:
    """The database, for looking. If an older Berry keeps it from being migrated, this is a migrated copy."""
    home.folder()
    async with AsyncExitStack() as cleanup:
        try:
            database = await _open(home)
        except Failure:
            if not needs_migration(home):
                raise
            if home.database.stat().st_size > LARGEST_COPIED_BYTES:
                await hand_over_old_database(home)
                database = await Database.open(home.database)
            else:
                from tempfile import TemporaryDirectory

                database = await Database.open(_copy(home, cleanup.enter_context(TemporaryDirectory(prefix="berry-"))))
        cleanup.push_async_callback(database.close)
        yield database


async def _open(home: Home) -> Database:
    notice = _tell_later(home, "Waiting for the database, which another Berry is upgrading.")
    try:
        return await Database.open(home.database)
    finally:
        notice.cancel()


def _tell_later(home: Home, otherwise: str = "") -> threading.Timer:
    """Unless it is cancelled, say that the host is suspended, or else `otherwise`.

    It is a thread, since waiting for the database's locks can block the event loop.
    """

    def tell() -> None:
        fix = "Run 'berry host stop'."
        if (pid := host_lock(home).holder()) and is_suspended(pid):
            print(f"The host, process {pid}, is suspended and may hold the database. {fix}", file=sys.stderr)
        elif otherwise:
            print(otherwise, file=sys.stderr)

    timer = threading.Timer(NOTICE_SECONDS, tell)
    timer.daemon = True
    timer.start()
    return timer


def _copy(home: Home, folder: str) -> Path:
    path = Path(folder, home.database.name)
    try:
        with read_only(home) as original, closing(sqlite3.connect(path)) as copy:
            original.backup(copy)
    except sqlite3.Error as error:
        raise storage_failure(home.database, error) from error
    return path


async def client_for(home: Home, opening: Open) -> Client:
    await hand_over_old_database(home)
    if (opening.session or opening.latest) and await _belongs_to_host(home, opening):
        from berry_tui.protocol.socket_client import SocketClient

        return SocketClient(home, catch_up=True)
    from berry_tui.host.local import LocalClient

    if host_lock(home).holder():  # If it was suspended in the middle of a commit, no other process can write.
        _tell_later(home)
    return LocalClient(home)


def run_in_foreground(work: Coroutine[Any, Any, int]) -> int:
    """Run a command's work. SIGTERM and SIGHUP cancel it as ctrl+c does, so that what it started is stopped too."""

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


def command_session(command: SessionCommand[Result] | ReadingCommand[Result]) -> Result:
    """Carry out one command, wherever its session is."""

    async def carry_out() -> Result:
        home = Home.find()
        try:
            return await (await client_for(home, Open(session=command.session))).request_once(command)
        except Failure as failure:
            # The host may have loaded the session just now, as it does for each start of a schedule.
            if failure.code != "owned" or not host_lock(home).holder():
                raise
        from berry_tui.protocol.socket_client import SocketClient

        return await SocketClient(home).request_once(command)

    return asyncio.run(carry_out())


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
