"""The tools of one position in a generator. What MCP servers offer is read once, as a step, so that it is on record."""

from berry_tui.base.values import JsonObject
from berry_tui.language.instructions import READERS
from berry_tui.language.routine import Routine, ToolUse
from berry_tui.models.connection import ToolSpec
from berry_tui.runtime.linking import MCP_PREFIX, Linked, matching_use, spec_of
from berry_tui.runtime.mcp import McpServers
from berry_tui.runtime.setup import Setup
from berry_tui.runtime.steps.call import Call
from berry_tui.tools.rules import denied_outright

LIST_TOOL = "runtime.mcp.list"


async def list_mcp_tools(call: Call, mcp: McpServers) -> JsonObject:
    """The description and input of each MCP tool that the routine's patterns match, by name."""
    if not (patterns := [use.name for use in call.routine.tools if _is_pattern(call.run.linked, use)]):
        return {}
    listed: JsonObject = await call.use(ToolUse(LIST_TOOL), patterns) if _lists(call, mcp, patterns) else {}
    return listed


def selects_workspace(routine: Routine) -> bool:
    return any(piece.source == "workspace" for piece in routine.selections)


def specs_of(linked: Linked, routine: Routine, listed: JsonObject) -> dict[ToolUse, ToolSpec]:
    """A routine's own tools, and then those of the `listed` that it asks for."""
    hidden = READERS["workspace"] if selects_workspace(routine) else ""  # Its instructions hold what it would read.
    own = [use for use in routine.tools if not _is_pattern(linked, use)]
    specs = {use: linked.spec(use) for use in own if use.name != hidden}
    if len(own) == len(routine.tools):
        return specs
    found = {name: (tool["description"], tool["input"]) for name, tool in listed.items()}
    # A program or a test can give a host tool such a name, and it then stands in for the server's.
    found |= {name: (one.description, one.input) for name, one in linked.tools.items() if name.startswith(MCP_PREFIX)}
    declared = {use.name for use in specs}
    for name, (description, input) in found.items():
        if name not in declared and (use := matching_use(routine, name)):
            specs[use] = spec_of(use, description, input)
    return specs


def not_set_up(linked: Linked, routine: Routine, setup: Setup) -> list[str]:
    """The host tools of a routine that could only fail: they lack a setting, or a rule denies every use."""
    tools = {use: linked.tools[use.name] for use in routine.tools if not use.routine and use.name in linked.tools}
    if not any(use.optional or tool.is_set_up for use, tool in tools.items()):
        return []
    scope = setup.scope()
    return [
        use.name
        for use, tool in tools.items()
        if denied_outright(scope.policy.deny, use.name)
        or (tool.is_set_up and not tool.is_set_up(setup.config, scope.environment))
    ]


def _is_pattern(linked: Linked, use: ToolUse) -> bool:
    return use.name.startswith(MCP_PREFIX) and use.name not in linked.tools


def _lists(call: Call, mcp: McpServers, patterns: list[str]) -> bool:
    """Whether the position has a step that lists MCP tools. A restored one has it only if it is on record."""
    if past := call.peek_past():
        return past.opening is not None and past.opening.name == LIST_TOOL
    scope = call.scope()
    if scope.policy.unreadable or scope.environment.missing:
        return True  # The step waits, if the person's files cannot be read or a server's secret is missing.
    mcp.report(scope, chat=call.journal.state.chat)
    return bool(mcp.reached_by(scope, patterns))
