"""A server on stdio: starting it under its guard, passing messages, and logging its error output."""

import asyncio
import json
import os
import sys
from asyncio.subprocess import PIPE, Process
from collections import deque
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.shared.message import SessionMessage

from berry_tui.base import offspring
from berry_tui.base.descriptors import with_own_limit
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.masking import masked
from berry_tui.base.programs import find_program
from berry_tui.base.text import one_line
from berry_tui.tools.mcp import guard
from berry_tui.tools.mcp.entries import Entry
from berry_tui.tools.mcp.messages import lines_of, message_of
from berry_tui.tools.process_group import stop_leftover
from berry_tui.tools.workspace import user_folder, with_user_folder

LARGEST_LOG_BYTES = 1 << 20
LONGEST_LINE_BYTES = 1 << 16
TAIL_LINES = 3
LEAVING_SECONDS = 0.3
"""How long a server has to end by itself once its input is closed."""

Streams = tuple[MemoryObjectReceiveStream[SessionMessage | Exception], MemoryObjectSendStream[SessionMessage]]


class ErrorLog:
    """Takes what a server writes to its error output."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._tail: deque[str] = deque(maxlen=TAIL_LINES)
        self.stopping = False
        """Berry is stopping the server, so what it says from now on explains no failure."""

    def last_words(self) -> str:
        return f"Its log, {self._file}, ends: {' '.join(self._tail)}" if self._tail else ""

    async def follow(self, errors: asyncio.StreamReader) -> None:
        pending = b""
        while data := await errors.read(LONGEST_LINE_BYTES):
            # Whole lines, so that a key is never split between two reads.
            lines, newline, pending = (pending + data).rpartition(b"\n")
            if len(pending) > LONGEST_LINE_BYTES:
                lines, pending = lines + newline + pending, b""
            self._write(lines)
        self._write(pending)

    def _write(self, lines: bytes) -> None:
        if not (text := masked(lines.decode(errors="replace"))):
            return
        if not self.stopping:
            self._tail.extend(one_line(line) for line in text.split("\n")[-2 * TAIL_LINES :] if line.strip())
        with suppress(OSError):  # A full disk must not stop the server.
            if self._file.exists() and self._file.stat().st_size > LARGEST_LOG_BYTES:
                self._file.replace(self._file.with_suffix(".old"))
            with self._file.open("a", encoding="utf-8") as file:
                file.write(text + "\n")


@asynccontextmanager
async def running(
    entry: Entry, folder: Path, variables: Mapping[str, str], home: Home, log: ErrorLog, ended: asyncio.Event
) -> AsyncIterator[Streams]:
    """Runs a server during the block, and gives the streams that the SDK takes. `ended` is set if it ends sooner."""
    folder /= with_user_folder(entry.cwd, user_folder(variables))
    variables = {**variables, **{name: str(value) for name, value in entry.env.items()}}
    variables[offspring.VARIABLE] = mark = offspring.new_mark(home)
    orders = json.dumps([_command(entry, folder, variables), str(folder), variables, offspring.VARIABLE]).encode()
    async with AsyncExitStack() as stack:
        theirs, ours = os.pipe()
        lifeline = stack.enter_context(os.fdopen(ours, "wb"))
        with os.fdopen(theirs, "rb"):
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", guard.__file__, str(theirs), str(len(orders))),
                stdin=PIPE,
                stdout=PIPE,
                stderr=PIPE,
                # The server's own variables could be meant for another Python.
                env={name: value for name, value in os.environ.items() if name.startswith(("PYTHON", "LD_", "HOME"))},
                pass_fds=[theirs],
                start_new_session=True,
            )
        assert process.stdin and process.stdout and process.stderr
        offspring.mark(process.pid, home)
        process.stdin.write(orders)
        to_client, from_server = anyio.create_memory_object_stream[SessionMessage | Exception]()
        to_server, from_client = anyio.create_memory_object_stream[SessionMessage]()
        logging = asyncio.create_task(log.follow(process.stderr))
        reading = asyncio.create_task(_read(process.stdout, to_client, logging))
        reading.add_done_callback(lambda _: ended.set())
        for task in (logging, reading, asyncio.create_task(_write(from_client, process.stdin))):
            stack.callback(task.cancel)
        try:
            with from_server, to_server:
                yield from_server, to_server
        finally:
            log.stopping = True
            stopping = asyncio.create_task(_stop(process, reading, lifeline, mark))
            try:
                await asyncio.shield(stopping)
            finally:
                await stopping  # It takes a few seconds at most, and must finish even if this task is cancelled.


async def _stop(process: Process, reading: asyncio.Task[None], lifeline: BinaryIO, mark: str) -> None:
    assert process.stdin
    process.stdin.close()
    await asyncio.wait([reading], timeout=LEAVING_SECONDS)
    lifeline.close()
    with suppress(TimeoutError):
        await asyncio.wait_for(process.wait(), 2 * guard.GRACE_SECONDS)
    if process.returncode:  # The guard itself has been killed.
        stop_leftover({"group": process.pid, "started": 0, "mark": mark})
        await asyncio.wait([reading], timeout=LEAVING_SECONDS)


def _command(entry: Entry, folder: Path, variables: Mapping[str, str]) -> list[str]:
    if not folder.is_dir():
        raise Failure("mcp_error", f"its folder {folder} is not there. Correct its cwd.")
    program = entry.command
    named = str(folder / with_user_folder(program, user_folder(variables))) if "/" in program else program
    if not (found := find_program(named, variables)):
        fix = 'Put its arguments in "args".' if " " in program else "Install it, or give its full path."
        raise Failure("mcp_error", f"there is no program {one_line(program)!r}. {fix}")
    # The shell sets PWD, and can run a script that has no `#!` line.
    return with_own_limit("/bin/sh", "-c", 'exec "$@"', "sh", found, *map(str, entry.args))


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
