"""Tools and calls under the names, inputs and ids that every API accepts."""

import re
import secrets
import zlib
from base64 import b32encode
from collections.abc import Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

from berry_tui.base.text import one_line
from berry_tui.base.values import Json, JsonObject
from berry_tui.models.apis.schemas import is_object, wrapped
from berry_tui.models.apis.tool_schemas import Renames, portable
from berry_tui.models.connection import CUT_OFF, Message, ToolSpec
from berry_tui.models.http import wire_json
from berry_tui.protocol.values import ToolCall

_FOREIGN = re.compile(r"[^A-Za-z0-9_-]")
_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_SHORT_ID = re.compile(r"[A-Za-z0-9]{9}")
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


def short_id(call_id: str) -> str:
    """An id of nine letters and digits, which is all that Mistral takes."""
    if _SHORT_ID.fullmatch(call_id):
        return call_id
    return b32encode(blake2b(call_id.encode(errors="replace"), digest_size=10).digest())[:9].decode()


class ToolForm(NamedTuple):
    """How one tool looks on the wire."""

    name: str
    parameters: JsonObject
    is_wrapped: bool
    """Its input is no plain object, and so is the one property `input`."""
    renames: Renames | None


@lru_cache(maxsize=2048)
def _form(name: str, encoded_schema: bytes, plain_inputs: bool) -> ToolForm:
    schema = wire_json.decode(encoded_schema)
    if takes_object := is_object(schema):
        parameters, renames = portable({"properties": {}} | schema, plain_inputs=plain_inputs)
        takes_object = is_object(parameters)  # A `const`, an `enum` or a `$ref` can make it something else.
    if not takes_object:
        parameters, renames = portable(wrapped(schema, "input"), plain_inputs=plain_inputs)
    return ToolForm(_plain_name(name), {"properties": {}} | parameters, not takes_object, renames or None)


class Toolbox:
    """The tools of one request."""

    def __init__(self, tools: Sequence[ToolSpec], *, plain_inputs: bool) -> None:
        self.by_wire_name: dict[str, ToolSpec] = {}
        self.forms: dict[str, ToolForm] = {}
        self._wire_names: dict[str, str] = {}
        unusual, key = [], f"form {plain_inputs}"
        for tool in tools:
            if key not in vars(tool):
                vars(tool)[key] = _form(tool.name, wire_json.encode(tool.input or _ANYTHING), plain_inputs)
            form = self.forms[tool.name] = vars(tool)[key]
            name = form.name
            if name in self.by_wire_name:
                name = f"{name[:55]}_{_digest(tool.name)}"
                unusual.append(name)
            if form.is_wrapped or form.renames is not None:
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
        form = self.forms.get(call.name)
        is_wrapped = not isinstance(call.input, dict) or (form and form.is_wrapped)
        arguments: JsonObject = {"input": call.input} if is_wrapped else call.input
        return form.renames.applied(arguments) if form and form.renames else arguments

    def read_call(self, call_id: str, wire_name: str, arguments: str, *, truncated: bool) -> ToolCall:
        tool = self.by_wire_name.get(wire_name)
        name = tool.name if tool else wire_name
        if truncated:
            return ToolCall(call_id, name, {}, CUT_OFF)
        try:
            value: Json = wire_json.decode(arguments) if arguments.strip() else None
        except ValueError:
            return ToolCall(call_id, name, {}, f"The arguments are not valid JSON: {one_line(arguments)}")
        form, value = self.forms.get(name), {} if value is None else value
        if form and form.renames:
            value = form.renames.applied(value, back=True)
        if form and form.is_wrapped and isinstance(value, dict) and value.keys() == {"input"}:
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
