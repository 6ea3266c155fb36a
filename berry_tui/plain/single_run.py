"""One run from the command line: progress on stderr, questions at the terminal, and the result alone on stdout."""

import asyncio
import json
import sys
import termios

from berry_tui.base.exit_codes import FAILED, INTERRUPTED, WAITING
from berry_tui.base.failure import Failure
from berry_tui.base.text import printable, well_formed
from berry_tui.base.values import Json
from berry_tui.plain.output import to_stderr, to_stdout
from berry_tui.plain.printer import Printer
from berry_tui.protocol import commands, events
from berry_tui.protocol.client import Client
from berry_tui.protocol.follower import Follower
from berry_tui.protocol.frames import AnyFrame, Delta, Update


class SingleRun:
    def __init__(self, client: Client, *, as_json: bool) -> None:
        self._printer = Printer(to_stderr, to_stderr)
        self._follower = Follower(client, self._frame)
        self._as_json = as_json

    async def run(self, opening: commands.Open, command: commands.Start | commands.Resume) -> int:
        follower = self._follower
        try:
            await follower.open(opening)
            command.session = follower.state.id
            # It may have been killed after its last step and before it printed.
            finished = isinstance(command, commands.Resume) and not follower.state.runs
            if finished and (ended := await follower.client.request(commands.LastResult(command.session))):
                return self._report(ended)
            run = await follower.client.request(command)
            return await self._see_through(run, opening.attended)
        except (asyncio.CancelledError, KeyboardInterrupt):
            if follower.state.runs:
                to_stderr(f"Interrupted. Go on with: berry resume {follower.state.id}")
            return INTERRUPTED
        finally:
            await follower.close()

    async def _see_through(self, run: str, attended: bool) -> int:
        follower = self._follower
        while True:
            await follower.until(
                lambda: run in follower.results or follower.stalled or (attended and follower.state.requests)
            )
            session, requests = follower.state.id, follower.state.requests
            if ended := follower.results.get(run):
                return self._report(ended)
            if not (attended and requests):
                how = (
                    f"berry answer {session} VALUE && berry resume {session}"
                    if requests
                    else f"berry --resume {session}"
                )
                to_stderr(f"Waiting for {'an answer' if requests else 'a message'}. Go on with: {how}")
                return WAITING
            await self._ask(next(iter(requests)))

    async def _ask(self, request: str) -> None:
        from prompt_toolkit import PromptSession
        from prompt_toolkit.output import create_output

        follower = self._follower
        prompt: PromptSession[str] = PromptSession("answer › ", output=create_output(sys.stderr))
        closed = asyncio.create_task(follower.until(lambda: request not in follower.state.requests))
        closed.add_done_callback(lambda _: prompt.app.exit(result="") if prompt.app.is_running else None)
        answer = commands.Answer(follower.state.id, request, typed=True)
        try:
            answer.value = well_formed(await prompt.prompt_async())
        except EOFError:
            answer.decline = True
        finally:
            closed.cancel()
        try:
            if request in follower.state.requests:
                await follower.client.request(answer)
        except Failure as failure:
            to_stderr(printable(failure.message))

    def _report(self, ended: events.Ended) -> int:
        if ended.error:
            to_stderr(printable(f"error: {ended.error.message}"))
            to_stderr(f"See what happened with: berry trace {self._follower.state.id}")
            return FAILED
        to_stdout(_result_text(ended.value, self._as_json))
        return 0

    def _frame(self, frame: AnyFrame) -> None:
        if isinstance(frame, Update):
            for event in filter(_is_progress, frame.events):
                if isinstance(event, events.Requested) and event.reason != "question" and sys.stdin.isatty():
                    termios.tcflush(sys.stdin, termios.TCIFLUSH)  # What was typed ahead allows nothing.
                self._printer.event(event)
        elif not isinstance(frame, Delta):
            self._printer.frame(frame)


def _is_progress(event: events.Event) -> bool:
    """The run's own start, last words and end are not: they are its result or its error."""
    if isinstance(event, events.RunStarted | events.Ended):
        return "." in event.call
    if isinstance(event, events.Replied) and event.call.count(".") == 1:
        return bool(event.calls) or event.retry_in is not None
    return True


def _result_text(value: Json, as_json: bool) -> str:
    """Exact for a program, and harmless for a terminal."""
    terminal = sys.stdout.isatty()
    if isinstance(value, str) and not as_json:
        return printable(value) if terminal else value
    text = json.dumps(value, ensure_ascii=False, indent=None if as_json else 2)
    return json.dumps(value, indent=None if as_json else 2) if terminal and printable(text) != text else text
