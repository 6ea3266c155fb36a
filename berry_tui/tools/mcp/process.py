"""A server on stdio: starting its program, and passing messages."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.shared.message import SessionMessage

from berry_tui.base.failure import Failure
from berry_tui.base.programs import find_program
from berry_tui.base.text import one_line
from berry_tui.tools.guarded.error_log import LONGEST_LINE_BYTES
from berry_tui.tools.guarded.program import LEAVING_SECONDS
from berry_tui.tools.mcp.entries import Entry
from berry_tui.tools.mcp.messages import lines_of, message_of
from berry_tui.tools.mcp.program import Program
from berry_tui.tools.workspace import user_folder, with_user_folder

Streams = tuple[MemoryObjectReceiveStream[SessionMessage | Exception], MemoryObjectSendStream[SessionMessage]]


@asynccontextmanager
async def running(
    entry: Entry, folder: Path, variables: Mapping[str, str], program: Program, ended: asyncio.Event
) -> AsyncIterator[Streams]:
    """Runs a server during the block, and gives the streams that the SDK takes. `ended` is set if it ends sooner."""
    folder /= with_user_folder(entry.cwd, user_folder(variables))
    variables = {**variables, **{name: str(value) for name, value in entry.env.items()}}
    command = _command(entry, folder, variables)
    # The server is stopped first, so that it can write until its end.
    async with AsyncExitStack() as stack, program.running(command, folder, variables) as (input, output, logging):
        to_client, from_server = anyio.create_memory_object_stream[SessionMessage | Exception]()
        to_server, from_client = anyio.create_memory_object_stream[SessionMessage]()
        reading = asyncio.create_task(_read(output, to_client, logging))
        reading.add_done_callback(lambda _: ended.set())
        for task in (reading, asyncio.create_task(_write(from_client, input))):
            stack.callback(task.cancel)
        with from_server, to_server:
            yield from_server, to_server


def _command(entry: Entry, folder: Path, variables: Mapping[str, str]) -> list[str]:
    if not folder.is_dir():
        raise Failure("mcp_error", f"its folder {folder} is not there. Correct its cwd.")
    program = entry.command
    named = str(folder / with_user_folder(program, user_folder(variables))) if "/" in program else program
    if not (found := find_program(named, variables)):
        fix = 'Put its arguments in "args".' if " " in program else "Install it, or give its full path."
        raise Failure("mcp_error", f"there is no program {one_line(program)!r}. {fix}")
    return [found, *map(str, entry.args)]


async def _read(
    output: asyncio.StreamReader,
    to_client: MemoryObjectSendStream[SessionMessage | Exception],
    logging: asyncio.Task[None],
) -> None:
    async def chunks() -> AsyncIterator[bytes]:
        while chunk := await output.read(LONGEST_LINE_BYTES):
            yield chunk

    with to_client:
        async for line in lines_of(chunks()):
            if message := message_of(line):
                with suppress(anyio.BrokenResourceError):  # Reading goes on, so that the server is free to end.
                    await to_client.send(SessionMessage(message))
        await asyncio.wait([logging], timeout=LEAVING_SECONDS)  # Its last words may say why it has ended.


async def _write(from_client: MemoryObjectReceiveStream[SessionMessage], input: asyncio.StreamWriter) -> None:
    with from_client:
        async for sent in from_client:
            with suppress(OSError):  # The server has ended, which the reader reports.
                input.write(sent.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
                await input.drain()
