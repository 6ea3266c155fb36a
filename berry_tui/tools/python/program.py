"""The process that serves a `tools.py`: under the guard as any MCP server is, or in the sandbox as a command is."""

import asyncio
import os
import signal
import socket
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, cast

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.limits import MAX_PAYLOAD_BYTES
from berry_tui.language.functions import read_functions
from berry_tui.tools.launch import Launch, Streams
from berry_tui.tools.mcp.program import Pipes, Program
from berry_tui.tools.python.placing import Placement
from berry_tui.tools.tool import ToolContext

if TYPE_CHECKING:
    from berry_tui.tools.sandbox.command import Command

# The sandbox may show neither Berry nor the file, so the first line of the input is the program itself.
# Python would look for modules in the working folder first, where an agent may have put a json.py.
BOOTSTRAP = (
    "import os, sys; sys.path[:] = filter(None, sys.path); given = open(os.dup(0), 'rb'); exec(eval(given.readline()))"
)

_KEPT_CHARACTERS = 16 << 10
_GRACE_SECONDS = 0.5


class Runner(Program):
    """It is lent to one call at a time. That call is shown what it prints, and is asked about its connections."""

    def __init__(self, home: Home, placement: Placement) -> None:
        super().__init__(home, "python-tools")
        self.placement = placement
        self.note = ""
        """What the sandbox has to say of the last call."""
        self._context: ToolContext | None = None
        self._command: Command | None = None
        self._printed = ""

    async def lend(self, context: ToolContext) -> bool:
        """Gives False if it runs in another sandbox than this call would get."""
        self._context, self._printed, self.note = context, "", ""
        self.log.tell(self._hear)
        return not self._command or await self._command.resume()

    async def take_back(self) -> None:
        if self._command:
            self.note = await self._command.rest(self._printed)
        self._context = None
        self.log.tell(None)

    def _borrower(self) -> ToolContext:
        assert self._context
        return self._context

    def _hear(self, text: str) -> None:
        self._printed = (self._printed + text)[-_KEPT_CHARACTERS:]
        self._borrower().report(self._printed)

    @asynccontextmanager
    async def running(self, command: Sequence[str], folder: Path, variables: Mapping[str, str]) -> AsyncIterator[Pipes]:
        start = self._confined if self.placement.confined else super().running
        program = await asyncio.to_thread(_program_for, self.placement)
        async with start(command, folder, variables) as pipes:
            pipes.input.write(f"{program!a}\n".encode())
            yield pipes

    @asynccontextmanager
    async def _confined(
        self, command: Sequence[str], folder: Path, variables: Mapping[str, str]
    ) -> AsyncIterator[Pipes]:
        """A command has one stream for all its output. So its input is a socket, which carries the answers too."""
        async with AsyncExitStack() as stack:
            (ours, theirs), (reading, printing) = socket.socketpair(), os.pipe()
            with theirs, os.fdopen(printing, "wb"):
                errors = asyncio.StreamReader()
                transport, _ = await asyncio.get_running_loop().connect_read_pipe(
                    lambda: asyncio.StreamReaderProtocol(errors), os.fdopen(reading, "rb", 0)
                )
                stack.callback(transport.close)
                output, input = await asyncio.open_connection(sock=ours)
                stack.callback(input.transport.abort)
                arguments = ["/bin/sh", "-c", 'exec "$@" >&0', "sh", *command]
                launch = Launch(arguments, folder, variables, Streams(printing, theirs.fileno()))
                try:
                    process = self._command = cast(
                        "Command", await self._borrower().start_confined(self._borrower, launch)
                    )
                except OSError as error:
                    raise Failure("process_error", f"it cannot run in {folder}: {error.strerror}.") from error
            ending = asyncio.create_task(_end_of(process))
            logging = asyncio.create_task(self._log_to_end(errors, ending))
            try:
                yield Pipes(input, output, logging)
            finally:
                self.log.stopping = True
                try:
                    process.signal(signal.SIGTERM)
                    await asyncio.wait([logging], timeout=_GRACE_SECONDS)
                finally:
                    process.signal(signal.SIGKILL)
                    ending.cancel()
                    logging.cancel()
                    self._command, self.note = None, await process.close(self._printed)

    async def _log_to_end(self, errors: asyncio.StreamReader, ending: asyncio.Task[int]) -> None:
        await self.log.follow(errors)
        self.log.write(b"It ended with status %d." % await ending)


async def _end_of(process: "Command") -> int:
    status = await process.wait()
    process.signal(signal.SIGKILL)  # A child that it has left would hold its streams open.
    return status


def _program_for(placement: Placement) -> str:
    functions = read_functions(str(placement.file), "").by_name.values()
    settings = {
        "file": str(placement.file),
        "source": placement.source,
        "tools": [{"name": one.name, "description": one.description, "inputSchema": one.input} for one in functions],
        "import_from": placement.import_from,
        "import_not_from": placement.import_not_from,
        "most_bytes": MAX_PAYLOAD_BYTES,
    }
    return f"{Path(__file__).with_name('runner.py').read_text('utf-8')}\nServer(**{settings!r}).serve(given)"
