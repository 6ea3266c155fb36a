"""The client of a host on another machine.

ssh runs `berry` there as a bridge, which finds or starts that machine's host with that machine's environment. The
bridge writes one line of greeting, and from then on relays the protocol over its input and output.
"""

import asyncio
import socket
import subprocess
from hashlib import blake2b
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import msgspec

from berry_tui import __version__
from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.base.values import JsonObject
from berry_tui.protocol.channel_client import ChannelClient
from berry_tui.protocol.commands import Command, Open
from berry_tui.protocol.frames import Progress
from berry_tui.protocol.greeting import version_order
from berry_tui.protocol.ssh import SSH_FAILED, Machine, no_ssh
from berry_tui.protocol.wire import PING, Channel

BRIDGE = "--bridge"
MARK = b"berry-bridge "
"""Starts the greeting. A shell's start-up files may print something before it."""
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.25, 10
GREETING_SECONDS = 60
"""How long a reconnection may take. The first connection has no limit, since ssh may be asking for a password."""
HEARTBEAT_SECONDS = 30
"""A bridge that misses three of these ends, so that its host does not wait for a person who is no longer there."""
_MOST_NOISE_BYTES = 1 << 20


class Greeting(msgspec.Struct):
    """It only ever gains fields that have defaults, so that any two versions can read each other's."""

    version: str
    protocol: str
    opening: msgspec.Raw = msgspec.Raw(b"{}")
    """The `Open` that the chat's options come to there."""
    plain: bool = False
    pick_session: bool = False


class ListFiles(Command[list[bytes]]):
    """For the bridge: the files that `@` can mention, in pieces of ripgrep's list."""

    folder: str


class ReadMentions(Command[list[JsonObject]]):
    """For the bridge: the files that a message mentions, as its parts."""

    folder: str
    text: str


def protocol_digest() -> str:
    """Two Berrys work together if their protocols are written alike, whatever their versions."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return blake2b(b"".join(sources), digest_size=8).hexdigest()


class Bridge(NamedTuple):
    ssh: "subprocess.Popen[bytes]"
    link: socket.socket
    greeting: Greeting

    @property
    def opening(self) -> Open:
        return msgspec.json.decode(self.greeting.opening, type=Open)

    def close(self) -> None:
        """End ssh. The socket is closed by the channel that has taken it."""
        self.ssh.kill()
        self.ssh.wait()


async def open_bridge(machine: Machine, words: list[str], *, may_ask: bool) -> Bridge:
    """`words` are the chat's options. Only with `may_ask` can ssh use the terminal, for a password or a new key."""
    command = machine.command([BRIDGE, *words], "-T", *() if may_ask else ("-o", "BatchMode=yes"))
    link, theirs = socket.socketpair()
    with theirs, TemporaryFile() as errors:
        try:
            end = theirs.fileno()
            ssh = subprocess.Popen(command, stdin=end, stdout=end, stderr=errors, start_new_session=not may_ask)
        except OSError as error:
            link.close()
            raise no_ssh(error) from error
        theirs.close()
        bridge = Bridge(ssh, link, Greeting("", ""))
        try:
            if greeting := await _greeting(link):
                _check_protocol(machine, greeting)
                return bridge._replace(greeting=greeting)
            code = await asyncio.to_thread(ssh.wait)
            errors.seek(0)
            raise _refusal(machine, code, errors.read()[-2000:].decode(errors="replace").strip())
        except BaseException:
            bridge.close()
            link.close()
            raise


async def _greeting(link: socket.socket) -> Greeting | None:
    link.setblocking(False)
    received = b""
    while not received.partition(MARK)[2].endswith(b"\n"):
        if not (data := await asyncio.get_running_loop().sock_recv(link, 1 << 16)):
            return None
        received = (received + data)[-_MOST_NOISE_BYTES:]
    return msgspec.json.decode(received.partition(MARK)[2], type=Greeting)


def _check_protocol(machine: Machine, greeting: Greeting) -> None:
    if greeting.protocol == protocol_digest():
        return
    name, theirs = machine.name, one_line(greeting.version, 40)
    if theirs == __version__:
        raise Failure("version", f"{name} has another build of Berry {theirs}. Upgrade both to the same one.")
    older = f"on {name}" if version_order(theirs) < version_order(__version__) else "on this machine"
    raise Failure("version", f"{name} has Berry {theirs}, and this machine has {__version__}. Upgrade Berry {older}.")


def _refusal(machine: Machine, code: int, errors: str) -> Failure:
    if f"unrecognized arguments: {BRIDGE}" in errors:
        return Failure("version", f"{machine.name} has an older Berry than {__version__}. Upgrade Berry there.")
    last = one_line(errors.rpartition("\n")[2].rpartition("error: ")[2], 500).rstrip(".")
    if code > 0 and code != SSH_FAILED:
        return Failure("usage", f"On {machine.name}: {last or f'Berry ended with the code {code}'}.")
    if "Permission denied" in errors or "Host key verification failed" in errors:
        return Failure("host", f"{last}. Check that 'ssh {machine.destination}' works with a key, and try again.")
    return Failure("unreachable", f"Cannot reach {machine.name}: {last or 'the connection was closed'}.")


def _keep_alive(channel: Channel) -> None:
    if not channel.transport.is_closing():
        channel.send(PING)
        asyncio.get_running_loop().call_later(HEARTBEAT_SECONDS, _keep_alive, channel)


class RemoteClient(ChannelClient):
    def __init__(self, machine: Machine, first: Bridge, *, catch_up: bool = False) -> None:
        super().__init__(catch_up=catch_up)
        self.machine: Machine = machine
        self._bridge: Bridge | None = first
        self._used = False

    async def close(self) -> None:
        await super().close()
        self._drop_bridge()

    async def _reach(self) -> Channel:
        if self._used or not self._bridge:
            self._drop_bridge()
            self._bridge = await self._reconnect()
        self._used = True
        channel = Channel(lambda message: None, lambda: None)
        await asyncio.get_running_loop().create_unix_connection(lambda: channel, sock=self._bridge.link)
        _keep_alive(channel)
        return channel

    async def _reconnect(self) -> Bridge:
        """Try for as long as the machine is out of reach. The pauses also keep a flapping link from ending the chat."""
        pause = FIRST_PAUSE_SECONDS * 2 ** len([at for at in self._losses if at > self._losses[-1] - 30])
        while True:
            await asyncio.sleep(pause / 2)
            try:
                return await asyncio.wait_for(open_bridge(self.machine, [], may_ask=False), GREETING_SECONDS)
            except TimeoutError:
                self.deliver(Progress(f"{self.machine.name} does not answer."))
            except Failure as failure:
                if failure.code != "unreachable":
                    raise
                self.deliver(Progress(failure.message))
            pause = min(2 * pause, 2 * LONGEST_PAUSE_SECONDS)

    def _keeps_stopping(self) -> None:
        """Never give up: it may be the link that drops, and not the host."""

    def _drop_bridge(self) -> None:
        if self._bridge:
            self._bridge.close()
            self._bridge = None
