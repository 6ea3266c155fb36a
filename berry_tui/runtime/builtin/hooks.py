"""The step with which the runtime runs a hook's command. No routine can call it."""

from berry_tui.base.values import Json, fields
from berry_tui.runtime.builtin.define import STRING, Builtin
from berry_tui.runtime.steps.tool_step import ToolStep
from berry_tui.tools.process_group import stop_leftover
from berry_tui.tools.tool import Access, Tool


async def _access(step: ToolStep, input: Json) -> Access:
    from berry_tui.runtime.hooks import commands

    return await commands.access(step, input)


async def _act(step: ToolStep, input: Json) -> Json:
    from berry_tui.runtime.hooks import commands

    return await commands.act(step, input)


HOOK_TOOL: Builtin = Tool(
    name="runtime.hook",
    description="Run a hook's command.",
    input=fields(["command"], command=STRING),
    act=_act,
    effect="outside",
    access=_access,
    stoppable=True,
    confinable=True,
    recover=stop_leftover,
)
