"""One run from the command line: progress on stderr, questions at the terminal, and the result alone on stdout."""

import asyncio
import json
import sys

import msgspec
from msgspec.structs import replace

from berry_tui.base.exit_codes import FAILED, INTERRUPTED, WAITING
from berry_tui.base.failure import Failure
from berry_tui.base.text import printable
from berry_tui.base.values import Json, JsonObject
from berry_tui.plain.output import say_aside, to_stderr, to_stdout
from berry_tui.plain.printer import Printer
from berry_tui.protocol import commands, events
from berry_tui.protocol.client import Client
from berry_tui.protocol.follower import Follower
from berry_tui.protocol.frames import AnyFrame, Delta, Snapshot, Traced, Update
from berry_tui.protocol.narration import given_up, request_lines
from berry_tui.protocol.passwords import asks_password

_STATUS = {0: "done", FAILED: "failed", WAITING: "waiting", INTERRUPTED: "interrupted"}


class SingleRun:
    def __init__(self, client: Client, *, as_json: bool) -> None:
        self._printer = Printer(to_stderr, to_stderr)
        self._follower = Follower(client, self._frame)
        self._as_json = as_json
        self._attended = False
        self._prints_events = False
        self._traced = 0
        """The last event whose lines were printed. They may come again after a reconnection."""
        self._outcome: JsonObject = {"value": None, "error": None}

    async def run(self, opening: commands.Open, command: commands.Start | commands.Resume) -> int:
        self._prints_events = opening.sends_trace
        code = await self._run(opening, command)
        if self._prints_events:
            result = {"event": "result", "session": self._follower.id, "status": _STATUS[code], **self._outcome}
            to_stdout(_result_text(msgspec.to_builtins(result), as_json=True))
        return code

    async def _run(self, opening: commands.Open, command: commands.Start | commands.Resume) -> int:
        follower, self._attended = self._follower, opening.attended
        try:
            await follower.open(opening)
            command.session = follower.state.id
            # It may have been killed after its last step and before it printed.
            finished = isinstance(command, commands.Resume) and not follower.state.runs
            if finished and (ended := await follower.client.request(commands.LastResult(command.session))):
                return self._report(ended)
            run = await follower.client.request(command)
            return await self._see_through(run)
        except (asyncio.CancelledError, KeyboardInterrupt):
            if follower.state.runs:
                say_aside(f"Interrupted. Go on with: berry resume {follower.state.id}")
            return INTERRUPTED
        finally:
            await follower.close()

    async def _see_through(self, run: str) -> int:
        follower, attended = self._follower, self._attended
        while True:
            await follower.until(
                lambda: (
                    run in follower.results
                    or follower.stalled
                    or given_up(follower.state)
                    or (attended and follower.state.requests)
                )
            )
            session, requests = follower.state.id, follower.state.requests
            if ended := follower.results.get(run):
                return self._report(ended)
            if (problem := given_up(follower.state)) and not requests:
                self._outcome["error"] = problem
                say_aside(f"error: {problem.message}")
                say_aside(f"Nothing is lost. Go on with: berry resume {session}")
                return FAILED
            if not (attended and requests):
                how = (
                    f"berry answer {session} VALUE && berry resume {session}"
                    if requests
                    else f"berry --resume {session}"
                )
                say_aside(f"Waiting for {'an answer' if requests else 'a message'}. Go on with: {how}")
                return WAITING
            await self._ask(next(iter(requests.values())))

    async def _ask(self, request: events.Requested) -> None:
        """Print one request and read its answer. Others wait, so that the answer is to the last on the screen."""
        from berry_tui.plain.prompt import LinePrompt

        follower = self._follower

        def is_closed() -> bool:
            return follower.state.requests.get(request.call) != request

        prompt = LinePrompt(lambda: "answer › ", sys.stderr)
        prompt.is_private = lambda: asks_password(request.schema)
        if request.reason != "question":
            prompt.keyboard.discard_type_ahead()
        to_stderr(printable("\n".join(request_lines(request))))
        closed = asyncio.create_task(follower.until(is_closed))
        closed.add_done_callback(lambda _: prompt.stop())
        answer = commands.Answer(follower.state.id, request.call, typed=True)
        try:
            answer.value = (await prompt.read()).text
        except EOFError:
            answer.decline = True
        finally:
            closed.cancel()
        if closed.done():
            closed.result()  # Raises what took the prompt away, unless that was another's answer.
            return
        try:
            await follower.client.request(answer)
        except Failure as failure:
            say_aside(failure.message)

    def _report(self, ended: events.Ended) -> int:
        self._outcome = {"value": ended.value, "error": ended.error}
        if ended.error:
            say_aside(f"error: {ended.error.message}")
            say_aside(f"See what happened with: berry trace {self._follower.state.id}")
            return FAILED
        if (ended.value is not None or self._as_json) and not self._prints_events:
            to_stdout(_result_text(ended.value, self._as_json))
        return 0

    def _frame(self, frame: AnyFrame) -> None:
        if isinstance(frame, Traced):
            if new := [line for line in frame.lines if line["seq"] > self._traced]:
                self._traced = new[-1]["seq"]
                to_stdout("\n".join(_result_text(msgspec.to_builtins(line), as_json=True) for line in new))
        elif isinstance(frame, Update):
            for event in filter(_is_progress, frame.events):
                if not (self._attended and isinstance(event, events.Requested)):
                    self._printer.event(event)
        elif isinstance(frame, Snapshot) and self._attended:
            self._printer.frame(replace(frame, state=replace(frame.state, requests={})))
        elif not isinstance(frame, Delta):
            self._printer.frame(frame)


def _is_progress(event: events.Event) -> bool:
    """Whether to print an event on stderr. The run's own start, last words and end are left to its result."""
    if isinstance(event, events.RunStarted | events.Ended):
        return "." in event.call
    if isinstance(event, events.Delayed):
        return not event.lasting
    if isinstance(event, events.Replied) and event.call.count(".") == 1:
        return bool(event.calls) or event.retry_in is not None
    return True


def _result_text(value: Json, as_json: bool) -> str:
    """The result as it is for a program to read, and without control characters for a terminal."""
    terminal = sys.stdout.isatty()
    if isinstance(value, str) and not as_json:
        return printable(value) if terminal else value
    text = json.dumps(value, ensure_ascii=False, indent=None if as_json else 2)
    return json.dumps(value, indent=None if as_json else 2) if terminal and printable(text) != text else text
