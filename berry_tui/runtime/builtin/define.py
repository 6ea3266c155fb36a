"""Shorthand for defining the runtime's own tools."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from berry_tui.base.values import Json, JsonObject
from berry_tui.runtime.steps.tool_step import ToolStep
from berry_tui.tools.tool import Tool

Builtin = Tool[ToolStep]
Part = TypeVar("Part")

STRING: JsonObject = {"type": "string"}
BOOLEAN: JsonObject = {"type": "boolean"}


def builtin(
    name: str,
    description: str,
    input: JsonObject,
    act: Callable[[ToolStep, Json], Awaitable[Json]],
    writes: Callable[[ToolStep, Json], tuple[str, ...]] | None = None,
) -> Builtin:
    """Define a tool that changes only Berry's own records.

    Its change commits with its result. So one that a crash cut short has done nothing, and is run again.
    """
    return Tool(name=name, description=description, input=input, act=act, writes=writes, effect="read")


def part_of(step: ToolStep, kind: type[Part]) -> Part:
    """The part of the calling session that a tool works on, such as its `Schedules`."""
    part = step.workbench.parts[kind]
    assert isinstance(part, kind)
    return part
