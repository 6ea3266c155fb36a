"""Tools that a model finds by search, since listing them would take too much of its window.

They are called through one more tool, so that finding one leaves the start of each request as it was.
"""

import json
import re
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress

from msgspec.structs import replace

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.base.values import JsonObject, fields, to_json
from berry_tui.language.routine import Routine
from berry_tui.models.connection import ToolSpec
from berry_tui.protocol.events import Fixed
from berry_tui.protocol.values import ToolCall
from berry_tui.runtime.kinds.offering import specs_of
from berry_tui.runtime.linking import MCP_PREFIX, Linked
from berry_tui.runtime.setup import Setup
from berry_tui.runtime.talking.window import tool_bytes

LISTED_BYTES = 40_000
"""The most that MCP tools and found workers take of a request, however large the model's window."""
FOUND_TOOLS = 5
NAMED_CHARACTERS = 2000

SEARCH = ToolSpec(
    "runtime.tools.search",
    "Find more tools and workers by what they do, with their inputs.",
    fields(
        search={"type": "string", "description": "A few words, or a name."},
        offset={"type": "integer", "minimum": 0, "description": "How many of those found to pass over."},
    ),
)
CALL = ToolSpec(
    "runtime.tools.call",
    f"Call a tool that {SEARCH.name} has found.",
    fields(["name"], name={"type": "string"}, input={"type": "string", "description": "Its input, as JSON."}),
)


async def _room_for_tools(setup: Setup, routine: Routine) -> int:
    """In bytes: about a tenth of the model's window."""
    with suppress(Failure):  # The request that needs the model says what is wrong.
        if routine.model and (context := (await setup.select(routine.model)).info.context):
            return min(context * 2 // 5, LISTED_BYTES)
    return LISTED_BYTES


def _group(name: str) -> str:
    return f"the MCP server {name.split('.')[1]}" if name.startswith(MCP_PREFIX) else "workers"


async def left_to_search(
    setup: Setup, linked: Linked, routine: Routine, listed: JsonObject, before: Fixed | None = None
) -> tuple[str, ...]:
    """The names of the tools that do not fit. A server's tools go together, and the smallest servers are listed.

    `before` is what the conversation's requests have started with. Its MCP tools stay listed, or searched.
    """
    workers = {use.name for use in routine.tools if use.routine and linked.build.routines[use.routine].found}
    # A routine that chooses its tools for each decision must have them in its request.
    if routine.configure or not (listed or workers):
        return ()
    unnamed = workers | (listed.keys() - {use.name for use in routine.tools})
    tools = specs_of(linked, routine, listed).items()
    optional = {use.name: tool_bytes(spec) for use, spec in tools if use.name in unnamed and not use.address}
    searched = set(before.searched if before else ())
    shown = before.listed.keys() - searched if before else set()
    room = await _room_for_tools(setup, routine) - sum(size for name, size in optional.items() if name in shown)
    groups: dict[str, list[str]] = defaultdict(list)
    for name in optional.keys() - {*shown, *searched}:
        groups[_group(name)].append(name)
    left = [name for name in searched if name in optional]
    for size, names in sorted((sum(optional[name] for name in names), sorted(names)) for names in groups.values()):
        room -= size
        left += names * (room < 0)
    return tuple(sorted(left))


def search_tools(searched: Collection[str]) -> list[ToolSpec]:
    """The tools that stand for those which a model is not shown. The first names as many of them as fit."""
    groups: dict[str, list[str]] = defaultdict(list)
    for name in searched:
        groups[_group(name)].append(name.split(".", 2)[-1])
    each = max(NAMED_CHARACTERS // max(len(groups), 1), 40)
    lines = [f"- {group} ({len(names)}): {one_line(', '.join(names), each)}" for group, names in groups.items()]
    description = "\n".join([f"{SEARCH.description} You have these besides the listed ones:", *lines])
    return [ToolSpec(SEARCH.name, description, SEARCH.input), CALL] * bool(lines)


def found_tools(tools: list[ToolSpec], search: str, offset: int) -> str:
    """One page of the tools that have any of the words, those with the most first. No words find them all."""
    words = set(re.findall(r"[^\W_]+", search.casefold()))

    def score(tool: ToolSpec) -> int:
        name, about = tool.name.casefold(), tool.description.casefold()
        exact = 10 * name.endswith(search.strip().casefold())
        return exact + sum(2 * (word in name) + (word in about) for word in words)

    found = sorted(filter(score, tools), key=score, reverse=True)[offset:]
    page = [f"{tool.name}: {tool.description}\nInput: {to_json(tool.input)}" for tool in found[:FOUND_TOOLS]]
    if not page:
        return "No tool was found. An empty `search` lists them all."
    more = f" There are {len(found) - len(page)} more. For those, give `offset` {offset + len(page)}."
    return "\n\n".join([*page, f"Call one with {CALL.name}." + more * (len(found) > len(page))])


def as_called(asked: ToolCall, searched: Collection[str]) -> ToolCall:
    """The call that a model means, if it has made that through `CALL`."""
    if searched and asked.name == CALL.name and isinstance(asked.input, dict) and not asked.fault:
        input = asked.input.get("input") or {}
        with suppress(ValueError, RecursionError):
            input = json.loads(input) if isinstance(input, str) else input
        asked = replace(asked, name=str(asked.input.get("name")), input=input)
    return asked
