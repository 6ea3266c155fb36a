"""What a case has instead of a model and of the world."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial

from berry_tui.authoring.cases import Case
from berry_tui.authoring.verdict import brief, fits
from berry_tui.base.failure import Failure
from berry_tui.base.values import Json
from berry_tui.models.scripted import ReplyScript
from berry_tui.runtime.builtin.define import Builtin
from berry_tui.runtime.builtin.mcp import WithMcp
from berry_tui.runtime.builtin.registry import ALL_TOOLS
from berry_tui.runtime.linking import FUNCTION_PREFIX
from berry_tui.runtime.steps.tool_step import ToolStep
from berry_tui.tools.tool import Access, Tool, ToolContext

_CONTAINED = (
    "load",
    "runtime.context.*",
    "runtime.workspace.read",
    "runtime.skills.load",
    "runtime.state.*",
    "runtime.session.*",
    "runtime.schedule.*",
    "runtime.trigger.*",
    "runtime.task.*",
    "runtime.copy.make",
    "files.merge",
    "runtime.user.*",
    "runtime.ui.*",
    "files.read",
    "files.list",
    "files.search",
)
"""Tools that reach nothing but the case's own home and workspace. Any other needs a script or a grant."""
GRANTED = ("runtime.schedule.*", "runtime.trigger.*", "files.merge")
"""The contained tools that would ask for permission. Every case is granted them."""


class CaseReplies(ReplyScript):
    def leftovers(self) -> Iterator[str]:
        for routine, unused in self._unused.items():
            if unused:
                numbers = ", ".join(str(index + 1) for index in unused)
                yield f"{routine} never asked for scripted reply {numbers}. Remove it, or check the routine's name."


class CaseTools(WithMcp):
    def __init__(self, case: Case) -> None:
        self.faults: list[str] = []
        """They fail the case even if the routine handles the error."""
        self._unused = {name: list(results) for name, results in case.tools.items()}
        self._granted = [rule.partition(":")[0] for rule in case.grants]
        real = {
            name: _confined(tool)
            for name, tool in ALL_TOOLS.items()
            if name not in case.tools and _matches(name, (*_CONTAINED, *self._granted))
        }
        super().__init__({name: real.get(name) or self._scripted(name) for name in (*ALL_TOOLS, *case.tools)})

    def __missing__(self, name: str) -> Builtin:
        """A live case has the person's MCP servers, and their rules may allow these tools."""
        served, name = super().__missing__(name), name.removeprefix(FUNCTION_PREFIX)
        return served if _matches(name, self._granted) else self._scripted(name)

    def leftovers(self) -> Iterator[str]:
        for name, unused in self._unused.items():
            if unused:
                yield f"No call to the host tool {name} took the scripted {brief(unused[0])}. Remove it."

    def _scripted(self, name: str) -> Builtin:
        real = ALL_TOOLS.get(name)
        description, input = (real.description, real.input) if real else (name, None)
        return Tool(name=name, description=description, input=input, act=partial(self._answer, name), effect="read")

    async def _answer(self, name: str, context: ToolContext, input: Json) -> Json:
        unused = self._unused.get(name, [])
        for index, result in enumerate(unused):
            if "when" not in result or fits(result["when"], input):
                del unused[index]
                if "error" in result:
                    raise Failure(result.get("code", "tool_error"), result["error"])
                return result["value"]
        self.faults.append(
            f"{name} was called with {brief(input)}, and no result is scripted for that.\n"
            f"Add one, as in `tools: {{{name}: [{{value: …}}]}}`"
            + ("." if name in self._unused else f", or use the true tool with `grants: [{name}]`.")
        )
        raise Failure("not_scripted", f"This case scripts no result for {name}.")


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _confined(tool: Builtin) -> Builtin:
    """No grant, in the case or in the person's configuration, lets a file tool leave the workspace."""
    if not (tool.name.startswith("files.") and (check := tool.access)):
        return tool

    async def access(context: ToolStep, input: Json) -> Access:
        found = await check(context, input)
        for end in filter(None, (found, found.second)):
            if end.subject.startswith("/"):
                raise Failure("refused", f"A case cannot reach {end.subject}, which is outside its workspace.")
        return found

    return replace(tool, access=access)
