import asyncio
import json
import subprocess
import sys

import pytest

from berry_tui.base.config import load_config
from berry_tui.base.failure import Failure
from berry_tui.base.key_variables import secret_names
from berry_tui.base.needs import ModelNeed
from berry_tui.models.connection import Message, Text, ToolResult, ToolSpec
from berry_tui.protocol.values import ToolCall
from tests.support.model_server import HttpError


def listing(*names, **fields):
    return {"data": [{"id": name, **fields} for name in names]}


@pytest.fixture
def office(server):
    server.pages["/v1/models"] = listing("a", "b", "c")
    return f"[providers.office]\nbase_url = '{server.url}'\n"


async def current_name(catalog):
    return (await catalog.current()).info.name


async def test_with_nothing_set_up_the_local_models_are_offered(catalog):
    with pytest.raises(Failure) as caught:
        await catalog().current()
    assert caught.value.code == "no_model"
    offers = await catalog().offers()
    assert [(offer.name, round(offer.download_bytes / 1e8)) for offer in offers] == [
        ("local/standard", 30),
        ("local/tiny", 7),
    ]


async def test_whichever_was_set_last_is_the_usual_model(catalog, office):
    assert await current_name(catalog(office + "[models]\ndefault = 'office/a'")) == "office/a"
    await catalog().choose("office/b")
    assert await current_name(catalog(office + "[models]\ndefault = 'office/a'\n[ui]\ntheme = 'x'")) == "office/b"
    assert await current_name(catalog(model="office/c")) == "office/c"
    assert await current_name(catalog(office + "[models]\ndefault = 'office/c'")) == "office/c"
    assert await current_name(catalog(office + "[models]\ndefault = 'office/a'")) == "office/a"


async def test_a_choice_that_cannot_work_is_not_remembered(server, catalog, office):
    with pytest.raises(Failure, match=r"lists no model bb\. Choose one that it has, such as office/b"):
        await catalog(office).choose("office/bb")
    server.pages["/v1/models"] = HttpError(401)
    with pytest.raises(Failure, match="did not accept the key"):
        await catalog().choose("office/b")
    with pytest.raises(Failure, match="No model is set up"):
        await catalog("").current()


async def test_a_key_comes_before_a_local_server_and_is_remembered(server, catalog):
    server.pages["/v1/models?limit=1000"] = listing("claude-opus-5-6", "claude-sonnet-4-20250514", "claude-sonnet-5-6")
    local = {"BERRY_LOCAL_SERVERS": server.url, "ANTHROPIC_BASE_URL": server.url.removesuffix("/v1")}
    assert await current_name(catalog(environment=local | {"ANTHROPIC_API_KEY": "k"})) == "anthropic/claude-sonnet-5-6"
    with pytest.raises(Failure, match="ANTHROPIC_API_KEY is not set") as caught:
        await catalog(environment=local).current()
    assert caught.value.code == "missing_key"


async def test_llama_cpp_is_found_with_its_context_and_its_lack_of_tools(server, catalog, dead_url, capture, ask):
    server.pages["/v1/models"] = json.loads(capture("models.json"))
    server.pages["/props"] = json.loads(capture("props_no_tool_support.json"))
    found = catalog(environment={"BERRY_LOCAL_SERVERS": f"{dead_url}, {server.url}"})
    info = (await found.current()).info
    assert (info.name, info.context, info.tools) == ("llamacpp/local", 4096, "no")
    assert [offer.name for offer in await found.offers()] == ["llamacpp/local", "local/standard", "local/tiny"]
    with pytest.raises(Failure, match="cannot call them"):
        await found.select(ModelNeed(tools=True))
    await ask(await found.current())
    assert server.requests[0]["return_progress"] is True


@pytest.mark.parametrize(("owner", "name"), [("vllm", "vllm/m"), ("organization_owner", "lmstudio/m"), ("x", "{}/m")])
async def test_other_local_servers_tell_their_context(server, catalog, owner, name):
    server.pages["/v1/models"] = listing("m", owned_by=owner, max_model_len=None if name == "lmstudio/m" else 9000)
    server.pages["/api/v1/models"] = {
        "models": [{"key": "m", "loaded_instances": [{"config": {"context_length": 9000}}]}]
    }
    info = (await catalog(environment={"BERRY_LOCAL_SERVERS": server.url}).current()).info
    assert (info.name, info.context) == (name.format(f"127.0.0.1:{server.server_port}"), 9000)


async def test_select_goes_through_classifier_current_and_pool(catalog, office):
    choices = "[models]\ndefault = 'office/a'\nclassifier = 'office/c'\npool = ['office/b']\n"
    chosen = catalog(office + choices + "[providers.office.models.b]\ninput_modalities = ['text', 'image']")
    needs = {
        ModelNeed(): "a",
        ModelNeed(operation="classification"): "c",
        ModelNeed(operation="classification", input_modalities=("image",)): "b",
        ModelNeed(provider="office", id="z"): "z",
    }
    assert {need: (await chosen.select(need)).info.id for need in needs} == needs
    with pytest.raises(Failure) as caught:
        await chosen.select(ModelNeed(input_modalities=("audio",)))
    assert caught.value.code == "unmet_requirement"
    assert "office/a: requires input_modalities [audio], but it has [text]. office/b: " in caught.value.message


async def test_a_missing_key_never_moves_on_to_the_pool(server, catalog, office):
    locked = f"[providers.locked]\nbase_url = '{server.url}'\napi_key_env = 'LOCKED_KEY'\n"
    with pytest.raises(Failure, match="LOCKED_KEY is not set"):
        await catalog(office + locked + "[models]\npool = ['office/a']", model="locked/a").select(ModelNeed())


async def test_a_routine_cannot_start_a_download(catalog, dead_url):
    with pytest.raises(Failure, match="is not downloaded"):
        await catalog(environment={"HF_ENDPOINT": dead_url}).select(ModelNeed(provider="local", id="standard"))


async def test_a_server_is_asked_about_itself_once(server, catalog, office):
    catalog(office)
    turns = await asyncio.gather(*(catalog(model="office/a").select(ModelNeed()) for _ in range(20)))
    assert (len(set(turns)), server.visits) == (1, ["/v1/models"])


async def test_each_session_sends_its_own_key(server, home, catalog, ask):
    server.configure(home, provider="api_key_env = 'TEST_KEY'")
    for key in ("one", "two", "one"):
        await ask(await catalog(environment={"TEST_KEY": key}).current())
    assert [headers["authorization"] for headers in server.headers] == ["Bearer one", "Bearer two", "Bearer one"]
    assert {"TEST_KEY", "OPENAI_API_KEY"} <= secret_names(load_config(home))


@pytest.mark.parametrize(
    ("config", "model", "says"),
    [
        ("", "qwen3", "PROVIDER/ID"),
        ("", "opnai/gpt", "Change it to openai"),
        ("", "local/huge", "local/PATH.gguf"),
        ("", "local//nowhere/my.gguf", "no file /nowhere/my.gguf"),
        ("", f"local//{'long' * 99}.gguf", "no file /long"),
        ("", "ollama/qwen3", "No Ollama is running"),
        ("[providers.x]", "x/m", "Add its base_url"),
    ],
)
async def test_a_model_that_cannot_be_had_says_why(catalog, config, model, says):
    with pytest.raises(Failure, match=says):
        await catalog(config, model=model).current()


async def test_openai_over_chat_gets_its_own_parameters(server, hosted, ask):
    server.pages["/v1/models"] = listing("gpt-4.1", "gpt-5.6-mini", "gpt-5.6", "gpt-6-pro", "gpt-image-9", "whisper-1")
    chat = await hosted("openai", table="api = 'openai-chat'")
    await ask(chat, effort="high", temperature=0.1, max_output_tokens=9, cache_key="c")
    await ask(chat, effort="high", approximate_effort=True, tools=[ToolSpec("a", "", None)], schema={"type": "string"})
    plain, with_tools = server.requests
    expected = {"model": "gpt-5.6", "reasoning_effort": "high", "max_completion_tokens": 9, "prompt_cache_key": "c"}
    assert {name: plain[name] for name in plain.keys() - {"messages", "stream", "stream_options"}} == expected
    assert (with_tools["reasoning_effort"], "response_format" in with_tools) == ("none", True)


async def test_a_pinned_openrouter_route_adds_what_it_declares(server, hosted, ask):
    facts = {"supported_parameters": ["tools", "reasoning"], "pricing": {"prompt": "0.001", "completion": "0.002"}}
    server.pages["/v1/models"] = listing("openai/luna", context_length=5000, **facts)
    table = (
        "[providers.openrouter.models.pinned]\nid = 'openai/luna'\nroute = ['openai']\ntool_choice = ['allowed_tools']"
    )
    chat = await hosted("openrouter", "pinned", table)
    assert (chat.info.context, chat.info.tool_choice) == (5000, ("allowed_tools",))
    assert (await ask(chat, effort="low")).usage.cost == pytest.approx(0.02)
    body = server.requests[0]
    assert (body["model"], body["reasoning"]) == ("openai/luna", {"effort": "low"})
    assert body["provider"] == {"order": ["openai"], "allow_fallbacks": False, "require_parameters": True}


async def test_deepseek_and_gemini_accept_another_models_calls(server, hosted, ask):
    called = Message("assistant", (ToolCall("1", "a", {}),), "private", "other/m", {"reasoning_field": "reasoning"})
    messages = [Message("user", (Text("Go"),)), called, Message("tool", (ToolResult("1", 1),))]
    for name in ("deepseek", "gemini"):
        await ask(await hosted(name, "m"), messages=messages, schema={"type": "string"})
    deepseek, gemini = server.requests
    assert (deepseek["messages"][2]["reasoning_content"], deepseek["response_format"]) == ("", {"type": "json_object"})
    assert "skip_thought_signature_validator" in json.dumps(gemini["messages"][2]["tool_calls"])


def test_heavy_libraries_stay_out_of_the_process():
    program = """
import sys
from berry_tui.base.home import Home
from berry_tui.models.pool import Backends
assert "pycurl" not in sys.modules
Backends(Home.find()).engines
assert not {"httpx", "numpy", "huggingface_hub", "xllamacpp", "rich", "yaml", "genai_prices"} & sys.modules.keys()
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr == ""
