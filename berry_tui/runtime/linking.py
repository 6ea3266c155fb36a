"""A build joined to this process's host tools."""

import dataclasses
from collections.abc import Mapping

from msgspec.structs import replace

from berry_tui.base.values import JsonObject
from berry_tui.language.build import Build
from berry_tui.language.routine import Routine, ToolUse
from berry_tui.models.connection import ToolSpec
from berry_tui.tools.tool import AnyTool

MCP_PREFIX = "mcp."
FUNCTION_PREFIX = "python:"
"""With this before a function's name, the host tools give the one that calls it."""

_ASYNC = " It runs in the background: you get a receipt at once, and its result later as a new message."


def spec_of(use: ToolUse, description: str, input: JsonObject | None) -> ToolSpec:
    return ToolSpec(use.name, description + _ASYNC * use.is_async, input)


def matches(pattern: str, name: str) -> bool:
    return name == pattern or (pattern.endswith(".*") and name.startswith(pattern[:-1]))


def matching_use(routine: Routine, name: str) -> ToolUse | None:
    """How a routine has declared an MCP tool. The narrowest pattern gives the options."""
    uses = [use for use in routine.tools if use.name.startswith(MCP_PREFIX) and matches(use.name, name)]
    return replace(max(uses, key=lambda use: len(use.name.rstrip("*"))), name=name) if uses else None


def _functions(build: Build, tools: Mapping[str, AnyTool]) -> dict[str, AnyTool]:
    """The tools for a build's Python functions. A program or a test can give a host tool that stands in for one."""
    return {
        name: dataclasses.replace(
            tool := tools[FUNCTION_PREFIX + name],
            name=name,
            description=function.description,
            input=function.input,
            resumes=function.read_only and tool.effect == "outside",
        )
        for routine in build.routines.values()
        for name, function in routine.functions.items()
        if name not in tools
    }


class _WithFunctions(dict[str, AnyTool]):
    def __init__(self, tools: Mapping[str, AnyTool], functions: Mapping[str, AnyTool]) -> None:
        super().__init__({**tools, **functions})
        self._tools = tools

    def __missing__(self, name: str) -> AnyTool:
        return self._tools[name]


class Linked:
    def __init__(self, build: Build, tools: Mapping[str, AnyTool]) -> None:
        self.build = build
        self.revision = build.revision
        self.entry = build.routines[build.entry]
        self.functions = _functions(build, tools)
        self.tools = _WithFunctions(tools, self.functions) if self.functions else tools
        self._specs: dict[ToolUse, ToolSpec] = {}

    def callee(self, use: ToolUse) -> Routine | AnyTool:
        return self.build.routines[use.routine] if use.routine else self.tools[use.name]

    def spec(self, use: ToolUse) -> ToolSpec:
        if use not in self._specs:
            callee = self.callee(use)
            self._specs[use] = spec_of(use, callee.description, callee.input)
        return self._specs[use]

    @property
    def mcp_names(self) -> list[str]:
        """The MCP tools that its routines declare."""
        names = (use.name for routine in self.build.routines.values() if not routine.found for use in routine.tools)
        return [name for name in names if name.startswith(MCP_PREFIX) and name not in self.tools]
