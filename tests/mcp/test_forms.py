"""The host fills in a form's defaults, whoever answers."""

import asyncio
import json

import pytest

from berry_tui.base.failure import Failure
from berry_tui.runtime.commands.form_answers import with_defaults
from tests.support.harness import js, run_command
from tests.support.mcp_servers import Mock, write_servers

DEFAULTS = {"size": 2, "hot": False, "note": "", "extras": ["milk"]}
FORM = {
    "type": "object",
    "properties": {
        "size": {"type": "integer", "default": 2},
        "hot": {"type": "boolean", "default": False},
        "note": {"type": "string", "default": ""},
        "extras": {"type": "array", "items": {"type": "string", "enum": ["milk", "lemon"]}, "default": ["milk"]},
        "cup": {"type": "string"},
    },
    "required": ["size"],
}


@pytest.fixture
def order(berry, tmp_path):
    write_servers(berry.home.settings / "mcp.json", mock=Mock(tmp_path / "mock").entry)
    berry.routines(order=js("return JSON.parse(await tools['mcp.mock.echo']({form: input}))", "mcp.mock.echo"))
    return lambda: berry.start("order", FORM, grants=("mcp.*",))


async def test_a_server_gets_the_default_of_each_field_that_is_left_out(berry, order):
    for answer, typed, sent in [
        ({}, False, DEFAULTS),
        ("", True, DEFAULTS),
        ('{"size": 0, "extras": [], "cup": "tall"}', True, DEFAULTS | {"size": 0, "extras": [], "cup": "tall"}),
    ]:
        run = await order()
        with pytest.raises(Failure, match="does not fit"):
            await berry.answer({"size": "big"})
        await berry.answer(answer, typed=typed)
        assert await berry.result(run) == sent


async def test_berry_answer_fills_in_an_agents_own_form(berry):
    berry.routines(
        ask=js("return tools['runtime.user.request']({prompt: 'Tea?', schema: input})", "runtime.user.request")
    )
    await berry.start("ask", FORM)
    await berry.question()
    session = berry.session
    await berry.stop()
    done = await asyncio.to_thread(run_command, "answer", session, '{"hot": true}')
    assert done.returncode == 0, done.stderr
    done = await asyncio.to_thread(run_command, "resume", session)
    assert json.loads(done.stdout)["value"] == DEFAULTS | {"hot": True}


def test_defaults_are_found_at_any_depth_and_a_bad_one_is_passed_over():
    place = {"type": "object", "properties": {"land": {"default": "NL"}, "next": {"$ref": "#/$defs/place"}}}
    form = {
        "$defs": {"place": place},
        "properties": {
            "home": {"$ref": "#/$defs/place"},
            "work": {"anyOf": [{"$ref": "#/$defs/place"}, {"type": "null"}], "default": None},
            "trips": {"items": {"allOf": [{"$ref": "#/$defs/place"}]}},
            "wrong": {"type": "integer", "default": "3"},
            "anything": True,
        },
        "required": ["home"],
    }
    here = {"land": "NL"}
    assert with_defaults(form, {"trips": [{"next": {}}]}) == {"home": here, "trips": [here | {"next": here}]}
    assert with_defaults(form, {"work": {}}) == {"home": here, "work": here}
    assert with_defaults(FORM | {"maxProperties": 1}, {"size": 1}) == {"size": 1}
    endless = {"properties": dict.fromkeys("abcdefgh", {"$ref": "#"}), "required": list("abcdefgh")}  # noqa: RUF024
    assert with_defaults(endless, {}) == {}
