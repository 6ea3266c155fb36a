"""Faults that providers cause in other clients, tried through the real runtime."""

import itertools
import json

import pytest

from berry_tui.protocol.commands import ChooseModel
from berry_tui.protocol.events import Replied
from tests.models.histories import JPEG, PNG
from tests.support.harness import PORTS, berry, js  # noqa: F401
from tests.support.model_apis import messages_of
from tests.support.model_server import APIS, Call, HttpError, ModelServer, Reasoning, Whole


def calling(*pieces):
    """A model that makes these calls when it is told to go, and otherwise says it is done."""
    return lambda body: list(pieces) if messages_of(body)[-1]["content"] == "go" else "done"


def results(body):
    return [message["content"] for message in messages_of(body) if message["role"] == "tool"]


@pytest.fixture
def rig(berry, server, home):  # noqa: F811
    server.configure(home)
    return berry


@pytest.mark.parametrize("api", APIS)
async def test_empty_arguments_run_and_cut_ones_do_not(rig, server):
    rig.routines(lead={"tools": ["now"]}, now=js("return ['ran', input]", input={"type": "object"}))
    server.respond = calling(Call("now", ""), Call("now", "null"), Call("now", '{"a":'))
    assert await rig.run("lead") == "done"
    *ran, cut = results(server.requests[-1])
    assert (ran, cut.startswith("Error"), "not run" in cut) == (['["ran",{}]'] * 2, True, True)


@pytest.mark.parametrize("api", ["openai-chat"])
@pytest.mark.parametrize("arguments", [{}, {"arguments": None}], ids=["absent", "null"])
async def test_a_call_with_no_argument_text_runs(rig, server, arguments):
    rig.routines(lead={"tools": ["now"]}, now=js("return ['ran', input]", input={"type": "object"}))
    call = {"index": 0, "id": "a", "type": "function", "function": {"name": "now", **arguments}}
    server.respond = calling({"choices": [{"index": 0, "delta": {"tool_calls": [call]}}]})
    assert await rig.run("lead") == "done"
    assert results(server.requests[-1]) == ['["ran",{}]']


async def test_a_model_whose_call_groq_refuses_is_told_why_and_goes_on(rig, server):
    rig.routines(lead={"tools": ["now"]}, now=js("return 'noon'", input={"type": "object"}))
    error = {"message": "Bad arguments", "code": "tool_use_failed", "failed_generation": '{"name": "now", "argu'}
    server.respond = calling(Whole({"error": error}, 400))
    assert await rig.run("lead") == "done"
    assert "now was not run: Bad arguments" in results(server.requests[-1])[0]


@pytest.mark.parametrize(("api", "next_api"), list(itertools.product(APIS, APIS)))
async def test_a_chat_changes_provider_and_comes_back(rig, server, home, api, next_api):
    rig.routines(lead={"tools": ["now"], "port": PORTS}, now=js("return 'noon'", input={"type": "object"}))
    server.respond = calling(Reasoning("private", "sig-A"), "Looking.", Call("now", id="functions.now:0"))
    with ModelServer(api=next_api) as other:
        server.configure(home, rest=f"[providers.other]\napi = '{next_api}'\nbase_url = '{other.url}'")
        await rig.chat("lead")
        await rig.say("go")
        await rig.do(ChooseModel, "other/mock")
        await rig.say("go on")
    [sent] = other.requests
    assert [one["content"] for one in messages_of(sent)[1:]] == ["go", "Looking.", "noon", "done", "go on"]
    assert "sig-A" not in json.dumps(sent)
    assert "private" not in json.dumps(sent)

    await rig.do(ChooseModel, "test/mock")
    await rig.restart()
    await rig.say("and back")
    assert "private" in json.dumps(server.requests[-1])
    assert [reply.error or reply.text for reply in rig.events(Replied)] == ["Looking.", "done", "ok", "done"]


@pytest.mark.parametrize("api", APIS)
async def test_a_bad_image_never_blocks_a_later_turn(rig, server):
    svg, damaged = "PHN2Zy8+", f"{PNG[:12]}AAAA"
    parts = [{"mediaType": "image/svg+xml", "raw": svg}, {"mediaType": "image/png", "raw": damaged}]
    rig.routines(lead={"tools": ["shot"], "port": PORTS}, shot=js(f"return {json.dumps({'parts': parts})}"))

    def respond(body):
        bad = any(word in json.dumps(body) for word in (svg, damaged, "image/png;base64,/9j", 'png", "data": "/9j'))
        return HttpError(400, "Could not process image") if bad else calling(Call("shot"))(body)

    server.respond = respond
    await rig.chat("lead")
    await rig.say({"parts": [{"text": "See"}, {"mediaType": "image/png", "raw": JPEG}]})
    await rig.say("go")
    await rig.restart()
    await rig.say("hi")
    assert [reply.error or reply.text for reply in rig.events(Replied)] == ["done", "", "done", "done"]
    assert [damaged in json.dumps(body) for body in server.requests] == [False, False, True, False, False]
    assert JPEG in json.dumps(server.requests[-1])


@pytest.mark.parametrize("api", APIS)
async def test_a_tools_image_arrives_whole_however_long_it_is(rig, server):
    image = PNG[:12] + "A" * 400_000
    rig.routines(
        lead={"tools": ["shot"]},
        shot=js(f"return {{parts: [{{mediaType: 'image/png', raw: '{PNG[:12]}' + 'A'.repeat(400000)}}]}}"),
    )
    server.respond = calling(Call("shot"))
    assert await rig.run("lead") == "done"
    arrived = image in json.dumps(server.requests[-1])
    assert arrived


@pytest.mark.parametrize("api", ["anthropic"])
async def test_the_cost_limit_holds_on_a_hosted_model_with_no_price_configured(rig, server, home, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "k")
    home.config_file.write_text(f"[providers.anthropic]\nbase_url = '{server.url}'\n[limits]\ncost = 0.01")
    rig.routines(lead={"tools": ["now"]}, now=js("return 1"))
    server.usage, server.respond = {"prompt_tokens": 10, "completion_tokens": 9000}, calling(Call("now"))
    failure = await rig.failure("lead", model="anthropic/claude-sonnet-5-6", attended=False)
    assert ("cost" in failure.message, len(server.requests)) == (True, 1)
