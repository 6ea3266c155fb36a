"""The tools for long-lived processes."""

import shlex
from dataclasses import replace
from functools import partial
from typing import cast

from berry_tui.base.text import one_line
from berry_tui.base.values import Json, JsonObject, fields
from berry_tui.protocol.events import Purpose
from berry_tui.runtime.builtin.define import BOOLEAN, STRING, Builtin, builtin, part_of
from berry_tui.runtime.side.processes import Processes
from berry_tui.runtime.steps.tool_step import ToolStep
from berry_tui.tools.process import (
    COMMAND,
    CWD,
    LEAVING,
    MOST_CHARACTERS,
    OUTSIDE,
    RUN_TOOL,
    check_not_denied,
    command_access,
    covers_command,
    mentions_command,
    run_line,
    working_folder,
)
from berry_tui.tools.process_group import stop_leftover
from berry_tui.tools.tool import Access

UNTIL_SECONDS = 30
ANSWER_SECONDS = 5


async def _run(step: ToolStep, input: Json) -> Json:
    if not step.by_model:
        return await run_line(step, input)  # Code counts on the exit status.
    return await run_line(step, input, partial(part_of(step, Processes).offering, step))


async def _may_start(step: ToolStep, input: Json) -> Access:
    if step.run.purpose is Purpose.PROCESS:
        return Access()  # The call that started this run was allowed to.
    return await command_access(step, input, "start this and leave it running")


async def _start(step: ToolStep, input: Json) -> Json:
    if step.run.purpose is Purpose.PROCESS:
        return await part_of(step, Processes).watch(step, input)
    working_folder(step, input)
    return part_of(step, Processes).start(step, input)


async def _may_write(step: ToolStep, input: Json) -> Access:
    """What is typed into a shell is a command too, so leave to start a process is no leave to type into it."""
    process, text = part_of(step, Processes).taking_input(input["process"]), input.get("text", "")
    command, policy = process.command, step.scope.policy
    check_not_denied(step.scope, Access(subject=text, aliases=tuple(text.splitlines()), parts=()))
    doing = "type this into" if text or not input.get("close") else "end the input of"
    summary = f"{doing} process {input['process']} ({one_line(command, 60)})"
    if policy.sandboxed and not (process.confined and (process.read_only or policy.mode != "read-only")):
        # Leave to run one line outside is no leave for what is typed, and so the subject names both.
        subject = f"{command} <<< {shlex.quote(text)}"
        return Access(True, subject, False, f"{summary}, outside the sandbox", text, parts=(), judged_as=LEAVING)
    return Access(not policy.sandboxed, command, summary=summary, detail=text)


async def _write(step: ToolStep, input: Json) -> Json:
    processes, until = part_of(step, Processes), input.get("until")
    await processes.write(step, input["process"], input.get("text"), close=input.get("close", False))
    seconds = input.get("wait", UNTIL_SECONDS if until else ANSWER_SECONDS)
    return await processes.read(step, input["process"], seconds, until, to_pause=not (until or input.get("close")))


async def _read(step: ToolStep, input: Json) -> Json:
    until = input.get("until")
    seconds = input.get("wait", UNTIL_SECONDS if until else 0)
    return await part_of(step, Processes).read(step, input["process"], seconds, until)


async def _stop(step: ToolStep, input: Json) -> Json:
    return await part_of(step, Processes).stop(step, input["process"])


_TEXT = STRING | {"maxLength": MOST_CHARACTERS}
_WAIT: JsonObject = {"type": "number", "minimum": 0, "maximum": 3600}

PROCESS_TOOLS = [
    replace(cast(Builtin, RUN_TOOL), act=_run),
    replace(
        builtin(
            "process.write",
            "Type a line into a process that has a `terminal` or `stdin`, and get its answer. `close` ends its input.",
            fields(["process"], process=STRING, text=_TEXT, close=BOOLEAN, wait=_WAIT, until=STRING),
            _write,
        ),
        effect="outside",
        access=_may_write,
        confinable=True,
        stoppable=True,
        touches=mentions_command,
    ),
    replace(
        builtin(
            "process.start",
            "Start a shell line in the background: a server or, with `terminal`, a REPL. You are told when it exits.",
            fields(["command"], command=COMMAND, cwd=CWD, outside=OUTSIDE, terminal=BOOLEAN, stdin=BOOLEAN),
            _start,
        ),
        effect="outside",
        resumes=True,
        confinable=True,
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
            process=STRING,
            wait=_WAIT | {"description": "Seconds to wait for its exit."},
            until=STRING | {"description": "Stop waiting once it prints this text."},
        ),
        _read,
    ),
    builtin(
        "process.stop", "Stop a started process, and all that it started.", fields(["process"], process=STRING), _stop
    ),
]
