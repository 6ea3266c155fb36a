"""The tools of one position in a generator. What MCP servers offer is read once, as a step, so that it is on record."""

from berry_tui.language.instructions import READERS
from berry_tui.language.routine import Selection, ToolUse
from berry_tui.models.connection import ToolSpec
from berry_tui.runtime.linking import MCP_PREFIX, matching_use, spec_of
from berry_tui.runtime.mcp import McpServers
from berry_tui.runtime.steps.call import Call

LIST_TOOL = "runtime.mcp.list"


async def offering(call: Call, mcp: McpServers) -> dict[ToolUse, ToolSpec]:
    linked, own = call.run.linked, call.run.linked.tools
    of_servers = [use for use in call.routine.tools if use.name.startswith(MCP_PREFIX) and use.name not in own]
    selected = any(isinstance(piece, Selection) and piece.source == "workspace" for piece in call.routine.body)
    hidden = READERS["workspace"] if selected else ""  # Its instructions hold what it would read.
    specs = {use: linked.spec(use) for use in call.routine.tools if use not in of_servers and use.name != hidden}
    if not of_servers:
        return specs
    # A program or a test can give a host tool such a name, and it then stands in for the server's.
    found = {name: (tool.description, tool.input) for name, tool in own.items() if name.startswith(MCP_PREFIX)}
    patterns = [use.name for use in of_servers]
    if _lists(call, mcp, patterns):
        listed = await call.use(ToolUse(LIST_TOOL), patterns)
        found = {name: (tool["description"], tool["input"]) for name, tool in listed.items()} | found
    declared = {use.name for use in specs}
    for name, (description, input) in found.items():
        if name not in declared and (use := matching_use(call.routine, name)):
            specs[use] = spec_of(use, description, input)
    return specs


def _lists(call: Call, mcp: McpServers, patterns: list[str]) -> bool:
    """Whether the position has a step that lists MCP tools. A restored one has it only if it is on record."""
    if past := call.peek_past():
        return past.opening is not None and past.opening.name == LIST_TOOL
    scope = call.scope()
    if scope.policy.unreadable or scope.environment.missing:
        return True  # The step waits, if the person's files cannot be read or a server's secret is missing.
    mcp.report(scope, chat=call.journal.state.chat)
    return bool(mcp.reached_by(scope, patterns))
