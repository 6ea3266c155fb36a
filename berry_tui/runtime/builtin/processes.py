"""Long-lived processes, which belong to the session.

Each is a side run whose one step is `process.start` again, this time watching the process. The run's id is the
process's, so the work pane, cancelling and recovery treat it as they do any other work.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from textwrap import indent

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line, printable
from berry_tui.base.values import Json, JsonObject, fields
from berry_tui.protocol.events import Ended, Posted, RunStarted
from berry_tui.runtime.builtin.define import STRING, builtin
from berry_tui.runtime.session import Session
from berry_tui.runtime.starting import launch, new_run
from berry_tui.runtime.tool_step import ToolStep
from berry_tui.store.history import field as event_field
from berry_tui.tools.child import Child, Output, stop_leftover
from berry_tui.tools.process import COMMAND, covers_command, mentions_command
from berry_tui.tools.tool import Access, ToolContext

MOST_RUNNING = 32
REMEMBERED_ENDED = 8
READ_BYTES = 64 << 10
LAST_BYTES = 2 << 10
UNTIL_SECONDS = 30


@dataclass(slots=True)
class _Process:
    output: Output = field(default_factory=Output)
    position: int = 0
    """How much of the output has been read."""
    status: int | None = None
    stopping: bool = False
    watchers: list[Callable[[], None]] = field(default_factory=list)

    def changed(self) -> None:
        for wake in self.watchers:
            wake()

    @contextmanager
    def waking(self, step: ToolStep) -> Iterator[None]:
        self.watchers.append(step.wake)
        try:
            yield
        finally:
            self.watchers.remove(step.wake)

    def news(self, *, running: bool) -> JsonObject:
        output, self.position = self.output.since(self.position, READ_BYTES), self.output.size
        if running and (unfinished := self.output.unfinished_bytes):
            output, self.position = output[:-1], self.position - unfinished
        return {"running": running, "exit": self.status, "output": output}

    def last_output(self) -> str:
        """To follow a sentence about its end."""
        last = indent(printable(self.output.tail(LAST_BYTES)).strip("\n"), "    ")
        return f" Its last output:\n\n{last}" if last else ""


def _processes(session: Session) -> dict[str, _Process]:
    processes: dict[str, _Process] = session.tool_memory.setdefault("processes", {})
    return processes


def _running(session: Session) -> list[str]:
    return [run.id for run in session.runs.values() if _is_process(run.started)]


def _is_process(started: RunStarted) -> bool:
    return started.mode == "side" and started.source == "process"


def _title(started: RunStarted) -> str:
    return f"Process {started.call} ({started.name})"


async def _may_start(context: ToolContext, input: Json) -> Access:
    assert isinstance(context, ToolStep)
    command = input["command"]
    if _is_process(context.run.started):
        return Access()
    if context.denies("process.run", command):
        raise Failure("denied", "That command is denied by a rule for process.run under [permissions] in config.toml.")
    return Access(True, command, summary="start this and leave it running", detail=command, detail_language="bash")


async def _start(step: ToolStep, input: Json) -> Json:
    session, linked = step.session, step.run.linked
    if _is_process(step.run.started):
        return await _watch(step, input["command"])
    if len(running := _running(session)) >= MOST_RUNNING:
        raise Failure("too_large", f"A session runs up to {MOST_RUNNING} processes. Stop one of: {', '.join(running)}.")
    started = new_run(session, linked, "side", input)
    started.name, started.source = one_line(input["command"], 60), "process"
    started.routine, started.tool = step.routine.id, step.started.name
    receipt = {"process": launch(session, linked, started)}
    if step.routine.model and step.run.started.mode == "run" and not session.services.hosted:
        receipt["note"] = "It is stopped when you answer. If you need its outcome, first wait with process.read."
    return receipt


async def _watch(step: ToolStep, command: str) -> str:
    """Its result is what the person and the agent are told."""
    session, title = step.session, _title(step.run.started)
    if step.past.intent:
        return f"{title} was stopped because Berry stopped. It has not been started again."
    process = _processes(session).setdefault(step.run.id, _Process())
    child = Child(step, process.output, process.changed)
    # The background host stays for it. A foreground command does not, so there it is no activity.
    session.activity.count_active(session.services.hosted)
    try:
        async with child.running(command):
            with process.waking(step):
                await step.wait_until(lambda: child.exited.is_set() or process.stopping)
    finally:
        session.activity.count_active(-session.services.hosted)
    process.status = child.status
    if process.stopping:
        return f"{title} was stopped."
    return f"{title} exited with status {child.status}.{process.last_output()}"


def process_ended(session: Session, started: RunStarted, ended: Ended) -> None:
    """The message commits with the run's end, so the agent gets it once."""
    processes, state = _processes(session), session.state
    process = processes[started.call] = processes.pop(started.call, _Process())
    for old in [one for one in processes if one not in state.runs][:-REMEMBERED_ENDED]:
        del processes[old]
    process.changed()
    main = state.main_run and session.runs.get(state.main_run.id)
    # Outside a chat, a message that no run is there to read would start the routine a second time.
    if not process.stopping and (state.chat or (main and main.root.port.input)):
        text = f"{_title(started)} ended: {ended.error.message}" if ended.error else ended.value
        with suppress(Failure):  # The agent's port may refuse it. The person has seen it all the same.
            session.agent.post(Posted(text, "process"))


def stop_with_command(session: Session, started: RunStarted) -> None:
    """A foreground command is about to exit, and should leave nothing to be resumed."""
    if started.mode == "run" and not session.services.hosted:
        for run in _running(session):
            process, title = _processes(session).setdefault(run, _Process()), _title(session.runs[run].started)
            process.stopping = True
            session.notice(f"{title} had not finished when the run ended, and was stopped.{process.last_output()}")
            session.runs[run].cancel(run)


async def _find(session: Session, process_id: str) -> _Process:
    if process_id in _running(session):
        return _processes(session).setdefault(process_id, _Process())
    if process := _processes(session).get(process_id):
        return process
    await session.flush()
    started = await session.history.last(RunStarted, f"{event_field('call')} = ?", process_id)
    if not (isinstance(started, RunStarted) and _is_process(started)):
        running = ", ".join(f"{run} ({session.runs[run].started.name})" for run in _running(session)) or "none"
        raise Failure("no_process", f"This session has no process {process_id!r}. Running: {running}.")
    return _Process()


async def _read(step: ToolStep, input: Json) -> Json:
    session, process_id, until = step.session, input["process"], input.get("until")
    process = await _find(session, process_id)

    def ready() -> bool:
        return process_id not in session.runs or bool(until and process.output.holds(until, position))

    position = process.position
    if seconds := input.get("wait", UNTIL_SECONDS if until else 0):
        with process.waking(step), session.activity.alarm(session.clock.now() + seconds, step.wake) as rung:
            await step.wait_until(lambda: rung() or ready())
    return process.news(running=process_id in session.runs)


async def _stop(step: ToolStep, input: Json) -> Json:
    process = await _find(step.session, input["process"])
    process.stopping = True
    process.changed()
    with process.waking(step):
        await step.wait_until(lambda: input["process"] not in step.session.runs)
    return process.news(running=False)


_ID = STRING | {"description": "As process.start gave it."}

PROCESS_TOOLS = [
    replace(
        builtin(
            "process.start",
            "Start a shell line that goes on in the background, such as a server. You are told when it exits.",
            fields(["command"], command=COMMAND),
            _start,
        ),
        effect="outside",
        resumes=True,
        access=_may_start,
        covers=covers_command,
        touches=mentions_command,
        recover=stop_leftover,
    ),
    builtin(
        "process.read",
        "Get what a started process has printed since you last read it.",
        fields(
            ["process"],
            process=_ID,
            wait={"type": "number", "minimum": 0, "maximum": 3600, "description": "Seconds to wait for its exit."},
            until=STRING | {"description": "Stop waiting once it prints this text."},
        ),
        _read,
    ),
    builtin(
        "process.stop", "Stop a started process, and all that it started.", fields(["process"], process=_ID), _stop
    ),
]
