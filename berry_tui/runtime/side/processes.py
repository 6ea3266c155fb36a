"""Long-lived processes, which belong to the session.

Each is a side run whose one step is `process.start` again, this time watching the process. The run's id is the
process's, so the work pane, cancelling and recovery treat it as they do any other work.
"""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from textwrap import indent

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line, printable
from berry_tui.base.values import JsonObject
from berry_tui.protocol.events import Ended, Posted, Purpose
from berry_tui.runtime.activity import Broadcast
from berry_tui.runtime.ledger import Ledger
from berry_tui.runtime.runs import Runs
from berry_tui.runtime.steps.run import Run
from berry_tui.runtime.steps.tool_step import ToolStep
from berry_tui.tools.child import Child, Output
from berry_tui.tools.process import absent_secrets

MOST_RUNNING = 32
REMEMBERED_ENDED = 8
READ_BYTES = 64 << 10
LAST_BYTES = 2 << 10


@dataclass(slots=True)
class _Process:
    output: Output = field(default_factory=Output)
    position: int = 0
    """How much of the output has been read."""
    status: int | None = None
    stopping: bool = False
    changed: Broadcast = field(default_factory=Broadcast)

    def news(self, *, running: bool) -> JsonObject:
        output, self.position = self.output.since(self.position, READ_BYTES), self.output.size
        if running and (unfinished := self.output.unfinished_bytes):
            output, self.position = output[:-1], self.position - unfinished
        return {"running": running, "exit": self.status, "output": output}

    def last_output(self) -> str:
        """The end of the process's output, worded to follow a sentence that says that it has ended."""
        last = indent(printable(self.output.tail(LAST_BYTES)).strip("\n"), "    ")
        return f" Its last output:\n\n{last}" if last else ""


def _title(run: Run) -> str:
    return f"Process {run.id} ({run.started.name})"


class Processes:
    def __init__(self, journal: Ledger, runs: Runs, post: Callable[[Posted], None], *, hosted: bool) -> None:
        self._journal = journal
        self._state = journal.state
        self._runs = runs
        self._post = post
        self._hosted = hosted
        self._known: dict[str, _Process] = {}

    def start(self, step: ToolStep, input: JsonObject) -> JsonObject:
        if len(running := self._runs.of(Purpose.PROCESS)) >= MOST_RUNNING:
            ids = ", ".join(root.id for root in running)
            raise Failure("too_large", f"A session runs up to {MOST_RUNNING} processes. Stop one of: {ids}.")
        started = self._runs.opening(Purpose.PROCESS, step.run.linked, input)
        started.name, started.routine, started.tool = one_line(input["command"], 60), step.routine.id, step.started.name
        started.allowance = self._state.work[step.id].allowance
        receipt = {"process": self._runs.launch(step.run.linked, started)}
        if step.routine.model and step.run.purpose is Purpose.SINGLE_RUN and not self._hosted:
            receipt["note"] = "It is stopped when you answer. If you need its outcome, first wait with process.read."
        return receipt

    async def watch(self, step: ToolStep, command: str) -> str:
        """Run a process, as the one step of its own run. The result is what the person and the agent are told."""
        title = _title(step.run)
        if step.past.intent:
            return f"{title} was stopped because Berry stopped. It has not been started again."
        process = self._known.setdefault(step.run.id, _Process())
        child = Child(step, process.output, process.changed.send)
        # The background host stays for it. A foreground command does not, so there it is no activity.
        with step.run.activity.working() if self._hosted else nullcontext():
            async with child.running(command):
                with process.changed.waking(step):
                    await step.wait_until(lambda: child.exited.is_set() or process.stopping)
        process.status = child.status
        if process.stopping:
            return f"{title} was stopped."
        absent = f" {absent_secrets(step.scope)}".rstrip() if child.status else ""
        return f"{title} exited with status {child.status}.{absent}{process.last_output()}"

    async def read(self, step: ToolStep, process_id: str, seconds: float, until: str | None) -> JsonObject:
        process, activity = await self._find(process_id), step.run.activity
        position = process.position

        def ready() -> bool:
            return process_id not in self._runs or bool(until and process.output.holds(until, position))

        if seconds:
            with process.changed.waking(step), activity.alarm(activity.now() + seconds, step.wake) as rung:
                await step.wait_until(lambda: rung() or ready())
        return process.news(running=process_id in self._runs)

    async def stop(self, step: ToolStep, process_id: str) -> JsonObject:
        process = await self._find(process_id)
        process.stopping = True
        process.changed.send()
        with process.changed.waking(step):
            await step.wait_until(lambda: process_id not in self._runs)
        return process.news(running=False)

    def process_ended(self, run: Run, ended: Ended) -> None:
        """Tell the agent that a process has ended. The message commits with the run's end, so it arrives once."""
        process = self._known[run.id] = self._known.pop(run.id, _Process())
        for old in [one for one in self._known if one not in self._state.runs][:-REMEMBERED_ENDED]:
            del self._known[old]
        process.changed.send()
        main = self._runs.main
        # Outside a chat, a message that no run is there to read would start the routine a second time.
        if not process.stopping and (self._state.chat or (main and main.port.input)):
            text = f"{_title(run)} ended: {ended.error.message}" if ended.error else ended.value
            with suppress(Failure):  # The agent's port may refuse it. The person has seen it all the same.
                self._post(Posted(text, "process", allowance=run.started.allowance))

    def stop_with_command(self) -> None:
        """Stop the session's processes because `berry run` is about to exit. The background host keeps its own."""
        for root in () if self._hosted else self._runs.of(Purpose.PROCESS):
            process = self._known.setdefault(root.id, _Process())
            process.stopping = True
            text = f"{_title(root.run)} had not finished when the run ended, and was stopped."
            self._journal.notice(text + process.last_output())
            root.cancel(root.id)

    async def _find(self, process_id: str) -> _Process:
        running = self._runs.of(Purpose.PROCESS)
        if process_id in self._known or any(root.id == process_id for root in running):
            return self._known.setdefault(process_id, _Process())
        await self._journal.flush()
        started = await self._journal.history.run(process_id)
        if not (started and started.purpose is Purpose.PROCESS):
            listed = ", ".join(f"{root.id} ({root.started.name})" for root in running) or "none"
            raise Failure("no_process", f"This session has no process {process_id!r}. Running: {listed}.")
        return _Process()
