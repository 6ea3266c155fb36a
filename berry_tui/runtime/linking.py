"""A build joined to this process's host tools, and the check that it can run before any inference."""

from collections.abc import Mapping

from berry_tui.base.config import Config
from berry_tui.base.failure import Failure
from berry_tui.base.text import nearest
from berry_tui.language.build import Build
from berry_tui.language.routine import Routine, ToolUse
from berry_tui.models.catalog import Catalog
from berry_tui.models.connection import ToolSpec
from berry_tui.runtime.inference import check_setting
from berry_tui.runtime.policy import denied_outright
from berry_tui.tools.tool import Tool

_ASYNC = " It runs in the background: you get a receipt at once, and its result later as a new message."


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
            self._specs[use] = ToolSpec(use.name, callee.description + _ASYNC * use.is_async, callee.input)
        return self._specs[use]

    async def prepare(self, config: Config, catalog: Catalog) -> None:
        """Fail with all that stands in the way of any routine that the entry can reach."""
        problems = []
        for routine in self.build.routines.values():
            problems += [f"{routine.file}: {problem}" for problem in self._tool_problems(routine, config)]
            try:
                if routine.model:
                    check_setting(routine.name, (await catalog.select(routine.model)).info, "effort", routine.effort)
            except Failure as failure:
                if failure.code != "unmet_requirement":
                    raise
                problems.append(f"{routine.file}: {routine.name} cannot run. {failure.message}")
        if problems:
            raise Failure("prepare", "\n".join(problems))

    def _tool_problems(self, routine: Routine, config: Config) -> list[str]:
        problems = []
        for name in (use.name for use in routine.tools if not use.routine):
            if name not in self._tools:
                near = nearest(name, self._tools)
                problems.append(f"there is no host tool {name}; {f'did you mean {near}?' if near else 'remove it.'}")
            elif rule := denied_outright(config.permissions.deny, name):
                problems.append(f"{name} is denied by {rule!r} under [permissions] in config.toml; drop one of them.")
        return problems
