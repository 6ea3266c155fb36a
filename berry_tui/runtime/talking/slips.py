"""What a model gets wrong about calling tools. A slip that has one meaning is taken as meant; text is never run."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice

import msgspec

from berry_tui.base.values import JSON_TYPES, Json, JsonObject
from berry_tui.protocol.values import ToolCall

MOST_PROSE_CHARACTERS = 200
"""With more prose after it, text that looks like a call is an example in an answer."""

_MARKED = r"(?:<\|?(?:tool_call|tool_use|function|invoke|python_tag)|\[TOOL_CALLS\]|tool[▁_]call[▁_]begin|```tool_)"
_NAME_KEY = r"""["'](?:name|tool|tool_name|function|action)["']\s*:\s*["'](?:functions\.)?"""
_ARGUMENTS_KEY = re.compile(r"""["'](?:arguments|parameters|args|input|action_input)["']\s*:""")
_WORDS = re.compile(r"\w+ \w+")
_MOST_OBJECTS = 20
_CALL_END = re.compile(r"[}\]>)]|```")


def as_meant(value: Json, schema: Json) -> Json:
    """A call's input, with `"2"` made 2 where the schema wants a number, and the like. The rest stays as it is."""
    if not isinstance(schema, dict):
        return value
    if not _takes(schema, value):
        meanings = [one for one in _other_meanings(value) if _takes(schema, one)]
        value = meanings[0] if meanings else value
    # Of several alternatives, only one that alone takes such a value says what is inside it.
    inner = [one for one in _alternatives(schema) if _takes(one, value)]
    if len(inner) == 1:
        value = as_meant(value, inner[0])
    if isinstance(value, list):
        return [as_meant(item, schema.get("items")) for item in value]
    if isinstance(value, dict) and isinstance(known := schema.get("properties"), dict):
        given = ((name, item) for name, item in value.items() if not _is_left_out(schema, name, item))
        return {name: as_meant(_as_id(name, item, known), known.get(name)) for name, item in given}
    return value


def _as_id(name: str, value: Json, known: JsonObject) -> Json:
    """A model reads a process's id as plain text, where it looks like a number."""
    return str(value) if name == "process" and type(value) is int and known.get(name) == {"type": "string"} else value


def _alternatives(schema: JsonObject) -> list[JsonObject]:
    listed = schema.get("anyOf") or schema.get("oneOf")
    return [one if isinstance(one, dict) else {} for one in listed] if isinstance(listed, list) else []


def _takes(schema: JsonObject, value: Json) -> bool:
    """Whether the value is of a type that the schema allows and, if that lists values, is one of them."""
    if isinstance(listed := schema.get("enum"), list):
        return any(one == value and isinstance(one, bool) == isinstance(value, bool) for one in listed)
    if alternatives := _alternatives(schema):
        return any(_takes(one, value) for one in alternatives)
    if not (wanted := schema.get("type")):
        return True
    is_whole = type(value) in (int, float) and not value % 1
    names = ("integer", "number") if is_whole else (JSON_TYPES[type(value)],)
    return any(name in names for name in (wanted if isinstance(wanted, list) else [wanted]))


def _other_meanings(value: Json) -> Iterable[Json]:
    if isinstance(value, str):
        with suppress(msgspec.DecodeError, RecursionError):
            yield msgspec.json.decode(value.lower() if value in ("True", "False") else value)
        yield value.strip().lower()
    if not (value is None or isinstance(value, list) or (isinstance(value, str) and value.lstrip()[:1] in "[")):
        yield [value]


def _is_left_out(schema: JsonObject, name: str, value: Json) -> bool:
    """A model that must fill in every field gives null, or "" for a number, where it means none."""
    wanted = schema["properties"].get(name)
    is_blank = value is None or value == ""
    return (
        is_blank and name not in schema.get("required", ()) and isinstance(wanted, dict) and not _takes(wanted, value)
    )


def _after_quotation(text: str, made: Sequence[ToolCall]) -> str:
    """What follows a call that was just made, if the answer quotes one and then goes on in words."""
    for brace in islice(re.finditer(r"\{", text), _MOST_OBJECTS if made else 0):
        with suppress(ValueError, RecursionError):
            written, end = json.JSONDecoder().raw_decode(text, brace.start())
            values = [
                value.replace("_", ".") if isinstance(value, str) else _given(value) for value in written.values()
            ]
            quoted = any(call.name.replace("_", ".") in values and _given(call.input) in values for call in made)
            if quoted and _WORDS.search(text, end):
                return text[end:]
    return text


def _given(input: Json) -> Json:
    return {key: value for key, value in input.items() if value is not None} if isinstance(input, dict) else input


def call_in_text(text: str, tools: Iterable[str], made: Sequence[ToolCall] = ()) -> str:
    """The tool that an answer tries to call by writing the call out, or "". `made` are the last reply's calls."""
    if not any(mark in text for mark in "<[{`"):
        return ""
    text = _after_quotation(text, made)
    if not _CALL_END.search(text, max(len(text) - MOST_PROSE_CHARACTERS, 0)):
        return ""
    for tool in tools:
        name = "[._]".join(map(re.escape, tool.split(".")))
        marked = re.search(rf"{_MARKED}(?s:.){{0,200}}?(?<![\w.]){name}(?![\w.])", text)
        if marked or (re.search(rf"""{_NAME_KEY}{name}["']""", text) and _ARGUMENTS_KEY.search(text)):
            return tool
    return ""
