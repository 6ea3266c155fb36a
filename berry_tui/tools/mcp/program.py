"""The program of a server on stdio. It runs as the person, under a guard, unless a subclass puts it elsewhere."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

from berry_tui.base.home import Home
from berry_tui.tools.guarded.error_log import ErrorLog
from berry_tui.tools.guarded.program import guarded


class Pipes(NamedTuple):
    input: asyncio.StreamWriter
    output: asyncio.StreamReader
    logging: asyncio.Task[None]
    """It ends with the program's error output."""


class Program:
    def __init__(self, home: Home, log_name: str) -> None:
        self._home = home
        self.log = ErrorLog(home.folder("logs") / f"{log_name}.log")

    @asynccontextmanager
    async def running(self, command: Sequence[str], folder: Path, variables: Mapping[str, str]) -> AsyncIterator[Pipes]:
        """The program, and all that it starts, run only during the block."""
        async with guarded(command, folder, variables, self._home, self.log) as server:
            assert server.process.stdin and server.process.stdout
            yield Pipes(server.process.stdin, server.process.stdout, server.logging)
