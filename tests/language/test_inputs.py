import pytest

from berry_tui.base.failure import Failure
from berry_tui.language.inputs import input_from_text, takes_text
from berry_tui.language.routine import Routine

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
PAIR = {"type": "object", "properties": {"a": TEXT, "b": NUMBER, "c": {"items": TEXT}}, "required": ["a", "b"]}


def routine(schema):
    return Routine("desk", "desk", "", "code", "desk.md", "", input=schema)


@pytest.mark.parametrize(
    ("schema", "text", "value", "plain"),
    [
        (None, "12", "12", True),
        ({"type": ["string", "null"]}, "null", "null", True),
        ({"enum": ["a", "b"]}, "a", "a", True),
        (PAIR | {"required": ["a"]}, "12", {"a": "12"}, True),
        ({"properties": {"a": TEXT}}, "hi", {"a": "hi"}, True),
        (NUMBER, "12", 12, False),
        ({"properties": {"b": NUMBER}}, '{"b": 1}', {"b": 1}, False),
        (PAIR, '{"a": "x", "b": 1}', {"a": "x", "b": 1}, False),
    ],
)
def test_text_becomes_input(schema, text, value, plain):
    assert (input_from_text(routine(schema), text), takes_text(routine(schema))) == (value, plain)


@pytest.mark.parametrize("text", ["hello", "12", ""])
def test_other_text_is_answered_with_the_shape(text):
    with pytest.raises(Failure) as caught:
        input_from_text(routine(PAIR), text)
    assert caught.value.code == "usage"
    assert '{"a": string, "b": integer, "c"?: [string, …]}' in caught.value.message


@pytest.mark.parametrize("schema", ["{$ref: '#/$defs/s', $defs: {s: {type: string}}}", "{allOf: [{type: string}]}"])
def test_text_fits_a_string_that_is_defined_elsewhere(folder, schema):
    folder.generator("desk", f"input: {schema}")
    assert input_from_text(folder.routine("desk"), "plain words") == "plain words"
