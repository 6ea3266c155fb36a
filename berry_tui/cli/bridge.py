"""The far end of a chat over ssh. It joins its input and output to this machine's host.

It adds this machine's environment, keeps this machine's keys back, and reads the files that `@` mentions.
"""

import asyncio
import sys
from argparse import ArgumentParser
from contextlib import suppress
from threading import Thread

import msgspec

from berry_tui import __version__
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.host_process import spawn_host_early
from berry_tui.cli import chat
from berry_tui.protocol.remote_client import HEARTBEAT_SECONDS, MARK, Greeting, ListFiles, ReadMentions, protocol_digest
from berry_tui.protocol.silence import MAKING_WAY_SECONDS, why_silent
from berry_tui.protocol.socket_client import SocketClient
from berry_tui.protocol.wire import LARGEST_MESSAGE_BYTES, Ask, Channel, Done, Keys, encode

_KEYS = encode(Keys([])).removesuffix(b"]}")
"""How each message with keys starts."""
_OWN = tuple(f'{{"command":"{kind.__struct_config__.tag}"'.encode() for kind in (ListFiles, ReadMentions))


def run_bridge(words: list[str]) -> int:
    home, parser = Home.find(), ArgumentParser("berry chat")
    chat.add_arguments(parser)
    options = parser.parse_intermixed_args(words)
    opening = msgspec.Raw(encode(chat.opening_of(options)))
    greeting = Greeting(__version__, protocol_digest(), opening, options.plain, options.resume == chat.PICK)

    async def serve() -> None:
        client = SocketClient(home, starting=spawn_host_early(home))
        try:
            host = await asyncio.wait_for(client.lend_channel(), MAKING_WAY_SECONDS)
        except TimeoutError:
            raise Failure("host", why_silent(home)) from None
        await _Relay(host).run(greeting)

    asyncio.run(serve())
    return 0


class _Relay:
    def __init__(self, host: Channel) -> None:
        self._host = host
        self._loop = asyncio.get_running_loop()
        self._tasks: set[asyncio.Task[None]] = set()
        self._silence = self._expect_heartbeat()

    async def run(self, greeting: Greeting) -> None:
        """Relay until either side has gone. The client then comes back through a new bridge."""
        gone = asyncio.Event()
        self._host.on_message, self._host.on_close = self._from_host, gone.set
        self._write(MARK + encode(greeting) + b"\n")
        # Input and output may be one socket, which the event loop would make non-blocking for both.
        Thread(target=self._read_client, daemon=True).start()
        await gone.wait()

    def _expect_heartbeat(self) -> asyncio.TimerHandle:
        return self._loop.call_later(3 * HEARTBEAT_SECONDS, self._host.transport.abort)

    def _from_host(self, message: bytes) -> None:
        if not message.startswith(_KEYS):
            self._to_client(message)

    def _to_client(self, message: bytes) -> None:
        self._write(len(message).to_bytes(4) + message)

    def _write(self, data: bytes) -> None:
        """It blocks while the link is slow. The host holds what is unsent, and drops a client that is far behind."""
        try:
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
        except OSError:
            self._host.transport.abort()

    def _read_client(self) -> None:
        with suppress(OSError, RuntimeError), open(0, "rb", closefd=False) as client:
            try:
                while len(head := client.read(4)) == 4 and (size := int.from_bytes(head)) <= LARGEST_MESSAGE_BYTES:
                    if len(message := client.read(size)) == size:
                        self._loop.call_soon_threadsafe(self._from_client, message)
            finally:
                self._loop.call_soon_threadsafe(self._host.transport.close)

    def _from_client(self, message: bytes) -> None:
        self._silence.cancel()
        self._silence = self._expect_heartbeat()
        if message and bytes((ask := msgspec.json.decode(message, type=Ask)).command).startswith(_OWN):
            self._tasks.add(task := asyncio.create_task(self._answer(ask)))
            task.add_done_callback(self._tasks.discard)
        else:
            self._host.send(message)

    async def _answer(self, ask: Ask) -> None:
        from berry_tui.tui.writing.attachments import mentioned_parts
        from berry_tui.tui.writing.file_index import listed_files

        command: ListFiles | ReadMentions = msgspec.json.decode(ask.command, type=ListFiles | ReadMentions)
        try:
            if isinstance(command, ListFiles):
                value = encode([piece async for piece in listed_files(command.folder)])
            else:
                value = encode(await asyncio.to_thread(mentioned_parts, command.text, command.folder))
            self._to_client(encode(Done(ask.id, msgspec.Raw(value))))
        except Failure as failure:
            self._to_client(encode(Done(ask.id, problem=failure.problem)))
