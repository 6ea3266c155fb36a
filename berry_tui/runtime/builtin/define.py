"""Shorthand for defining the runtime's own tools."""

from collections.abc import Awaitable, Callable
from typing import cast

from berry_tui.base.values import Json, JsonObject
from berry_tui.runtime.tool_step import ToolStep
from berry_tui.tools.tool import HostTool, Tool, ToolContext

Act = Callable[[ToolStep, Json], Awaitable[Json]]

STRING: JsonObject = {"type": "string"}
BOOLEAN: JsonObject = {"type": "boolean"}


def builtin(
    name: str, description: str, input: JsonObject, act: Act, writes: Callable[[ToolStep, Json], str] | None = None
) -> HostTool:
    """Until its record is committed it has not happened, so after a crash it is run again as a read would be."""
    return Tool(
        name=name,
        description=description,
        input=input,
        act=cast(Callable[[ToolContext, Json], Awaitable[Json]], act),
        writes=cast(Callable[[ToolContext, Json], str] | None, writes),
        effect="read",
    )
