"""The tools for long-lived processes."""

from dataclasses import replace

from berry_tui.base.values import Json, fields
from berry_tui.protocol.events import Purpose
from berry_tui.runtime.builtin.define import STRING, builtin, part_of
from berry_tui.runtime.side.processes import Processes
from berry_tui.runtime.steps.tool_step import ToolStep
from berry_tui.tools.process import COMMAND, command_access, covers_command, mentions_command
from berry_tui.tools.process_group import stop_leftover
from berry_tui.tools.tool import Access

UNTIL_SECONDS = 30


async def _may_start(step: ToolStep, input: Json) -> Access:
    command = input["command"]
    if step.run.purpose is Purpose.PROCESS:
        return Access()  # The call that started this run was allowed to.
    return await command_access(step, command, "start this and leave it running")


async def _start(step: ToolStep, input: Json) -> Json:
    if step.run.purpose is Purpose.PROCESS:
        return await part_of(step, Processes).watch(step, input["command"])
    return part_of(step, Processes).start(step, input)


async def _read(step: ToolStep, input: Json) -> Json:
    until = input.get("until")
    seconds = input.get("wait", UNTIL_SECONDS if until else 0)
    return await part_of(step, Processes).read(step, input["process"], seconds, until)


async def _stop(step: ToolStep, input: Json) -> Json:
    return await part_of(step, Processes).stop(step, input["process"])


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
