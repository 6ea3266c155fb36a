"""One run of a shell line, and what it prints."""

import asyncio
import codecs
import signal
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path

from berry_tui.base.failure import Failure
from berry_tui.base.masking import without_cut_key
from berry_tui.base.programs import find_program
from berry_tui.base.text import well_formed
from berry_tui.tools.channels import Input, open_channels
from berry_tui.tools.committed_secrets import output_filter
from berry_tui.tools.launch import Launch, Running, Streams
from berry_tui.tools.process_group import ProcessGroup
from berry_tui.tools.timeouts import awake_timeout
from berry_tui.tools.tool import ToolContext
from berry_tui.tools.unattended import unattended

KEPT_BYTES = 1 << 20
"""How much is kept of the output's start, and again of its end."""

_LIVE_BYTES = 2 << 10
_EXPLAINED_BYTES = 16 << 10
_DRAIN_SECONDS = 0.1
_GRACE_SECONDS = 0.5


class Output:
    """What a command has printed, of which only the start and the end are kept."""

    def __init__(self) -> None:
        self.size = 0
        self._start = bytearray()
        self._end = bytearray()

    def add(self, data: bytes) -> None:
        self.size += len(data)
        self._start += data[: KEPT_BYTES - len(self._start)]
        self._end += data
        del self._end[:-KEPT_BYTES]

    def ends(self, kept: int = KEPT_BYTES) -> str:
        """The whole output or, if that is long, its first and last `kept` bytes."""
        start = self._start[:kept]
        return self._joined(start, self.size - len(start), kept)

    def since(self, position: int, kept: int) -> str:
        """What came after this many bytes, or the last `kept` bytes of that."""
        return self._joined(bytearray(), self.size - position, kept)

    def holds(self, text: str, position: int) -> bool:
        """Whether the text is in what came after this many bytes."""
        return self._end.find(well_formed(text).encode(), max(len(self._end) - self.size + position, 0)) >= 0

    @property
    def unfinished_bytes(self) -> int:
        """How many bytes at the end belong to a character that is not complete yet."""
        last = self._end[-3:]
        return len(last) - codecs.utf_8_decode(last, "replace", False)[1]

    def tail(self, kept: int) -> str:
        return without_cut_key(self._end[-kept:].decode(errors="replace"), start=self.size > kept)

    def _joined(self, start: bytearray, rest: int, kept: int) -> str:
        if rest <= kept:
            return (start + self._end[len(self._end) - rest :]).decode(errors="replace")
        head = without_cut_key(start.decode(errors="replace"), end=True)
        return f"{head}\n… {rest - kept:,} bytes left out …\n{self.tail(kept)}"


class Child(asyncio.Protocol):
    """One run of a shell line."""

    def __init__(
        self,
        context: ToolContext,
        output: Output,
        on_change: Callable[[], None] = lambda: None,
        *,
        confined: bool = False,
        lasting: bool = False,
        adapt: Callable[[Launch], Launch] = lambda launch: launch,
    ) -> None:
        """One that is `confined` runs in the sandbox. One that is `lasting` is a started process.

        `adapt` may change how it is started.
        """
        self._adapt = adapt
        self.confined = confined
        self._lasting = lasting
        self._process: Running | None = None
        self.exited = asyncio.Event()
        self.status = 128 + signal.SIGKILL
        """The exit status as a shell would give it."""
        self.note = ""
        """What the model should be told beside the output. It is set when `running` ends."""
        self.input: asyncio.WriteTransport | None = None
        """What it reads, once it has started, if it was given any input."""
        self._context = context
        self._output = output
        self._filter: Callable[[bytes], bytes]
        self._on_change = on_change
        self._drained = asyncio.Event()

    @property
    def asking(self) -> bool:
        return bool(self._process and self._process.asking)

    def data_received(self, data: bytes) -> None:
        self._output.add(self._filter(data))
        self._context.report(self._output.tail(_LIVE_BYTES))
        self._on_change()

    def connection_lost(self, exc: Exception | None) -> None:
        self._drained.set()

    @asynccontextmanager
    async def running(self, command: str, cwd: Path | None = None, input: Input = "none") -> AsyncIterator[None]:
        """Runs the command during the block. Afterwards nothing that it has started is left."""
        loop = asyncio.get_running_loop()
        cwd = cwd or self._context.scope.folder
        self._filter = output_filter(self._context, command, cwd)
        if input == "terminal":
            command = f"export TERM=dumb; {command}"  # Its reader sees text, and no screen.
        with closing(open_channels(input)) as channels:
            try:
                process = self._process = await self._start(command, cwd, channels.streams)
            finally:
                channels.close_streams()
            watching = asyncio.create_task(self._watch(process))
            transport = None
            try:
                transport, _ = await loop.connect_read_pipe(lambda: self, channels.output)
                if channels.input:
                    self.input, _ = await loop.connect_write_pipe(asyncio.Protocol, channels.input)
                    self._on_change()
                yield
                if self.exited.is_set():
                    # A child left in the background may hold the pipe open for ever.
                    await happens(self._drained, _DRAIN_SECONDS)
            finally:
                try:
                    await self._stop(process)
                finally:
                    watching.cancel()
                    if transport:
                        transport.close()
                    if self.input and (self.input.get_write_buffer_size() or not self.input.is_closing()):
                        self.input.abort()
                    self.note = await process.close(self._output.ends(_EXPLAINED_BYTES))

    def hand_over(self, context: ToolContext, on_change: Callable[[], None]) -> None:
        """Let another call have it, while it runs."""
        self._context, self._on_change = context, on_change

    async def _start(self, command: str, cwd: Path, streams: Streams) -> Running:
        context = self._context
        environment = context.scope.environment.for_children
        # Models write for bash, whichever shell the person uses.
        shell = find_program("bash", environment, context.scope.writable) or find_program("bash", {}) or "/bin/sh"
        launch = Launch([shell, "-c", command], cwd, unattended(environment, context.home), streams, self._lasting)
        launch = self._adapt(launch)
        try:
            if self.confined:
                return await context.start_confined(lambda: self._context, launch)
            if context.scope.policy.mode == "read-only":
                raise Failure("read_only", "The command was not run: this work has become read-only.")
            return await ProcessGroup.start(context, launch)
        except OSError as error:
            raise Failure("process_error", f"Cannot run a command in {cwd}: {error.strerror}.") from error
        except ValueError as error:
            raise Failure("invalid_input", f"That cannot be a command: {error}.") from error

    async def _watch(self, process: Running) -> None:
        self.status = await process.wait()
        self.exited.set()
        self._on_change()

    async def _stop(self, process: Running) -> None:
        """End all that is left of it, after a moment in which to remove its lock files."""
        try:
            process.signal(signal.SIGTERM)
            await happens(self._drained, _GRACE_SECONDS)
        finally:
            process.signal(signal.SIGKILL)
        await happens(self.exited, _GRACE_SECONDS)


async def happens(event: asyncio.Event, seconds: float, paused: Callable[[], bool] = lambda: False) -> bool:
    """Waits for the event for up to this long, not counting a suspension of the host. Says whether it came."""
    with suppress(TimeoutError):
        async with awake_timeout(seconds, paused):
            await event.wait()
    return event.is_set()
