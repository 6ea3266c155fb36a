"""The start of a conversation's first request, worked out before there is a run."""

from contextlib import suppress

from berry_tui.base.failure import Failure
from berry_tui.base.values import JsonObject
from berry_tui.language.routine import Routine
from berry_tui.models.connection import ReadsAhead, Request
from berry_tui.protocol.events import Fixed
from berry_tui.runtime.builtin.workspace import read_workspace
from berry_tui.runtime.kinds.briefing import Prefix, hidden_tools
from berry_tui.runtime.kinds.offering import selects_workspace
from berry_tui.runtime.kinds.searching import left_to_search
from berry_tui.runtime.linking import MCP_PREFIX, Linked
from berry_tui.runtime.mcp import McpServers
from berry_tui.runtime.steps.run import Stage
from berry_tui.runtime.talking.conversation import Conversation


async def first_sources(stage: Stage, mcp: McpServers, linked: Linked, routine: Routine) -> Fixed:
    """What a new conversation's instructions and tools would be made from now."""
    setup, scope = stage.setup, stage.setup.scope()
    workspace: JsonObject = {}
    if selects_workspace(routine):
        workspace = await read_workspace(setup, scope, routine, stage.activity.now(), stage.journal.notice)
    patterns = [use.name for use in routine.tools if use.name.startswith(MCP_PREFIX)]
    listed = await mcp.tools(scope, patterns) if patterns else {}
    searched = await left_to_search(setup, linked, routine, listed)
    return Fixed.of(workspace, listed, hidden_tools(linked, routine, setup, workspace), searched)


async def read_ahead(stage: Stage, mcp: McpServers, linked: Linked, model: ReadsAhead) -> None:
    """Have a model read the agent's instructions while the person types."""
    routine = linked.entry
    # The instructions may select what only a run has. Any other failure is for the first request to report.
    with suppress(Failure):
        prefix = Prefix(linked, routine, {}, await first_sources(stage, mcp, linked, routine))
        instructions, tools = prefix.for_request(model.info, Conversation())
        request = Request(routine=routine.name, input=None, instructions=instructions, messages=(), tools=tools)
        request.schema = routine.output
        await model.read_ahead(request)
