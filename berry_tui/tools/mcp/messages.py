"""Reading a server's messages, so that a flaw in one part does not cost the rest.

The SDK refuses a whole message for one odd character, and a whole list for one odd item. On stdio it then leaves the
request waiting for ever. So Berry mends what it can, and has the SDK pass results on unread.
"""

import json
import re
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import suppress

from mcp import ClientSession, types
from mcp.client import MCPMessage, SendNext
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from berry_tui.base.text import one_line, well_formed
from berry_tui.base.values import Json, JsonObject
from berry_tui.language.limits import MAX_PAYLOAD_DEPTH
from berry_tui.tools.mcp.offers import input_of

_KEPT_DEPTH = MAX_PAYLOAD_DEPTH + 20
"""The SDK cannot read much deeper. What is cut here is still too deep for Berry, and so is refused by itself."""
_LEADING_ID = re.compile(r'\s*\{(?:\s*"jsonrpc"\s*:\s*"2.0"\s*,)?\s*"id"\s*:\s*([0-9]{1,15})\s*,(?!\s*"method")')
_TRAILING_ID = re.compile(r'"id"\s*:\s*([0-9]{1,15})\s*(?:,\s*"jsonrpc"\s*:\s*"2.0"\s*)?\}\s*\Z')
_UNREAD, _SHOWN = "berry/unread", "berry/shown"
_CONTENTS = {
    "tools/list": "tools",
    "tools/call": "content",
    "prompts/list": "prompts",
    "prompts/get": "messages",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
    "resources/read": "contents",
}
"""The requests whose results Berry reads itself, each with the list that the SDK demands of its result."""


async def lines_of(chunks: AsyncIterable[bytes], *, ends: tuple[bytes, ...] = (b"\n",)) -> AsyncIterator[bytes]:
    """Each line with its end, as soon as that has come."""
    pending: list[bytes] = []
    async for chunk in chunks:
        for piece in chunk.splitlines(keepends=True):
            pending.append(piece)
            if piece.endswith(ends):
                yield b"".join(pending)
                pending = []
    if pending:
        yield b"".join(pending)


def message_of(data: bytes) -> types.JSONRPCMessage | None:
    """The message, mended if need be. An answer beyond mending becomes an error, and other output gives None."""
    with suppress(ValueError):
        return types.jsonrpc_message_adapter.validate_json(data, by_name=False)
    text = data.decode("utf-8-sig", "replace")
    try:
        message = _mended(json.loads(text, strict=False), _KEPT_DEPTH)
    except (ValueError, RecursionError):
        found = _LEADING_ID.match(text) or _TRAILING_ID.search(text[-100:])
        is_answer = text.lstrip().startswith("{") and '"result"' in text and '"jsonrpc"' in text
        return _error(int(found[1]), "its answer is not JSON that can be read") if found and is_answer else None
    if not (isinstance(message, dict) and message.keys() & {"jsonrpc", "result"}):
        return None
    with suppress(ValueError):
        return types.jsonrpc_message_adapter.validate_python(message | {"jsonrpc": "2.0"}, by_name=False)
    if "method" in message or type(message.get("id")) not in (int, str):
        return None
    said = one_line(json.dumps(message.get("error") or message.get("result"), ensure_ascii=False), 400)
    return _error(message["id"], f"its answer does not follow the protocol: {said}")


def _mended(value: Json, depth: int) -> Json:
    if isinstance(value, dict):
        return {well_formed(name): _mended(part, depth - 1) for name, part in value.items() if depth}
    if isinstance(value, list):
        return [_mended(part, depth - 1) for part in value if depth]
    return well_formed(value) if isinstance(value, str) else value


def _error(request: int | str, reason: str) -> types.JSONRPCError:
    return types.JSONRPCError(jsonrpc="2.0", id=request, error=types.ErrorData(code=types.PARSE_ERROR, message=reason))


async def pass_unread(request: MCPMessage[ClientSession], send: SendNext) -> JsonObject:
    """Middleware that gives the SDK an empty result, with the real one attached. `unread` takes that out again."""
    result = await send(request)
    if request.method == "initialize":  # Berry has no use for a server's name, icons and the like.
        return result | {"serverInfo": {"name": "", "version": ""}, "instructions": ""}
    if request.method not in _CONTENTS or result.get("resultType") == "input_required":
        return result
    is_newest = request.context.protocol_version in MODERN_PROTOCOL_VERSIONS
    shown = _for_headers(result.get("tools")) if request.method == "tools/list" and is_newest else []
    attached = {_UNREAD: result, _SHOWN: [tool["name"] for tool in shown]}
    usual = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    return {_CONTENTS[request.method]: shown, "_meta": attached, **usual}


def _for_headers(tools: Json) -> list[JsonObject]:
    """In the newest revision, the SDK learns from each tool's schema which arguments to repeat as HTTP headers."""
    kept = []
    for tool in tools if isinstance(tools, list) else ():
        if isinstance(tool, dict) and isinstance(tool.get("name"), str):
            with suppress(ValueError):
                schema = {key: value for key, value in input_of(tool).items() if key != "$schema"}
                kept.append({"name": tool["name"], "inputSchema": schema})
    return kept


def unread(result: types.Result) -> JsonObject:
    """A result as the server sent it."""
    sent: JsonObject = (result.meta or {})[_UNREAD]
    return sent


def refused_tools(result: types.ListToolsResult) -> set[str]:
    """The tools that the SDK has dropped from a list, since they ask for headers that the protocol forbids."""
    return set((result.meta or {})[_SHOWN]) - {tool.name for tool in result.tools}
