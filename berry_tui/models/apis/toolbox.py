"""Tools and calls under the names, inputs and ids that every API accepts."""

import re
import secrets
import zlib
from collections.abc import Sequence

from berry_tui.base.text import one_line
from berry_tui.base.values import Json, JsonObject
from berry_tui.models.apis.schemas import is_object, with_items, wrapped
from berry_tui.models.connection import CUT_OFF, Message, ToolSpec
from berry_tui.models.http import wire_json
from berry_tui.protocol.values import ToolCall

_FOREIGN = re.compile(r"[^A-Za-z0-9_-]")
_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_ANYTHING = {"description": "Text, or any other JSON value"}


def _digest(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='replace')):08x}"


def _plain_name(name: str) -> str:
    plain = _FOREIGN.sub("_", name)
    if not plain[:1].isalpha() and not plain.startswith("_"):
        plain = f"_{plain}"
    return plain if len(plain) <= 64 else f"{plain[:55]}_{_digest(name)}"


def wire_id(call_id: str) -> str:
    return call_id if _ID.fullmatch(call_id) else f"{_FOREIGN.sub('_', call_id)[:31]}_{_digest(call_id)}"


def parameters_of(tool: ToolSpec) -> JsonObject:
    schema: JsonObject = with_items(tool.input or _ANYTHING)
    return {"properties": {}} | schema if is_object(schema) else wrapped(schema, "input")


class Toolbox:
    """The tools of one request."""

    def __init__(self, tools: Sequence[ToolSpec]) -> None:
        self.by_wire_name: dict[str, ToolSpec] = {}
        self._wire_names: dict[str, str] = {}
        self._wrapped: set[str] = set()
        unusual = []
        for tool in tools:
            if "plain" not in vars(tool):
                vars(tool)["plain"] = (_plain_name(tool.name), is_object(tool.input))
            name, takes_object = vars(tool)["plain"]
            if name in self.by_wire_name:
                name = f"{name[:55]}_{_digest(tool.name)}"
                unusual.append(name)
            if not takes_object:
                self._wrapped.add(tool.name)
                unusual.append(tool.name)
            self.by_wire_name[name] = tool
            self._wire_names[tool.name] = name
        self.signature = " ".join(unusual)
        """Toolboxes with the same signature write any call in the same way."""

    def wire_name(self, name: str) -> str:
        return self._wire_names.get(name) or _plain_name(name)

    def arguments(self, call: ToolCall) -> JsonObject:
        if call.fault:
            return {}
        return call.input if isinstance(call.input, dict) and call.name not in self._wrapped else {"input": call.input}

    def read_call(self, call_id: str, wire_name: str, arguments: str, *, truncated: bool) -> ToolCall:
        tool = self.by_wire_name.get(wire_name)
        name = tool.name if tool else wire_name
        if truncated:
            return ToolCall(call_id, name, {}, CUT_OFF)
        try:
            value: Json = wire_json.decode(arguments) if arguments.strip() else None
        except ValueError:
            return ToolCall(call_id, name, {}, f"The arguments are not valid JSON: {one_line(arguments)}")
        if value is None:
            value = {}
        elif name in self._wrapped and isinstance(value, dict) and value.keys() == {"input"}:
            value = value["input"]
        return ToolCall(call_id, name, value)


def unique_ids(given: Sequence[str], earlier: Sequence[Message]) -> list[str]:
    """The ids of a reply's calls, with a new one for each that is missing or that the conversation has used."""
    used = {part.id for message in earlier for part in message.parts if type(part) is ToolCall} if given else set()
    ids = []
    for call_id in given:
        ids.append(call_id if call_id and call_id not in used else f"call_{secrets.token_hex(8)}")
        used.add(ids[-1])
    return ids
