"""Tools for a caller's own tasks, and for writing to the session's agent."""

from itertools import islice
from typing import Any

from berry_tui.base.failure import Failure
from berry_tui.base.values import Json, fields
from berry_tui.protocol.events import Posted
from berry_tui.runtime.agent import Agent
from berry_tui.runtime.builtin.define import STRING, builtin, part_of
from berry_tui.runtime.steps.step import CANCELLED, Step
from berry_tui.runtime.steps.tool_step import ToolStep

LISTED_TASKS = 20


def _own_tasks(step: ToolStep) -> list[str]:
    return [task for task in step.caller.tasks if task != step.id]


def _own_task(step: ToolStep, call: str) -> Step[Any]:
    if call == step.id or call not in step.caller.tasks:
        running = ", ".join(islice(step.caller.tasks, LISTED_TASKS)) or "none"
        raise Failure("no_task", f"You have no running task {call!r}. Running: {running}.")
    return step.caller.tasks[call]


async def _list(step: ToolStep, input: Json) -> Json:
    works = (step.journal.state.work[task] for task in _own_tasks(step))
    now = step.run.activity.now()
    return [
        {"call": work.id, "name": work.name, "position": work.position, "seconds": round(now - work.started, 1)}
        for work in works
    ]


def _post(step: ToolStep, message: Posted) -> None:
    message.allowance = step.journal.state.work[step.id].allowance
    part_of(step, Agent).post(message)


async def _send(step: ToolStep, input: Json) -> Json:
    _post(step, Posted(input["content"], "parent", _own_task(step, input["call"]).id))
    return {"accepted": True}


async def _cancel(step: ToolStep, input: Json) -> Json:
    _own_task(step, input["call"]).stop(CANCELLED)
    return {"cancelled": True}


async def _send_to_session(step: ToolStep, input: Json) -> Json:
    _post(step, Posted(input["content"], "session"))
    return {"accepted": True}


TASK_TOOLS = [
    builtin("runtime.task.list", "List your tasks that are still running.", fields(), _list),
    builtin(
        "runtime.task.send",
        "Send a message to one of your running tasks.",
        fields(["call", "content"], call=STRING, content={}),
        _send,
    ),
    builtin("runtime.task.cancel", "Cancel one of your running tasks.", fields(["call"], call=STRING), _cancel),
    builtin(
        "runtime.session.send",
        "Send a message to this session's agent.",
        fields(["content"], content={}),
        _send_to_session,
    ),
]
