"""The three APIs against llama.cpp's real server, on the tiny model. Only shapes are asserted: it judges badly."""

import json
import os
from pathlib import Path

import pytest

from berry_tui.models.connection import ModelFailure, ToolSpec
from berry_tui.models.engine import worker
from berry_tui.models.engine.process import EngineProcess
from berry_tui.models.engine.weights import TINY
from tests.models.histories import answered, user
from tests.support.model_server import APIS

NOTE = ToolSpec("notes.prepare", "Prepare a note when the user asks for one.", {"type": "string"})


@pytest.fixture
async def llama_cpp(tiny_in_the_home, home):
    template = Path(worker.__file__).with_name("tiny.jinja").read_text()
    # With a template that shows one call, llama.cpp allows one. Otherwise this model repeats its call without end.
    template = template.replace("(m.tool_calls or [])", "(m.tool_calls or [])[:1]")
    orders = {"path": str(TINY.path(home)), "key": "live-key", "context": 1024, "template": template}
    child = await EngineProcess.start("serve", orders, home.folder("logs") / "engine.log", os.environ)
    yield (await child.report())["url"]
    await child.stop()


@pytest.mark.timeout(900)
async def test_llama_cpp_serves_each_api(llama_cpp, catalog, ask):
    for api in APIS:
        table = f"[providers.live]\napi = '{api}'\nbase_url = '{llama_cpp}/v1'\napi_key_env = 'LIVE_KEY'"
        table += "\nmodels.tiny.small = false"  # Or its calls would not take each API's own form.
        model = await catalog(table, {"LIVE_KEY": "live-key"}, model="live/tiny").current()
        await check(model, ask, api)


async def check(model, ask, api):
    assert model.info.context == 1024, api
    pieces, brief = [], {"temperature": 0, "max_output_tokens": 16, "cache_key": "c"}
    reply = await ask(
        model, "Tell a long story.", lambda text, _: pieces.append(text), instructions="Be kind.", **brief
    )
    assert (bool(pieces), "".join(pieces), reply.usage.input_tokens > 9) == (True, reply.text, True), api
    assert reply.truncated or reply.usage.output_tokens < 16, api

    messages = [user("Please draft a note to Sam about Friday")]
    # The Messages API has no temperature, so there the model may answer in prose at first.
    for _ in range(20 if api == "anthropic" else 1):
        reply = await ask(model, messages=messages, tools=[NOTE], **brief | {"max_output_tokens": 80})
        if reply.calls and not reply.truncated:
            break
    assert {(call.name, type(call.input), call.fault) for call in reply.calls} == {(NOTE.name, str, "")}, api
    after = await ask(
        model, messages=[*messages, *answered(reply, model.info.name), user("Thanks")], tools=[NOTE], **brief
    )
    assert after.usage.input_tokens > reply.usage.input_tokens, api

    # On the other two, llama.cpp ignores a schema.
    if api == "openai-chat":
        verdict = await ask(model, "I love it", schema={"enum": ["good", "bad"]}, **brief)
        assert json.loads(verdict.text) in ("good", "bad")

    with pytest.raises(ModelFailure) as caught:
        await ask(model, "word " * 2000)
    assert caught.value.code == "context_overflow", api
