"""A build joined to this process's host tools, and the check that it can run before any inference."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from msgspec.structs import replace

from berry_tui.base.failure import Failure
from berry_tui.base.text import nearest
from berry_tui.base.values import JsonObject
from berry_tui.language.build import Build
from berry_tui.language.routine import Routine, ToolUse
from berry_tui.models.connection import ToolSpec
from berry_tui.runtime.access.policy import denied_outright
from berry_tui.runtime.kinds.promptforge.roles import unmet_requirements
from berry_tui.runtime.served import EVERY_SERVER, PREFIX, matches
from berry_tui.runtime.talking.inference import check_setting
from berry_tui.tools.tool import Tool

if TYPE_CHECKING:
    from berry_tui.runtime.session import Session

_ASYNC = " It runs in the background: you get a receipt at once, and its result later as a new message."


def spec_of(use: ToolUse, description: str, input: JsonObject | None) -> ToolSpec:
    return ToolSpec(use.name, description + _ASYNC * use.is_async, input)


def matching_use(routine: Routine, name: str) -> ToolUse | None:
    """How a routine has declared an MCP tool. The narrowest pattern gives the options."""
    uses = [use for use in routine.tools if use.name.startswith(PREFIX) and matches(use.name, name)]
    return replace(max(uses, key=lambda use: len(use.name.rstrip("*"))), name=name) if uses else None


class Linked:
    def __init__(self, build: Build, tools: Mapping[str, Tool]) -> None:
        self.build = build
        self.revision = build.revision
        self.entry = build.routines[build.entry]
        self._tools = tools
        self._specs: dict[ToolUse, ToolSpec] = {}

    def callee(self, use: ToolUse) -> Routine | Tool:
        return self.build.routines[use.routine] if use.routine else self._tools[use.name]

    def spec(self, use: ToolUse) -> ToolSpec:
        if use not in self._specs:
            callee = self.callee(use)
            self._specs[use] = spec_of(use, callee.description, callee.input)
        return self._specs[use]

    @property
    def served(self) -> list[str]:
        """The MCP tools that its routines declare."""
        names = (use.name for routine in self.build.routines.values() for use in routine.tools)
        return [name for name in names if name.startswith(PREFIX) and name not in self._tools]

    async def prepare(self, session: "Session") -> None:
        """Fail with all that stands in the way of any routine that the entry can reach."""
        problems, catalog = [], session.catalog
        if named := [name for name in self.served if not name.endswith("*")]:
            session.served.look(named)  # Side by side, or each silent server would cost a minute of its own.
        for routine in self.build.routines.values():
            problems += [f"{routine.file}: {problem}" for problem in await self._tool_problems(routine, session)]
            try:
                if routine.prompt:
                    problems += await unmet_requirements(routine, session.config, catalog)
                elif routine.model:
                    check_setting(routine.name, (await catalog.select(routine.model)).info, "effort", routine.effort)
            except Failure as failure:
                if failure.code != "unmet_requirement":
                    raise
                problems.append(f"{routine.file}: {routine.name} cannot run. {failure.message}")
        if problems:
            raise Failure("prepare", "\n".join(problems))

    async def _tool_problems(self, routine: Routine, session: "Session") -> list[str]:
        problems, deny = [], session.permissions.deny
        optional = {use.name for use in routine.tools if use.optional}
        for name in (use.name for use in routine.tools if not use.routine and use.name != EVERY_SERVER):
            if rule := denied_outright(deny, name):
                if name not in optional:
                    problems.append(
                        f"{name} is denied by {rule!r} under [permissions] in config.toml; drop one of them."
                    )
            elif name in self._tools:
                continue
            elif not name.startswith(PREFIX):
                near = nearest(name, self._tools)
                problems.append(f"there is no host tool {name}; {f'did you mean {near}?' if near else 'remove it.'}")
            elif not any(matches(name, own) for own in self._tools) and (why := await session.served.missing(name)):
                problems.append(why)
        return problems
