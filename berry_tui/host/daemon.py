"""Becoming the one background host of a home."""

import gc
import logging
import os
import sys

from berry_tui.base.descriptors import raise_descriptor_limit
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.host_process import host_lock
from berry_tui.protocol.wire import ANOTHER_HOST, SOCKET_NAME, unix_socket


def run_host(home: Home, *, exits_when_idle: bool) -> int:
    gc.disable()
    raise_descriptor_limit()
    lock = host_lock(home)
    address = home.data / SOCKET_NAME
    try:
        if not lock.acquire():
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

    # Clients can connect already, while the runtime loads.
    import asyncio

    from berry_tui.host.server import Server

    async def serve() -> None:
        try:
            channels = await Server(home, exits_when_idle=exits_when_idle).serve(listening)
        finally:
            address.unlink(missing_ok=True)
            lock.release()
        for channel in channels:
            channel.transport.abort()

    asyncio.run(serve())
    return 0
