"""MCP servers' tools as host tools."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from functools import partial

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.base.values import Json, JsonObject
from berry_tui.language.schemas import contract
from berry_tui.protocol.events import Purpose, Requested
from berry_tui.protocol.values import Choice
from berry_tui.protocol.work import AGENT_TURN
from berry_tui.runtime.builtin.define import STRING, Builtin, builtin, part_of
from berry_tui.runtime.builtin.functions import FUNCTION_TOOL
from berry_tui.runtime.builtin.looking import LOOK
from berry_tui.runtime.builtin.planning import PLAN_TOOL
from berry_tui.runtime.builtin.tool_search import TOOL_SEARCH
from berry_tui.runtime.kinds.offering import LIST_TOOL
from berry_tui.runtime.linking import FUNCTION_PREFIX, MCP_PREFIX
from berry_tui.runtime.mcp import McpServers, split_name
from berry_tui.runtime.steps.requests import ask
from berry_tui.runtime.steps.tool_step import ToolStep
from berry_tui.tools.mcp.listing import FORGOTTEN, Question
from berry_tui.tools.mcp.results import value_for_code, value_for_model
from berry_tui.tools.mcp.servers import Server
from berry_tui.tools.tool import Access, Tool


class WithMcp(dict[str, Builtin]):
    """Host tools in which any `mcp.` name can be looked up. Its server knows whether it exists and what it takes."""

    def __init__(self, tools: Mapping[str, Builtin]) -> None:
        super().__init__(tools)
        self.update({tool.name: tool for tool in (_LIST, LOOK, PLAN_TOOL, TOOL_SEARCH)})  # No routine can list these.

    def __missing__(self, name: str) -> Builtin:
        if name.startswith(FUNCTION_PREFIX):
            return FUNCTION_TOOL
        if name == AGENT_TURN:
            from berry_tui.runtime.other_agents.turn_tool import TURN_TOOL

            return TURN_TOOL
        if not name.startswith(MCP_PREFIX):
            raise KeyError(name)
        description = "Tools of an MCP server. From now on they are offered with their inputs."
        return Tool(
            name=name,
            description=description,
            input=_ARGUMENTS,
            act=_call,
            effect="outside",
            access=_access,
            says_it_changes=_changes,
        )


def _changes(step: ToolStep) -> bool:
    name, short = split_name(step.started.name)
    server = part_of(step, McpServers).servers(step.caller.scope()).get(name)
    tool = server and server.listing and server.listing.tools.get(short)
    # After a restart the list may not be there yet.
    return tool.changes if tool else True


async def _access(step: ToolStep, input: Json) -> Access:
    server, tool = split_name(step.started.name)
    part_of(step, McpServers).server(step.scope, server)
    detail = json.dumps(input, ensure_ascii=False, indent=2) if input else ""
    return Access(True, summary=f"use {tool} of the MCP server {server}", detail=detail, detail_language="json")


async def _with_sign_in(step: ToolStep, server: Server, wanted: bool, send: Callable[[], Awaitable[Json]]) -> Json:
    if not server.may_sign_in:
        return await send()
    from berry_tui.runtime.builtin.mcp_sign_in import with_sign_in

    return await with_sign_in(step, server, wanted, send)


async def _call(step: ToolStep, input: Json) -> Json:
    server = part_of(step, McpServers).server(step.scope, split_name(step.started.name)[0])
    return await _with_sign_in(step, server, True, partial(_send_to_any_connection, step, input))


async def _send_to_any_connection(step: ToolStep, input: Json) -> Json:
    try:
        return await _send(step, input)
    except Failure as failure:
        if failure.code != FORGOTTEN:
            raise
    return await _send(step, input)


async def _send(step: ToolStep, input: Json) -> Json:
    name, short = split_name(step.started.name)
    server = part_of(step, McpServers).server(step.scope, name)
    connection = await server.connected(lambda: step.scope.environment.for_children)
    if not (tool := server.listing and server.listing.tools.get(short)):
        reason = server.listing and server.listing.why_not(short)
        what = f"has a tool {short} that cannot be used: {reason}" if reason else f"has no tool {short} now"
        raise Failure("unknown_tool", f"The MCP server {name} {what}.")
    result = await connection.call(tool.name, input or {}, _Caller(step, name))
    # A PromptForge prompt gets an MCP result only as quoted text for its model.
    read_by_model = step.routine.model or step.routine.prompt
    return value_for_model(result) if read_by_model else value_for_code(result)


class _Caller:
    def __init__(self, step: ToolStep, server: str) -> None:
        self._step = step
        self._server = server
        self._one_question = asyncio.Lock()
        self.session = step.journal.state.id

    def notice(self, text: str) -> None:
        self._step.journal.notice(text)

    def progress(self, text: str) -> None:
        self._step.report(text)

    async def elicit(self, question: Question) -> JsonObject | None:
        step = self._step
        async with self._one_question:
            # The server cannot wait for a later `berry resume`, since it ends with this process.
            if not step.running or not (step.run.audience.attended or step.run.purpose is Purpose.CHAT):
                return None
            step.answer = None
            asking = step.run.activity.spawn(self._ask(self._request(question)))
            try:
                await asyncio.shield(asking)
            finally:
                # The server may have stopped waiting. The call goes on all the same.
                step.wake()
                asking.cancel()
                if not step.journal.closed:
                    step.journal.withdraw(step.id)
            answer = step.answer
            if not answer or answer.status != "answered" or answer.value == "no":
                return None
            return answer.value if isinstance(answer.value, dict) else {}

    async def _ask(self, request: Requested) -> None:
        if self._step.running:
            await ask(self._step, request)

    def _request(self, question: Question) -> Requested:
        request = Requested(self._step.id, f"the MCP server {self._server}", question.message)
        if question.url:
            request.prompt += f"\n\nOpen this address in your browser, if you trust it:\n{one_line(question.url, 8000)}"
            request.choices = (Choice("yes", "I have done that"), Choice("no", "No"))
        elif question.schema and question.schema.get("properties"):
            contract(question.schema).violation({})  # A schema that cannot be used fails before anyone is asked.
            request.schema = question.schema
        else:
            request.choices = (Choice("yes", "Yes"), Choice("no", "No"))
        return request


async def _may_list(step: ToolStep, patterns: Json) -> Access:
    part_of(step, McpServers).check_secrets(step.scope, patterns)
    return Access()


async def _list(step: ToolStep, patterns: Json) -> Json:
    return await part_of(step, McpServers).tools(step.scope, patterns, partial(_with_sign_in, step))


_ARGUMENTS: JsonObject = {"type": ["object", "null"]}
_PATTERNS: JsonObject = {"type": "array", "items": STRING}
_LIST = replace(builtin(LIST_TOOL, "List the MCP tools that these names match.", _PATTERNS, _list), access=_may_list)
