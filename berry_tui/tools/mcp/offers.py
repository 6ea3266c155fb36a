"""Reading the lists of a server's tools, prompts and resources. An item that cannot be used costs only itself."""

import re
from collections.abc import Callable, Collection, Iterable
from typing import TypeVar

from mcp.shared.uri_template import UriTemplate

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.base.values import Json, JsonObject, to_json
from berry_tui.language.schemas import check_payload
from berry_tui.tools.mcp.listing import LeftOut, McpPrompt, McpResource, McpTemplate, McpTool

MOST_LISTED = 1000
LARGEST_TOOL_CHARACTERS = 200_000
"""A tool's description and schema are in every request, so a larger one would keep the agent from working at all."""

_FOREIGN = re.compile(r"[^A-Za-z0-9_.-]")

Item = TypeVar("Item")


def read_list(items: Iterable[Json], read: Callable[[JsonObject], Item]) -> tuple[dict[str, Item], list[LeftOut]]:
    """The items by their safe names, and those that are left out. `read` says what is wrong by a ValueError."""
    found: dict[str, tuple[str, Item]] = {}
    left_out = []
    for number, item in enumerate(items, 1):
        fields = item if isinstance(item, dict) else {}
        address = _text(fields, "uri") or _text(fields, "uriTemplate")
        name = _text(fields, "name") or address
        try:
            if not name:
                raise ValueError("it has no name")
            # Resources may share a name. Of two tools or prompts that do, only one can be reached.
            found.setdefault(address or name, (name, read(fields)))
        except ValueError as error:
            left_out.append(LeftOut(_safe(name) or f"number {number}", str(error)))
    return _by_safe_name(found.values()), left_out


def tool_of(tool: JsonObject, refused: Collection[str]) -> McpTool:
    """`refused` names the tools that the SDK will not call."""
    match tool:
        case {"execution": {"taskSupport": "required"}}:
            raise ValueError("it runs only as an MCP task, and Berry has none")
    hints = tool.get("annotations")
    described = isinstance(hints, dict) and ("readOnlyHint" in hints or "destructiveHint" in hints)
    changes = described and not tool["annotations"].get("readOnlyHint")
    read = McpTool(_name(tool), _text(tool, "description"), input_of(tool), changes)
    if read.name in refused:
        raise ValueError("its schema uses x-mcp-header in a way that the protocol forbids")
    if len(read.description) + len(to_json(read.input)) > LARGEST_TOOL_CHARACTERS:
        raise ValueError(f"its description and schema are longer than {LARGEST_TOOL_CHARACTERS:,} characters")
    return read


def input_of(tool: JsonObject) -> JsonObject:
    """A tool's input schema. Arguments are always an object, so a schema need not say so."""
    schema = tool.get("inputSchema")
    schema = {} if schema is None or schema is True else schema
    if not isinstance(schema, dict):
        raise ValueError("its inputSchema is not a JSON Schema")
    if (kinds := schema.get("type") or "object") != "object" and not (isinstance(kinds, list) and "object" in kinds):
        raise ValueError(f"its input has the type {one_line(to_json(kinds), 40)}, and arguments must be an object")
    try:
        check_payload([[schema]])  # It is recorded two levels down, in the list of an agent's tools.
    except Failure:
        raise ValueError("its inputSchema is too deep or too large") from None
    return schema | {"type": "object"}


def prompt_of(prompt: JsonObject) -> McpPrompt:
    listed = prompt.get("arguments") or []
    if not (isinstance(listed, list) and all(isinstance(one, dict) and _text(one, "name") for one in listed)):
        raise ValueError("its arguments are not a list in which each has a name")
    arguments = {one["name"]: one.get("required") in (True, "true") for one in listed}
    return McpPrompt(_name(prompt), one_line(_text(prompt, "description")), arguments)


def resource_of(resource: JsonObject) -> McpResource:
    if not (uri := _text(resource, "uri")):
        raise ValueError("it has no uri")
    return McpResource(uri, one_line(_text(resource, "description") or uri))


def template_of(template: JsonObject) -> McpTemplate:
    if not (text := _text(template, "uriTemplate")):
        raise ValueError("it has no uriTemplate")
    try:
        variables = UriTemplate.parse(text).variables
    except ValueError as error:
        raise ValueError(f"its uriTemplate cannot be used: {one_line(str(error), 200)}") from None
    arguments = {one.name: one.operator not in ("?", "&") for one in variables}
    return McpTemplate(text, one_line(_text(template, "description") or text), arguments)


def uri_of(template: McpTemplate, values: dict[str, str]) -> str:
    """An argument that stands for a list takes its items with slashes between them in a path, or else with commas."""
    parsed = UriTemplate.parse(template.uri_template)
    marks = {one.name: "/" if one.operator == "/" else "," for one in parsed.variables if one.explode}
    return parsed.expand({name: text.split(marks[name]) if name in marks else text for name, text in values.items()})


def _text(item: JsonObject, key: str) -> str:
    return value if isinstance(value := item.get(key), str) else ""


def _name(item: JsonObject) -> str:
    if not (name := _text(item, "name")):
        raise ValueError("it has no name")
    return name


def _safe(name: str) -> str:
    return _FOREIGN.sub("_", name[:128])


def _by_safe_name(items: Iterable[tuple[str, Item]]) -> dict[str, Item]:
    named: dict[str, Item] = {}
    # Names that are safe already go first, so that none is taken by another's safe form.
    for name, item in sorted(items, key=lambda pair: (bool(_FOREIGN.search(pair[0])), pair[0])):
        safe = stem = _safe(name)
        number = 1
        while safe in named:
            safe = f"{stem}_{(number := number + 1)}"
        named[safe] = item
    return named
