"""Starting a program under its guard, and stopping it."""

import asyncio
import json
import os
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from berry_tui.base import offspring
from berry_tui.base.descriptors import with_own_limit
from berry_tui.base.home import Home
from berry_tui.base.values import JsonObject
from berry_tui.tools.guarded import guard
from berry_tui.tools.guarded.error_log import ErrorLog
from berry_tui.tools.process_group import is_led_as_noted, note_of, stop_leftover

LEAVING_SECONDS = 0.3
"""How long a program has to end by itself once its input is closed."""

_LOOK_SECONDS = 0.05


@dataclass(frozen=True, slots=True)
class Guarded:
    process: Process
    """The guard, whose streams are the program's."""
    mark: str
    logging: asyncio.Task[None]
    """It ends with the program's error output."""

    @property
    def note(self) -> JsonObject:
        """What `outlast` needs after a crash."""
        return note_of(self.process.pid, self.mark)


@asynccontextmanager
async def guarded(
    command: Sequence[str], folder: Path, variables: Mapping[str, str], home: Home, log: ErrorLog
) -> AsyncIterator[Guarded]:
    """The program, and all that it starts, run only during the block."""
    variables = {**variables, offspring.VARIABLE: (mark := offspring.new_mark(home))}
    # The shell sets PWD, and can run a script that has no `#!` line.
    command = with_own_limit("/bin/sh", "-c", 'exec "$@"', "sh", *command)
    orders = json.dumps([command, str(folder), variables, offspring.VARIABLE]).encode()
    async with AsyncExitStack() as stack:
        theirs, ours = os.pipe()
        lifeline = stack.enter_context(os.fdopen(ours, "wb"))
        with os.fdopen(theirs, "rb"):
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", guard.__file__, str(theirs), str(len(orders))),
                stdin=PIPE,
                stdout=PIPE,
                stderr=PIPE,
                # The program's own variables could be meant for another Python.
                env={name: value for name, value in os.environ.items() if name.startswith(("PYTHON", "LD_", "HOME"))},
                pass_fds=[theirs],
                start_new_session=True,
            )
        assert process.stdin and process.stderr
        offspring.mark(process.pid, home)
        process.stdin.write(orders)
        program = Guarded(process, mark, asyncio.create_task(log.follow(process.stderr)))
        stack.callback(program.logging.cancel)
        try:
            yield program
        finally:
            log.stopping = True
            stopping = asyncio.create_task(_stop(program, lifeline))
            try:
                await asyncio.shield(stopping)
            finally:
                await stopping  # It takes a few seconds at most, and must finish even if this task is cancelled.


async def _stop(program: Guarded, lifeline: BinaryIO) -> None:
    process = program.process
    assert process.stdin
    process.stdin.close()
    await asyncio.wait([program.logging], timeout=LEAVING_SECONDS)
    lifeline.close()
    with suppress(TimeoutError):
        await asyncio.wait_for(process.wait(), 2 * guard.GRACE_SECONDS)
    if process.returncode:  # The guard itself has been killed.
        stop_leftover({"group": process.pid, "started": 0, "mark": program.mark})
        await asyncio.wait([program.logging], timeout=LEAVING_SECONDS)


async def outlast(note: JsonObject) -> None:
    """Return once nothing is left of a program from before a crash. Its guard is already ending it."""
    with suppress(TimeoutError):
        async with asyncio.timeout(3 * guard.GRACE_SECONDS):
            while is_led_as_noted(note):
                await asyncio.sleep(_LOOK_SECONDS)
    stop_leftover(note)
