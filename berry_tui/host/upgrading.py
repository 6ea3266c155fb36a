"""Taking a home over from a host that runs other code, and from its database format."""

import asyncio
import sqlite3
from contextlib import closing, suppress

from berry_tui import __version__
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.host_process import host_lock
from berry_tui.base.locks import FileLock
from berry_tui.store.schema import MIGRATIONS

ASK_SECONDS = 0.25
TRY_LOCK_SECONDS = 0.01
"""Less than Python takes to start, so that a host which an old window starts comes too late."""


def read_only(home: Home) -> "closing[sqlite3.Connection]":
    """The database in whatever format it has. A connection that could write would empty a damaged log as it closed."""
    return closing(sqlite3.connect(f"{home.database.as_uri()}?mode=ro", uri=True))


def database_format(home: Home) -> int:
    """The format of the home's database. It is this version's if there is none, or if it cannot be read."""
    with suppress(sqlite3.Error), read_only(home) as database:
        return int(database.execute("PRAGMA user_version").fetchone()[0]) or len(MIGRATIONS)
    return len(MIGRATIONS)


def needs_migration(home: Home) -> bool:
    return database_format(home) < len(MIGRATIONS)


def check_database(home: Home) -> None:
    """Fail if this code could not open the database even once the host has made way."""
    if database_format(home) > len(MIGRATIONS):
        raise Failure("storage", f"{home.database} was written by a newer Berry. Upgrade Berry to open it.")
    if needs_migration(home):
        owners = {FileLock(path).holder() for path in home.folder("locks").glob("*.lock")}
        if others := owners - {0, host_lock(home).holder()}:
            raise Failure(
                "storage",
                f"{home.database} needs an upgrade, but an older Berry is using it, as process {min(others)}. "
                "Wait for that to end, or stop it.",
            )


async def hand_over_old_database(home: Home) -> None:
    """Call this before opening the database outside the host. An old host that is in its way is replaced first."""
    if host_lock(home).holder() and needs_migration(home):
        from berry_tui.protocol.commands import Status
        from berry_tui.protocol.socket_client import SocketClient

        await SocketClient(home).request_once(Status())


async def take_over(home: Home, lock: FileLock) -> bool:
    """Ask each host of other code to make way, until `lock` is taken. It is false once the host runs this code."""
    asking = asyncio.create_task(_ask_to_make_way(home))
    try:
        while not lock.acquire():
            if asking.done():
                asking.result()
                return False
            await asyncio.sleep(TRY_LOCK_SECONDS)
        return True
    finally:
        asking.cancel()


async def _ask_to_make_way(home: Home) -> None:
    from berry_tui.protocol.greeting import NOT_LISTENING, OWN_FOLDER, ask_who_hosts, greet, may_replace, runs_own_code
    from berry_tui.protocol.wire import Hello

    while True:
        with suppress(*NOT_LISTENING):
            host = await ask_who_hosts(home)
            if runs_own_code(host) or not may_replace(host):
                return
            channel, _ = await greet(home, Hello(__version__, replace=True, folder=OWN_FOLDER))
            channel.transport.close()
        await asyncio.sleep(ASK_SECONDS)
