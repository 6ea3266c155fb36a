"""The tools of one position in a generator. What MCP servers offer is read once, as a step, so that it is on record."""

from typing import TYPE_CHECKING

from berry_tui.language.instructions import READERS
from berry_tui.language.routine import Selection, ToolUse
from berry_tui.models.connection import ToolSpec
from berry_tui.runtime.linking import matching_use, spec_of
from berry_tui.runtime.mcp import PREFIX

if TYPE_CHECKING:
    from berry_tui.runtime.call import Call

LIST_TOOL = "runtime.mcp.list"


async def offering(call: "Call") -> dict[ToolUse, ToolSpec]:
    linked, own = call.run.linked, call.session.services.tools
    served = [use for use in call.routine.tools if use.name.startswith(PREFIX) and use.name not in own]
    selected = any(isinstance(piece, Selection) and piece.source == "workspace" for piece in call.routine.body)
    hidden = READERS["workspace"] if selected else ""  # Its instructions hold what it would read.
    specs = {use: linked.spec(use) for use in call.routine.tools if use not in served and use.name != hidden}
    if not served:
        return specs
    # A program or a test can give a host tool such a name, and it then stands in for the server's.
    found = {name: (tool.description, tool.input) for name, tool in own.items() if name.startswith(PREFIX)}
    patterns = [use.name for use in served]
    if _lists(call, patterns):
        listed = await call.use(ToolUse(LIST_TOOL), patterns)
        found = {name: (tool["description"], tool["input"]) for name, tool in listed.items()} | found
    declared = {use.name for use in specs}
    for name, (description, input) in found.items():
        if name not in declared and (use := matching_use(call.routine, name)):
            specs[use] = spec_of(use, description, input)
    return specs


def _lists(call: "Call", patterns: list[str]) -> bool:
    """Without servers there is no step. A restored position does as it did, whatever is set up now."""
    if past := call.peek_past():
        return past.opening is not None and past.opening.name == LIST_TOOL
    call.session.mcp.report(chat=call.session.state.chat)
    return bool(call.session.mcp.reached_by(patterns))
