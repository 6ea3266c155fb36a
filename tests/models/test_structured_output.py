import json

import jsonschema
import pytest

from berry_tui.models.connection import ToolSpec
from tests.support.model_server import Finish

NOTE = {
    "type": "object",
    "properties": {
        "title": {"type": "string", "minLength": 1, "default": "x"},
        "tag": {"type": "string"},
        "owner": {"type": ["string", "null"]},
    },
    "required": ["title"],
}
SHAPES = [
    {"type": "object", "properties": {"kind": {"const": kind}, "size": size}, "required": ["kind"]}
    for kind, size in (("dot", {"type": "null"}), ("box", {"type": "integer"}))
]
TREE = {"type": "array", "items": {"$ref": "#"}}


@pytest.mark.parametrize(
    ("schema", "answer", "value", "strict"),
    [
        (NOTE, {"title": "a", "tag": None, "owner": None}, {"title": "a", "owner": None}, True),
        ({"oneOf": [{"const": "yes"}, {"const": 3}]}, {"value": 3}, 3, True),
        ({"enum": ["a", None]}, {"value": None}, None, True),
        ({"oneOf": SHAPES}, {"value": {"kind": "box", "size": None}}, {"kind": "box"}, True),
        (
            {"type": "array", "items": {"$ref": "#/$defs/note"}, "$defs": {"note": NOTE}},
            {"value": [{"title": "a", "tag": None, "owner": "b"}]},
            [{"title": "a", "owner": "b"}],
            True,
        ),
        ({"type": "object", "properties": {"value": {"type": "integer"}}}, {"value": 1}, {"value": 1}, True),
        ({"type": "object"}, {"any": None}, {"any": None}, False),
        ({"const": {"effort": "low"}}, {"value": {"effort": "low"}}, {"effort": "low"}, False),
        (TREE, {"value": [[], [[]]]}, [[], [[]]], False),
        ({}, {"value": "x"}, "x", False),
    ],
)
async def test_an_answer_in_the_wire_schema_comes_back_in_the_original(
    server, chat, ask, schema, answer, value, strict
):
    server.respond = lambda body: json.dumps(answer)
    assert json.loads((await ask(chat, schema=schema)).text) == value
    sent = server.requests[0]["response_format"]["json_schema"]
    assert (sent["schema"]["type"], sent["strict"]) == ("object", strict)
    jsonschema.validate(answer, sent["schema"])
    jsonschema.validate(value, schema)
    if strict:
        assert not any(word in json.dumps(sent) for word in ("oneOf", "$ref", "default", "minLength"))


async def test_a_list_of_numbers_has_one_type(server, chat, ask):
    await ask(chat, schema={"enum": [0, 0.5, 1]})
    assert server.requests[0]["response_format"]["json_schema"]["schema"]["properties"]["value"]["type"] == "number"


async def test_descriptions_reach_the_model_in_its_instructions(server, chat, ask):
    await ask(chat, instructions="Judge.", schema={"oneOf": [{"const": "a", "description": "The first"}]})
    instructions = server.requests[0]["messages"][0]["content"]
    assert instructions.startswith("Judge.\n\n")
    assert "The first" in instructions


@pytest.mark.parametrize(
    ("pieces", "text"),
    [
        (['```json\n{"value": 2}\n```'], "2"),
        (["2"], "2"),
        (["two"], "two"),
        (['{"value": 2}', Finish("length")], '{"value": 2}'),
    ],
)
async def test_a_loose_answer_is_read_or_left_to_be_corrected(server, chat, ask, pieces, text):
    server.respond = lambda body: pieces
    assert (await ask(chat, schema={"type": "integer"})).text == text


async def test_the_wire_schema_waits_until_no_tool_may_be_called(server, chat, ask):
    tools = [ToolSpec("look", "", None)]
    await ask(chat, schema=NOTE, tools=tools)
    await ask(chat, schema=NOTE, tools=tools, allowed=())
    first, correction = server.requests
    assert "response_format" not in first
    assert "response_format" in correction
    assert (first["messages"], first["tools"]) == (correction["messages"], correction["tools"])
