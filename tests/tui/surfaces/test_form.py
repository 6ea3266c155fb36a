from contextlib import asynccontextmanager

import pytest
from hypothesis import given
from hypothesis import strategies as st
from textual.events import Key, Paste

from berry_tui.base.text import printable
from berry_tui.tui.surfaces.form import SchemaForm
from tests.support.surface_app import Stage, click
from tests.support.surfaces import AWKWARD, json_values


@asynccontextmanager
async def filling(schema):
    async with Stage(SchemaForm(schema)).run_test(size=(80, 50)) as pilot:
        await pilot.press("tab")
        yield pilot


def of(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


async def test_every_kind_of_field():
    schema = of(
        ["name"],
        name={"type": "string", "title": AWKWARD, "description": "What to call it"},
        count={"type": "integer"},
        urgent={"type": "boolean"},
        size={"oneOf": [{"const": 1, "title": "Small"}, {"const": 2, "title": "Large"}]},
        tags={"type": "array", "items": {"enum": ["a", "b"]}},
        ports={"type": "array", "items": {"type": "number"}},
        owner={"$ref": "#/$defs/owner"},
        extra={},
    ) | {"$defs": {"owner": of(team={"anyOf": [{"type": "string"}, {"type": "null"}]})}}
    async with filling(schema) as pilot:
        assert f"{AWKWARD} *" in pilot.app.text
        assert "What to call it" in pilot.app.text
        await pilot.press("7", "enter", "3", "tab", "space", "tab", "right", "space", "tab", "space", "right", "space")
        await pilot.press("tab", "1", "enter", "2", "tab", "x", "tab", *"[1]", "tab", "enter")
        value = {"name": "7", "count": 3, "urgent": True, "size": 2, "tags": ["a", "b"], "ports": [1, 2]}
        assert pilot.app.messages == [value | {"owner": {"team": "x"}, "extra": [1]}]


async def test_defaults_are_sent_and_optional_fields_left_out():
    optional = of(["host"], host={"type": "string"}, port={"type": "integer", "default": 80})
    schema = of(["ok"], ok={"type": "boolean"}, tone={"enum": ["dry", "warm"], "default": "warm"}, proxy=optional)
    async with filling(schema) as pilot:
        await click(pilot, "Submit")
        assert pilot.app.messages == [{"ok": False, "tone": "warm"}]


async def test_a_default_that_was_cleared_is_sent_empty():
    tags = {"type": "array", "items": {"enum": ["a", "b"]}, "default": ["a"]}
    async with filling(of(note={"type": "string", "default": "x"}, tags=tags)) as pilot:
        await pilot.press("end", "backspace", "tab", "space")
        await click(pilot, "Submit")
        assert pilot.app.messages == [{"note": "", "tags": []}]


async def test_mistakes_are_shown_at_their_fields_and_nothing_is_lost():
    async with filling(of(["name"], name={"type": "string"}, count={"type": "integer"})) as pilot:
        await pilot.press("tab", *"1.5", "enter")
        assert "✗ Required." in pilot.app.text
        assert "✗ Enter a whole number." in pilot.app.text
        await pilot.press("a", "enter", "backspace", "backspace", "enter")
        assert pilot.app.messages == [{"name": "a", "count": 1}]
        assert "✗" not in pilot.app.text


@pytest.mark.parametrize(
    ("schema", "pasted", "value"),
    [({"type": "string"}, "a\r\nb\x1b[2J\n", "a b"), ({"type": "object"}, "", {}), ({}, '{"a":\r\n1}', {"a": 1})],
)
async def test_a_schema_that_is_one_value(schema, pasted, value):
    async with filling(schema) as pilot:
        pilot.app.post_message(Paste(pasted))
        await pilot.pause()
        await pilot.press("tab", "enter", "tab", "enter")
        assert pilot.app.messages == [value, "cancelled"]


async def test_wide_spaces_and_joiners_can_be_typed():
    text = "a\u3000b\xa0c\u200cd\u200d"
    async with filling({"type": "string"}) as pilot:
        for character in text:
            pilot.app.post_message(Key(character, character))
        await pilot.press("enter")
        assert pilot.app.messages == [text]


async def test_a_long_field_is_edited_across_lines():
    async with filling({"type": "array", "items": {"type": "string"}, "default": ["one two", "é👩\u200d🔬"]}) as pilot:
        await pilot.press("backspace", "up", "end", "ctrl+w", "home", "delete")
        await click(pilot, "é")
        await pilot.press("x", "tab", "enter")
        assert pilot.app.messages == [["ne ", "xé"]]


WORDS = ["type", "properties", "items", "enum", "oneOf", "const", "default", "title", "required", "$ref", "format"]
schemas = st.recursive(
    json_values | st.sampled_from(["string", "array", "object", "boolean", "integer", "#"]),
    lambda inner: st.dictionaries(st.sampled_from(WORDS), inner, max_size=4) | st.lists(inner, max_size=2),
)


@given(st.dictionaries(st.sampled_from(WORDS), schemas))
def test_any_schema_gives_a_form(schema):
    drawing = SchemaForm(schema).lay_out(40)
    text = "".join(span.text for y in range(drawing.height) for span in drawing.line(y))
    assert "[ Submit ]" in text
    assert printable(text) == text
