"""Opening a connection to the background host, and deciding from its `Welcome` whose code is to run."""

import asyncio
import os
import re
import time

import msgspec

from berry_tui import LOADED_AT, __version__
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.own_code import FOLDER, is_outdated, loaded_code
from berry_tui.base.text import well_formed
from berry_tui.protocol.wire import Channel, Hello, Welcome, encode, is_own_user, unix_socket

OWN_FOLDER = well_formed(str(FOLDER))
NOT_LISTENING = (FileNotFoundError, ConnectionError, BlockingIOError)
"""What `greet` raises when no host takes the connection."""


async def greet(home: Home, hello: Hello) -> tuple[Channel, Welcome]:
    """Connect and wait for the host's `Welcome`, for as long as that takes. The caller closes the channel."""
    loop = asyncio.get_running_loop()
    answer: asyncio.Future[bytes | None] = loop.create_future()

    def settle(message: bytes | None = None) -> None:
        if not answer.done():
            answer.set_result(message)

    connected = unix_socket(home, "connect")
    if not is_own_user(connected):
        connected.close()
        raise Failure("host", f"The host in {home.data} is another user's. Set BERRY_HOME to your own.")
    _, channel = await loop.create_unix_connection(lambda: Channel(settle, settle), sock=connected)
    try:
        channel.send(encode(hello))
        if (message := await answer) is None:
            raise ConnectionResetError
        return channel, msgspec.json.decode(message, type=Welcome)
    except BaseException:
        channel.transport.abort()
        raise


async def ask_who_hosts(home: Home) -> Welcome:
    """Greet the host and leave, which changes nothing in a host of any version."""
    channel, welcome = await greet(home, Hello(__version__, folder=OWN_FOLDER, wants_code=True))
    channel.transport.close()
    return welcome


def own_welcome(*, with_code: bool) -> Welcome:
    welcome = Welcome(__version__, os.getpid(), OWN_FOLDER, LOADED_AT)
    if with_code:
        welcome.code, welcome.outdated = loaded_code(), is_outdated()
    return welcome


def runs_own_code(host: Welcome) -> bool:
    """Whether the host runs the same code as this process."""
    if host.version != __version__ or not host.code:
        return False
    # The usual case needs no reading: the host has just found our folder as it was before this process started.
    if host.folder == OWN_FOLDER and not host.outdated and host.started < LOADED_AT:
        return True
    return host.code == loaded_code()


def may_replace(host: Welcome) -> bool:
    """Whether this process may have a host that runs other code make way.

    The higher version wins. Within one version, the process that started later wins, so that a window which was left
    open never brings its code back.
    """
    if is_outdated():
        return False
    if host.outdated:
        return True
    if host.version != __version__:
        return version_order(host.version) <= version_order(__version__)
    return not LOADED_AT < host.started <= time.time()


def other_code(host: Welcome) -> str:
    """A sentence that says how the host's code differs from this process's."""
    if host.version != __version__:
        return f"The host runs other code: Berry {host.version}, and this is {__version__}."
    if host.folder != OWN_FOLDER:
        return f"The host runs other code: the Berry in {host.folder}, and this one is in {OWN_FOLDER}."
    return "The host runs other code: Berry's files have changed since it started."


def superseded(host: Welcome) -> Failure:
    """What to tell the person when this process may not replace the host."""
    if not is_outdated() and version_order(host.version) > version_order(__version__):
        return newer_host(host.version, host.folder)
    return Failure("host", "Berry has been upgraded, and your work goes on. Quit and start Berry again.")


def newer_host(version: str, folder: str) -> Failure:
    fix = "Use that, or run 'berry host stop' to go back to this older one."
    return Failure("host", f"The host is Berry {version}, in {folder}. {fix}")


def version_order(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]
