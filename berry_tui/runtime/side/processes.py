"""Long-lived processes, which belong to the session.

Each is a side run whose one step is `process.start` again, this time watching the process. The run's id is the
process's, so the work pane, cancelling and recovery treat it as they do any other work.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, contextmanager, nullcontext, suppress
from textwrap import indent

import msgspec

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line, printable, well_formed
from berry_tui.base.values import JsonObject
from berry_tui.protocol.events import Ended, Posted, Purpose
from berry_tui.runtime.activity import Broadcast
from berry_tui.runtime.ledger import Ledger
from berry_tui.runtime.runs import Runs
from berry_tui.runtime.steps.run import Run
from berry_tui.runtime.steps.tool_step import ToolStep
from berry_tui.tools.channels import Input
from berry_tui.tools.child import Child, Output
from berry_tui.tools.process import Foreground, is_confined, note_on, working_folder

MOST_RUNNING = 32
REMEMBERED_ENDED = 8
READ_BYTES = 64 << 10
LAST_BYTES = 2 << 10
MOST_UNREAD_BYTES = 1 << 20
TERMINAL_LINE_BYTES = 4000
"""A terminal drops the rest of a line that is much longer."""
PAUSE_SECONDS = 0.3
"""An answer to what was typed counts as whole once nothing has been printed for this long."""

_ADOPTS = "adopts "
"""With a call's id, the key of a run that takes over that call's command. Such a run never starts the command."""
_END_OF_INPUT = b"\x04"


class _Process(msgspec.Struct):
    command: str = ""
    input: Input = "none"
    confined: bool = False
    read_only: bool = False
    child: Child | None = None
    note: str = ""
    """What the sandbox has stopped, once it has ended."""
    output: Output = msgspec.field(default_factory=Output)
    position: int = 0
    """How much of the output has been read."""
    typed_at: int = 0
    """How much output there was when it was last given input. A prompt from before then is no answer."""
    status: int | None = None
    stopping: bool = False
    changed: Broadcast = msgspec.field(default_factory=Broadcast)

    def news(self, *, running: bool) -> JsonObject:
        output, self.position = self.output.since(self.position, READ_BYTES), self.output.size
        if running and (unfinished := self.output.unfinished_bytes):
            output, self.position = output[:-1], self.position - unfinished
        return {"running": running, "exit": self.status, "output": output} | ({"note": self.note} if self.note else {})

    def last_output(self) -> str:
        """The end of the process's output, worded to follow a sentence that says that it has ended."""
        last = indent(printable(self.output.tail(LAST_BYTES)).strip("\n"), "    ")
        return f" Its last output:\n\n{last}" if last else ""


def _input_of(given: JsonObject) -> Input:
    return "terminal" if given.get("terminal") else "pipe" if given.get("stdin") else "none"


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
        self._foreground: dict[str, tuple[ToolStep, Foreground]] = {}
        """The commands that models are waiting for, by call."""

    def start(self, step: ToolStep, input: JsonObject, adopts: str = "") -> JsonObject:
        if len(running := self._runs.of(Purpose.PROCESS)) >= MOST_RUNNING:
            ids = ", ".join(root.id for root in running)
            raise Failure("too_large", f"A session runs up to {MOST_RUNNING} processes. Stop one of: {ids}.")
        # Its own run may find another mode, so where it was allowed to run goes on record.
        confined = is_confined(step.scope, input)
        started = self._runs.opening(Purpose.PROCESS, step.run.linked, {**input, "outside": not confined})
        started.read_only = step.scope.policy.mode == "read-only"
        started.name, started.routine, started.tool = one_line(input["command"], 60), step.routine.id, "process.start"
        started.key = adopts and _ADOPTS + adopts
        started.allowance = self._state.work[step.id].allowance
        started.owner = task.id if (task := self._state.named_task(step.id)) and step.routine.port.input else ""
        started.copy = next((work.copy for work in self._state.lineage(step.id) if work.copy), "")
        receipt = {"process": self._runs.launch(step.run.linked, started)}
        self._known[receipt["process"]] = _Process(input["command"], _input_of(input), confined, started.read_only)
        if step.routine.model and (started.copy or (step.run.purpose is Purpose.SINGLE_RUN and not self._hosted)):
            receipt["note"] = "It is stopped when you answer. If you need its outcome, first wait with process.read."
        return receipt

    @contextmanager
    def offering(self, step: ToolStep, command: Foreground) -> Iterator[None]:
        """During the block, the person can send the command to the background."""
        self._foreground[step.id] = step, command
        try:
            yield
        finally:
            self._foreground.pop(step.id, None)

    async def send_to_background(self, call: str) -> str:
        """Make a started process of a running command: this call's, or else the one that the turn waits for."""
        call = call or next((one for one in self._foreground if not self._state.in_task(one)), "")
        if call not in self._foreground:
            raise Failure("usage", "No command is running that could go to the background.")
        step, command = self._foreground[call]
        if not any(root.run.started.key == _ADOPTS + call for root in self._runs):
            input = {name: value for name, value in step.started.input.items() if name != "timeout"}
            process = self.start(step, input, adopts=call)["process"]
            await step.run.activity.until(lambda: call not in self._state.work or process not in self._state.runs)
        if not command.process:
            raise Failure("too_late", "That command has ended, or cannot be moved.")
        return command.process

    async def _adopt(self, step: ToolStep, process: _Process) -> AsyncExitStack | None:
        """Take a command over from the call that runs it, unless that has ended. Gives what stops it."""
        call = step.run.started.key.removeprefix(_ADOPTS)
        if call in self._foreground:
            # Both calls have it on record for a moment, so that no crash can leave it with neither.
            await step.note(self._foreground[call][0].last_note)
        if call not in self._foreground or (command := self._foreground[call][1]).over.is_set():
            return None
        process.child, process.output, process.position = command.child, command.output, command.output.size
        command.child.hand_over(step, process.changed.send)
        return command.become(step.run.id)

    async def watch(self, step: ToolStep, input: JsonObject) -> str | None:
        """Run a process, as the one step of its own run. The result is what the person and the agent are told."""
        title = _title(step.run)
        if step.past.intent:
            return f"{title} was stopped because Berry stopped. It has not been started again."
        process = self._known.setdefault(step.run.id, _Process())
        process.command, process.input = input["command"], _input_of(input)
        process.confined = not input.get("outside", True)
        running: AbstractAsyncContextManager[object] | None
        if not step.run.started.key:
            process.child = Child(step, process.output, process.changed.send, confined=process.confined, lasting=True)
            running = process.child.running(process.command, working_folder(step, input), process.input)
        elif not (running := await self._adopt(step, process)):
            process.stopping = True
            return None
        child = process.child
        assert child
        # The background host stays for it. A foreground command does not, so there it is no activity.
        with step.run.activity.working() if self._hosted else nullcontext():
            async with running:
                with process.changed.waking(step):
                    await step.wait_until(lambda: child.exited.is_set() or process.stopping)
        process.status, process.note = child.status, child.note
        if process.stopping:
            return f"{title} was stopped."
        note = f" {note_on(child, step.scope)}".rstrip()
        return f"{title} exited with status {child.status}.{note}{process.last_output()}"

    def taking_input(self, process_id: str) -> _Process:
        if process_id not in self._runs or not (process := self._known.get(process_id)):
            raise Failure("no_process", f"Process {process_id!r} is not running. Running: {self._listed()}.")
        if process.input == "none":
            raise Failure("no_input", f"Process {process_id} takes no input. Start it with `terminal` or `stdin`.")
        return process

    async def write(self, step: ToolStep, process_id: str, text: str | None, *, close: bool) -> None:
        process = self.taking_input(process_id)
        with process.changed.waking(step), step.run.activity.working():
            await step.wait_until(lambda: process_id not in self._runs or (process.child and process.child.input))
        assert self.taking_input(process_id) and process.child and process.child.input
        pipe, line = process.child.input, well_formed(text or "").encode()
        if not (line[-1:] < b" " if line else close):
            line += b"\n"
        if pipe.is_closing():
            raise Failure("no_input", f"The input of process {process_id} has been closed. Start it again.")
        if pipe.get_write_buffer_size() > MOST_UNREAD_BYTES:
            raise Failure("too_large", f"Process {process_id} is not reading its input. Wait for it, or stop it.")
        if process.input == "terminal" and max(map(len, line.split(b"\n"))) > TERMINAL_LINE_BYTES:
            raise Failure("too_large", f"A terminal takes lines of up to {TERMINAL_LINE_BYTES:,} bytes. Use a file.")
        process.typed_at = process.output.size
        pipe.write(line + _END_OF_INPUT * (close and process.input == "terminal"))
        if close and process.input == "pipe":
            pipe.close()

    async def read(
        self, step: ToolStep, process_id: str, seconds: float, until: str | None, *, to_pause: bool = False
    ) -> JsonObject:
        """With `to_pause`, the wait also ends when the process has answered what was typed, and gone quiet."""
        process, activity = await self._find(process_id), step.run.activity
        position = max(process.position, process.typed_at)

        def ready() -> bool:
            return process_id not in self._runs or bool(until and process.output.holds(until, position))

        if seconds:
            with process.changed.waking(step), activity.alarm(activity.now() + seconds, step.wake) as rung:
                await step.wait_until(lambda: rung() or ready() or (to_pause and process.output.size > position))
                size = position
                while to_pause and size != (size := process.output.size):
                    with activity.alarm(activity.now() + PAUSE_SECONDS, step.wake) as paused:
                        await step.wait_until(lambda: paused() or rung() or ready())
                    to_pause = not (rung() or ready())
        return process.news(running=process_id in self._runs)

    async def stop(self, step: ToolStep, process_id: str) -> JsonObject:
        process = await self._find(process_id)
        process.stopping = True
        process.changed.send()
        with process.changed.waking(step):
            await step.wait_until(lambda: process_id not in self._runs)
        return process.news(running=False)

    def _in_copy(self, copy: str) -> list[str]:
        return [root.id for root in self._runs.of(Purpose.PROCESS) if root.run.started.copy == copy]

    def leave_copy(self, copy: str) -> None:
        """Stop the processes that run in a task's copy of the folder."""
        for process_id in self._in_copy(copy):
            process = self._known.setdefault(process_id, _Process())
            process.stopping = True
            process.changed.send()

    async def stop_in_copy(self, step: ToolStep, copy: str) -> None:
        """As `leave_copy`, and wait until they have ended."""
        self.leave_copy(copy)
        for process_id in self._in_copy(copy):
            await self.stop(step, process_id)

    def process_ended(self, run: Run, ended: Ended) -> None:
        """Tell the named task that started a process, or else the agent, that it has ended.

        The message commits with the run's end, so it arrives once.
        """
        process = self._known[run.id] = self._known.pop(run.id, _Process())
        for old in [one for one in self._known if one not in self._state.runs][:-REMEMBERED_ENDED]:
            del self._known[old]
        process.changed.send()
        main = self._runs.main
        # Outside a chat, a message that no run is there to read would start the routine a second time.
        to = run.started.owner if run.started.owner in self._state.work else ""
        if not process.stopping and (to or self._state.chat or (main and main.port.input)):
            text = f"{_title(run)} ended: {ended.error.message}" if ended.error else ended.value
            message = Posted(text, "process", to, allowance=run.started.allowance)
            if to and not self._runs.find(to):
                self._journal.record(message)  # The task is still being restored, and will find it.
                return
            with suppress(Failure):  # The port may refuse it. The person has seen it all the same.
                self._post(message)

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
            raise Failure("no_process", f"This session has no process {process_id!r}. Running: {self._listed()}.")
        return _Process()

    def _listed(self) -> str:
        return ", ".join(f"{root.id} ({root.started.name})" for root in self._runs.of(Purpose.PROCESS)) or "none"
