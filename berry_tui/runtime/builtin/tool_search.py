"""The tool with which a model finds those of its tools that are not listed."""

from berry_tui.base.values import Json
from berry_tui.runtime.builtin.define import builtin
from berry_tui.runtime.kinds.offering import specs_of
from berry_tui.runtime.kinds.searching import SEARCH, found_tools
from berry_tui.runtime.steps.tool_step import ToolStep


async def _search(step: ToolStep, input: Json) -> Json:
    conversation = step.caller.conversation
    assert conversation
    assert conversation.fixed
    searched = set(conversation.fixed.searched)
    tools = specs_of(step.run.linked, step.routine, conversation.fixed.listed).values()
    found = [tool for tool in tools if tool.name in searched]
    return found_tools(found, input.get("search", ""), int(input.get("offset", 0)))


TOOL_SEARCH = builtin(SEARCH.name, SEARCH.description, SEARCH.input or {}, _search)
