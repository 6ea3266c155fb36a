"""Tools for a caller's own tasks, and for writing to an agent."""

from berry_tui.base.failure import Failure
from berry_tui.base.values import Json, fields
from berry_tui.protocol.events import Posted, Started, parent_of
from berry_tui.protocol.work import Work
from berry_tui.runtime.agent import Agent
from berry_tui.runtime.builtin.define import STRING, builtin, part_of
from berry_tui.runtime.builtin.messages import SEND_TOOL
from berry_tui.runtime.steps.call import SEND_TO_TASK, Call
from berry_tui.runtime.steps.mailbox import check_port
from berry_tui.runtime.steps.naming import as_label, free_label
from berry_tui.runtime.steps.step import CANCELLED
from berry_tui.runtime.steps.tool_step import ToolStep

LISTED_TASKS = 20

_TALKERS = ("generator", "acp")


def _own_tasks(step: ToolStep) -> list[Work]:
    return [step.journal.state.work[task] for task in step.caller.tasks if task != step.id]


def _running(step: ToolStep, called: str) -> Work | None:
    """The caller's running task with this id or, failing that, this name."""
    tasks, label = _own_tasks(step), as_label(called)
    found = [task for task in tasks if task.id == called] or [task for task in tasks if label and task.label == label]
    return found[0] if found else None


def _no_task(step: ToolStep, called: str, finished: list[Started]) -> Failure:
    running = [task.label or task.id for task in _own_tasks(step)][:LISTED_TASKS]
    others = ", ".join(dict.fromkeys(task.label for task in finished if task.label not in running))
    more = f" Finished, and able to take a follow-up: {others}." if others else ""
    return Failure("no_task", f"You have no running task {called!r}. Running: {', '.join(running) or 'none'}.{more}")


async def _earlier(step: ToolStep, called: str = "") -> list[Started]:
    """The caller's named tasks that can take a follow-up, newest first. An agent's are those of all its runs."""
    caller, history, routines = step.caller, step.journal.history, step.run.linked.build.routines
    callees = {use.name: routines.get(use.routine) for use in step.routine.tools if use.label}
    takers = {name for name, callee in callees.items() if callee and callee.kind in _TALKERS and callee.port.input}
    if not takers:
        return []
    await step.journal.flush()
    found = []
    for task in await history.named_tasks(LISTED_TASKS, called):
        owner = parent_of(task.call)
        run = await history.run(owner) if caller.is_main else None
        if task.name in takers and (owner == caller.id or (run and run.purpose.is_main)):
            found.append(task)
    return found


async def _list(step: ToolStep, input: Json) -> Json:
    now = step.run.activity.now()
    return [
        {
            "call": work.id,
            "name": work.label or work.name,
            "position": work.position,
            "seconds": round(now - work.started, 1),
        }
        for work in _own_tasks(step)
    ]


def _post(step: ToolStep, message: Posted) -> None:
    message.allowance = step.journal.state.work[step.id].allowance
    part_of(step, Agent).post(message)


async def _send(step: ToolStep, input: Json) -> Json:
    called, content = input["call"], input["content"]
    if task := _running(step, called):
        if isinstance(call := step.caller.tasks[task.id], Call) and call.copy and call.copy.merging:
            raise Failure("too_late", f"{called} is being merged. Send that again when its result has arrived.")
        _post(step, Posted(content, "parent", task.id))
        return {"accepted": True}
    if not (label := as_label(called)) or not (found := await _earlier(step, label)):
        raise _no_task(step, called, await _earlier(step))
    started = _follow_up(step, found[0], content)
    _post(step, Posted(content, "parent", started.call))
    return {"accepted": True, "call": started.call, "name": started.label}


def _follow_up(step: ToolStep, earlier: Started, content: Json) -> Started:
    """The task that goes on with a conversation. It is started now, unless another message has done that."""
    caller, state = step.caller, step.journal.state
    for task in caller.tasks.values():
        if isinstance(task.opened, Started) and task.opened.conversation == earlier.conversation:
            return task.opened
    use = next(use for use in step.routine.tools if use.name == earlier.name)
    check_port(state, step.run.linked.build.routines[use.routine], None, step.id, content)
    return caller.follow_up(step.id, use, earlier, free_label(state, caller.id, earlier.label))


async def _cancel(step: ToolStep, input: Json) -> Json:
    if not (task := _running(step, input["call"])):
        raise _no_task(step, input["call"], [])
    step.caller.tasks[task.id].stop(CANCELLED)
    return {"cancelled": True}


TASK_TOOLS = [
    builtin("runtime.task.list", "List your tasks that are still running.", fields(), _list),
    builtin(
        SEND_TO_TASK,
        "Send a message to your task, by name or id. A named one that has finished goes on from where it was.",
        fields(["call", "content"], call=STRING, content={}),
        _send,
    ),
    builtin("runtime.task.cancel", "Cancel one of your running tasks.", fields(["call"], call=STRING), _cancel),
    SEND_TOOL,
]
