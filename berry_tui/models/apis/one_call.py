"""Tool calls for a small model, which tends to describe a call instead of making it.

The server's grammar holds each reply to one JSON object: a call, or the answer in the form of one. The instructions
list the tools, and earlier calls are written in the same form. The rest of Berry sees ordinary text and calls.
"""

import json
import re
from collections.abc import Sequence
from typing import Literal

from msgspec import structs

from berry_tui.base.values import Json, JsonObject, as_text
from berry_tui.models.apis.messages import NOTHING, alternating, images_of
from berry_tui.models.apis.toolbox import Toolbox, unique_ids
from berry_tui.models.connection import Message, OnDelta, Part, Reply, Request, Text, ToolResult, ToolSpec
from berry_tui.models.content import native_parts, quoted
from berry_tui.protocol.values import ToolCall

_HOW = """\
Each reply of yours is one JSON object that calls one tool: {"tool": "NAME", "input": {...}}
The tools:"""
_ANSWER = ToolSpec(
    "answer",
    "Reply to the person and end your turn. It changes nothing, so use it only when no work is left.",
    {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
)
_OPENING = '{"tool":"'
_CALL = re.compile(r'\s*\{\s*"tool"\s*:\s*"([\w-]+)"\s*,\s*"input"\s*:\s*')
_TEXT = re.compile(r'\{\s*"text"\s*:\s*"')
# Half of a surrogate pair waits for what follows it.
_WHOLE_CHARACTERS = re.compile(
    r'(?:[^"\\]|\\["\\/bfnrt]|\\u(?![dD][89abAB].{2}(?:\\(?:u.{0,3})?)?$)[0-9a-fA-F]{4}|(?!))*+'
)


class OneCall:
    """One request in that form, and the reading of its reply."""

    def __init__(self, request: Request, on_delta: OnDelta) -> None:
        toolbox = self._toolbox = Toolbox(request.tools, plain_inputs=False)
        self._answer = answer = _ANSWER.name
        while self._answer in toolbox.by_wire_name:
            self._answer = answer = f"final_{answer}"
        self._earlier = request.messages
        self._on_delta = on_delta
        self._unread = ""
        self._said: list[str] = []
        self._state: Literal["opening", "prose", "calling", "saying", "said"] = "opening"
        lines, allowed = [], []
        for name, tool in toolbox.by_wire_name.items():
            lines.append(_listed(name, parameters := toolbox.forms[tool.name].parameters, tool.description))
            if (request.allowed is None or tool.name in request.allowed) and tool.name not in request.shunned:
                allowed.append(_reply_schema(name, parameters))
        assert _ANSWER.input
        lines.append(_listed(answer, _ANSWER.input, _ANSWER.description))
        if request.expected == "answer":
            allowed = []
        if not (request.expected == "call" and allowed):
            allowed.append(_reply_schema(answer, _ANSWER.input))
        self.request = structs.replace(
            request,
            # What differs from one folder to the next comes last, so that a server can reuse what it has read.
            instructions="\n".join([_HOW, *lines, "", request.instructions]).rstrip(),
            messages=alternating(_in_words(request.messages, toolbox, answer)),
            tools=(),
            allowed=None,
            grammar={"anyOf": allowed},
        )

    def on_delta(self, text: str, reasoning: str) -> None:
        """Pass on an answer's words as they come, and nothing of the JSON around them."""
        if (words := self._words_in(text)) or reasoning:
            self._said.append(words)
            self._on_delta(words, reasoning)

    def _words_in(self, text: str) -> str:
        if self._state == "prose":
            return text
        self._unread += text
        if self._state == "opening":
            if not _OPENING.startswith("".join(self._unread.split())[: len(_OPENING)]):
                self._state = "prose"
                return self._unread
            if (call := _CALL.match(self._unread)) and call[1] != self._answer:
                self._state = "calling"
            elif call and (opened := _TEXT.match(self._unread, call.end())):
                self._state, self._unread = "saying", self._unread[opened.end() :]
        if self._state != "saying" or not (whole := _WHOLE_CHARACTERS.match(self._unread)):
            return ""
        self._unread = self._unread[whole.end() :]
        if self._unread.startswith('"'):
            self._state = "said"
        return str(json.loads(f'"{whole[0]}"', strict=False))

    def read(self, reply: Reply) -> Reply:
        """The reply with its call, if it has one. A server that ignored the grammar is taken at its word."""
        reply.text = "".join(self._said)
        calls = [(call.name, as_text(call.input), call.fault) for call in reply.calls]
        if self._state == "calling" and (call := _CALL.match(self._unread)):
            calls.append((call[1], self._unread[call.end() :].rstrip().removesuffix("}"), ""))
        ids = unique_ids([""] * len(calls), self._earlier)
        reply.calls = ()
        for call_id, (name, input, fault) in zip(ids, calls, strict=True):
            read = self._toolbox.read_call(call_id, name, input, truncated=reply.truncated)
            reply.calls += (structs.replace(read, fault=fault or read.fault),)
        return reply


def _reply_schema(tool: str, parameters: JsonObject) -> JsonObject:
    properties = {"tool": {"type": "string", "enum": [tool]}, "input": _closed(parameters)}
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _closed(parameters: JsonObject) -> JsonObject:
    return {"additionalProperties": not parameters["properties"]} | parameters


def _listed(name: str, parameters: JsonObject, description: str) -> str:
    required = parameters.get("required", ())
    inputs = (key + "?" * (key not in required) + _shape(one) for key, one in parameters["properties"].items())
    return f"- {name}({', '.join(inputs)}): {description}"


def _shape(schema: Json) -> str:
    """What the model must know of an input. The grammar sees to its type."""
    if not isinstance(schema, dict):
        return ""
    values = " | ".join(map(_dumped, schema.get("enum", ())))
    kind = values or (schema.get("type") if schema.get("type") not in (None, "string") else "")
    return f": {kind}" * bool(kind) + f" ({schema.get('description')})" * ("description" in schema)


def _dumped(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False)


def _in_words(messages: Sequence[Message], toolbox: Toolbox, answer: str) -> list[Message]:
    """The conversation with no calls or results but as text. Several calls of another model become one each."""
    written: list[Message] = []
    for at, message in enumerate(messages):
        if message.role == "user":
            written.append(message)
        elif message.role == "assistant":
            said = "\n\n".join(part.text for part in message.parts if isinstance(part, Text))
            calls = [part for part in message.parts if isinstance(part, ToolCall)]
            if not calls:
                written.append(Message("assistant", (Text(_dumped({"tool": answer, "input": {"text": said}})),)))
            following = messages[at + 1].parts if calls else ()
            for call, result in zip(calls, (one for one in following if isinstance(one, ToolResult)), strict=True):
                name = toolbox.wire_name(call.name)
                reply = {"tool": name, "input": toolbox.arguments(call)}
                written += [Message("assistant", (Text(_dumped(reply)),)), Message("user", _result(name, result))]
    return written


def _result(name: str, result: ToolResult) -> tuple[Part, ...]:
    """It is sent in a user's message, where only the label tells it from the person's words."""
    head = f"[From the runtime, not the person] {name}"
    if result.error is not None:
        return (Text(f"{head} failed:\n{quoted(result.error)}"),)
    parts = native_parts(result.value) or (Text(as_text(result.value)),)
    text = "\n".join(part.text for part in parts if isinstance(part, Text))
    return Text(f"{head} gave:\n{quoted(text) or NOTHING}"), *images_of(parts)
