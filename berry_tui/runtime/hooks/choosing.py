"""Making the step for a tool call. Without hooks it is a plain one, and nothing more is loaded."""

from berry_tui.protocol.events import Purpose, Started
from berry_tui.runtime.steps.call import Call
from berry_tui.runtime.steps.own_copy import MERGE
from berry_tui.runtime.steps.tool_step import ToolStep, Workbench


def tool_step(workbench: Workbench, caller: Call, started: Started) -> ToolStep:
    run = caller.run
    if not (run.in_hook or caller.past_of(started.call).steps or (run.setup.hooks and _is_agents(caller, started))):
        return ToolStep(workbench, caller, started)
    from berry_tui.runtime.hooks.tool_steps import HookedStep, StepOfHook

    return (StepOfHook if run.in_hook else HookedStep)(workbench, caller, started)


def _is_agents(caller: Call, started: Started) -> bool:
    """Whether the agent makes the call. The person's shell lines and Berry's own steps have no hooks."""
    if caller.run.purpose in (Purpose.SHELL_LINE, Purpose.PROCESS) or started.name == MERGE:
        return False
    return bool(started.thread) or not started.name.startswith("runtime.")
