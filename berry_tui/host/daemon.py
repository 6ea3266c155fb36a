"""Becoming the one background host of a home, and leaving that place again."""

import gc
import logging
import os
import socket
import sys
from importlib import import_module

from berry_tui.base.descriptors import raise_descriptor_limit, with_own_limit
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.host_process import (
    ANOTHER_HOST,
    LOCK,
    STAY,
    host_command,
    host_environment,
    host_lock,
    successor_lock,
)
from berry_tui.base.locks import FileLock
from berry_tui.host.garbage import pace_collections
from berry_tui.protocol.wire import SOCKET_NAME, unix_socket


def run_host(home: Home, *, exits_when_idle: bool, succeeds: bool = False, held_lock: int | None = None) -> int:
    """Serve until stopped, and give the exit code. `succeeds` and `held_lock` are the options of `host_command`."""
    gc.disable()  # Until the server has loaded.
    pace_collections()
    raise_descriptor_limit()
    lock = host_lock(home)
    address = home.data / SOCKET_NAME
    try:
        if held_lock is not None:
            lock.adopt(held_lock)
        elif not (_succeed(home, lock) if succeeds else lock.acquire()):
            return ANOTHER_HOST
        # Only the lock's holder gets here, so a socket that is already there is a dead host's.
        address.unlink(missing_ok=True)
        listening = unix_socket(home, "bind")
        address.chmod(0o600)
        listening.listen()
    except OSError as error:
        raise Failure(
            "host",
            f"Cannot listen on {address}: {error.strerror}. Set BERRY_HOME to a local folder you can write.",
        ) from error
    logging.basicConfig(level=logging.WARNING, format=f"%(asctime)s {os.getpid()} %(message)s", stream=sys.stderr)
    if _serve(home, lock, listening, exits_when_idle=exits_when_idle):
        # The process keeps its id and the lock: systemd or launchd sees no exit, and no other host gets in between.
        options = [LOCK, str(lock.keep_over_exec()), *([] if exits_when_idle else [STAY])]
        command = with_own_limit(*host_command(home, *options))
        os.execve(command[0], command, host_environment())
    return 0


def check_host(home: Home) -> None:
    """Fail if this code could not serve the home. It is called before a working host is asked to make way."""
    from berry_tui.host.upgrading import check_database

    import_module("berry_tui.host.server")
    check_database(home)


def _succeed(home: Home, lock: FileLock) -> bool:
    """Take the lock from a host that runs other code. It is false if another process sees to that."""
    import asyncio

    from berry_tui.host.upgrading import take_over

    waiting = successor_lock(home)
    if not waiting.acquire():
        return False
    try:
        check_host(home)
        return asyncio.run(take_over(home, lock))
    finally:
        waiting.release()


def _serve(home: Home, lock: FileLock, listening: socket.socket, *, exits_when_idle: bool) -> bool:
    """Gives whether the host is to start again with the code that is in its folder now. It then keeps the lock."""
    # Clients can connect already, while the runtime loads.
    import asyncio

    from berry_tui.host.replaced_files import WakingSelector
    from berry_tui.host.server import Server

    selector = WakingSelector()

    async def serve() -> bool:
        server = Server(home, exits_when_idle=exits_when_idle)
        selector.on_wake = server.woke
        try:
            channels = await server.serve(listening)
        finally:
            (home.data / SOCKET_NAME).unlink(missing_ok=True)
            if not server.restarts:
                lock.release()
        for channel in channels:
            channel.transport.abort()
        return server.restarts

    with asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(selector)) as runner:
        return runner.run(serve())
