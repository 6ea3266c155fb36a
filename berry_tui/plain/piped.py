"""Line mode with no terminal: each line of input is taken when the agent is ready for it."""

import asyncio
import sys
import threading
from collections.abc import AsyncIterator

from berry_tui.base.exit_codes import FAILED, WAITING
from berry_tui.base.failure import Failure
from berry_tui.base.hints import aimed
from berry_tui.base.limits import MAX_PAYLOAD_BYTES
from berry_tui.base.saved_text import text_stream
from berry_tui.base.text import one_line
from berry_tui.front.piped_text import checked_input
from berry_tui.plain.lines import Lines
from berry_tui.plain.output import say_aside, to_stderr, to_stdout
from berry_tui.plain.printer import Printer, untrusted_lines
from berry_tui.protocol.client import Client
from berry_tui.protocol.commands import Open
from berry_tui.protocol.follower import Follower
from berry_tui.protocol.narration import given_up, turn_is_over


async def piped_chat(client: Client, opening: Open) -> int:
    follower = Follower(client, Printer(to_stdout, to_stderr).frame)
    refused = False
    try:
        await follower.open(opening)
        await follower.until(lambda: follower.ready and not follower.problem)
        if follower.ready and follower.ready.untrusted:
            to_stderr(untrusted_lines(follower.ready, aimed("'berry trust'")))
        lines = Lines(follower, to_stdout)
        async for line in _input_lines():
            await follower.until(lambda: follower.state.requests or _awaits_input(follower) or given_up(follower.state))
            if given_up(follower.state) and not follower.state.requests:
                break
            try:
                await lines.handle(line, next(iter(follower.state.requests), None))
                refused = refused and not line.strip()
            except EOFError:
                break
            except Failure as failure:
                say_aside(f"error: {failure.message}")
                refused = True
        await follower.until(lambda: not follower.problem and (follower.stalled or _at_rest(follower)))
    finally:
        await follower.close()
    if follower.state.requests:
        say_aside(f"Waiting for an answer. Give it with: berry --resume {follower.state.id}")
        return WAITING
    if given_up(follower.state):
        say_aside(f"That will not pass soon. Nothing is lost: go on with 'berry --resume {follower.state.id}'.")
        return FAILED
    for run in follower.state.runs.values():
        if not (run.purpose.is_main or run.hosted):
            name = one_line(follower.state.work[run.id].name)
            to_stderr(f"{name} had not finished when the input ended, and was stopped.")
    return FAILED if refused or follower.state.failed else 0


def _awaits_input(follower: Follower) -> bool:
    return not follower.problem and (follower.stalled or turn_is_over(follower.state))


def _at_rest(follower: Follower) -> bool:
    return not (follower.state.runs or follower.state.mail) or bool(given_up(follower.state))


async def _input_lines() -> AsyncIterator[str]:
    """The lines of standard input. A read cannot be cancelled, so it is done in a daemon thread."""
    loop, lines, wanted = asyncio.get_running_loop(), asyncio.Queue[str](), threading.Semaphore()

    def read() -> None:
        with open(sys.stdin.fileno(), "rb", closefd=False) as file, text_stream(file, "replace") as source:
            while wanted.acquire() and (line := source.readline(MAX_PAYLOAD_BYTES + 1)):
                loop.call_soon_threadsafe(lines.put_nowait, line)
        loop.call_soon_threadsafe(lines.put_nowait, "")

    threading.Thread(target=read, daemon=True).start()
    while line := await lines.get():
        yield checked_input(line, len(line))
        wanted.release()
