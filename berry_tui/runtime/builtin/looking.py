"""The step with which the runtime looks at files for a small model. No routine declares it."""

from berry_tui.base.values import Json
from berry_tui.runtime.builtin.define import builtin
from berry_tui.runtime.coaching.coach import LOOK_TOOL
from berry_tui.runtime.steps.tool_step import ToolStep


async def _look(step: ToolStep, input: Json) -> Json:
    from berry_tui.runtime.coaching import looking

    if "request" in input:
        return await looking.glance(step, input["request"])
    return await looking.inspect(step, input["changed"], input["terms"])


LOOK = builtin(LOOK_TOOL, "Look at the files that a request concerns, or at a changed one.", {"type": "object"}, _look)
