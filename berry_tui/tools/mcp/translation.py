"""The SDK's types as Berry's values."""

import re
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, TypeVar

from mcp import Client, MCPError, types

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.base.values import Json, JsonObject
from berry_tui.tools.mcp.listing import Listing, McpPrompt, McpResource, McpTool

MOST_LISTED = 1000

_FOREIGN = re.compile(r"[^A-Za-z0-9_.-]")

Item = TypeVar("Item")


async def listing_of(client: Client) -> Listing:
    offers = client.server_capabilities
    tools = await _pages(client.list_tools, "tools") if offers.tools else []
    prompts = await _optional(client.list_prompts, "prompts") if offers.prompts else []
    resources = await _optional(client.list_resources, "resources") if offers.resources else []
    return Listing(
        _by_safe_name((one.name, McpTool(one.name, one.description or "", one.input_schema)) for one in tools),
        _by_safe_name((one.name, _prompt(one)) for one in prompts),
        _by_safe_name((one.name, McpResource(one.uri, one_line(one.description or one.uri))) for one in resources),
    )


def _prompt(prompt: types.Prompt) -> McpPrompt:
    arguments = {argument.name: bool(argument.required) for argument in prompt.arguments or ()}
    return McpPrompt(prompt.name, one_line(prompt.description or ""), arguments)


async def _pages(fetch: Callable[..., Awaitable[Any]], field: str) -> list[Any]:
    items: list[Any] = []
    cursor = None
    for _ in range(MOST_LISTED):
        page = await fetch(cursor=cursor)
        items += getattr(page, field)
        if not (cursor := page.next_cursor) or len(items) >= MOST_LISTED:
            break
    return items[:MOST_LISTED]


async def _optional(fetch: Callable[..., Awaitable[Any]], field: str) -> list[Any]:
    """A server that fails to list these still has its tools."""
    try:
        return await _pages(fetch, field)
    except (MCPError, ValueError):
        return []


def _by_safe_name(items: Iterable[tuple[str, Item]]) -> dict[str, Item]:
    named: dict[str, Item] = {}
    # Names that are safe already go first, so that none is taken by another's safe form.
    for name, item in sorted(items, key=lambda pair: (bool(_FOREIGN.search(pair[0])), pair[0])):
        safe = stem = _FOREIGN.sub("_", name)[:128]
        number = 1
        while safe in named:
            safe = f"{stem}_{(number := number + 1)}"
        named[safe] = item
    return named


def value_of(result: types.CallToolResult) -> Json:
    parts = [_part(block) for block in result.content]
    if result.is_error:
        raise Failure("tool_error", "\n".join(part.get("text", "") for part in parts) or "The tool failed.")
    if result.structured_content is None:
        return _content(parts)
    if all("text" in part for part in parts):
        return result.structured_content
    # Some servers repeat their media in the structure, where a model could only read it as text.
    repeated = any(part["raw"] in str(result.structured_content) for part in parts if "raw" in part)
    return {"parts": parts if repeated else [*parts, {"data": result.structured_content}]}


def prompt_content(result: types.GetPromptResult) -> Json:
    parts = []
    for message in result.messages:
        parts += [{"text": "[The assistant's side:]"}] * (message.role != "user") + [_part(message.content)]
    return _content(parts)


def resource_content(result: types.ReadResourceResult) -> Json:
    return _content([_resource(contents) for contents in result.contents])


def _content(parts: list[JsonObject]) -> Json:
    """Text alone is a string, and anything else is native content."""
    return "\n\n".join(part["text"] for part in parts) if all("text" in part for part in parts) else {"parts": parts}


def _part(block: types.ContentBlock) -> JsonObject:
    match block:
        case types.TextContent():
            return {"text": block.text}
        case types.ImageContent() | types.AudioContent():
            return {"mediaType": block.mime_type, "raw": block.data}
        case types.EmbeddedResource():
            return _resource(block.resource)
        case types.ResourceLink():
            return {"text": f"{block.name} is at {block.uri}. {block.description or ''}".strip()}


def _resource(contents: types.TextResourceContents | types.BlobResourceContents) -> JsonObject:
    if isinstance(contents, types.TextResourceContents):
        return {"text": f"{contents.uri}:\n{contents.text}"}
    return {"mediaType": contents.mime_type or "application/octet-stream", "raw": contents.blob}
