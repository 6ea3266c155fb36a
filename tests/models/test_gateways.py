"""Providers that need treatment of their own, as their makers' packages describe them."""

import json
import re

import pytest

from berry_tui.base.config import load_config
from berry_tui.base.failure import Failure
from berry_tui.base.key_variables import remember_keys, secret_names
from berry_tui.base.masking import MASK, masked
from berry_tui.base.needs import ModelNeed
from berry_tui.models.connection import Message, Text, ToolResult, ToolSpec
from berry_tui.models.providers import prices
from berry_tui.protocol.values import ToolCall
from tests.models.histories import PNG, READ, answered, user
from tests.support.model_server import Call, Finish, HttpError, Whole


def listing(*names, **fields):
    return {"data": [{"id": name, **fields} for name in names]}


def delta(**fields):
    return {"choices": [{"index": 0, "delta": fields}]}


@pytest.fixture(autouse=True)
def quick_prices(look_up_once, monkeypatch):
    monkeypatch.setattr(prices, "_look_up", look_up_once)


@pytest.fixture
def office(server, catalog):
    def office(model="m", table="", url=server.url, **environment):
        config = f"[providers.office]\nbase_url = '{url}'\n{table}"
        return catalog(config, environment, model=model and f"office/{model}").current()

    return office


async def test_headers_are_filled_in_from_the_session(server, office, ask):
    table = "headers = {X-Team = '${TEAM}', x-stage = '${STAGE:-test}', x-none = '${NONE:-}'}"
    for team in ("red", "blue"):
        await ask(await office(table=table, TEAM=team))
    assert [(one["x-team"], one["x-stage"], "x-none" in one) for one in server.headers] == [
        ("red", "test", False),
        ("blue", "test", False),
    ]


@pytest.mark.parametrize(
    ("table", "code", "says"),
    [
        ("headers.x-team = '${UNSET}'", "missing_key", "headers.x-team uses UNSET, which is not set"),
        ("headers.x-team = '${LINES}'", "config", "characters that no header can"),
        ("headers.'x team' = 'a'", "config", "a name that cannot be set"),
        ("headers.Content-Length = '1'", "config", "a name that cannot be set"),
    ],
)
async def test_a_header_that_cannot_be_sent_says_why(server, office, table, code, says):
    with pytest.raises(Failure, match=says) as caught:
        await office(table=table, LINES="a\r\nx-other: b")
    assert (caught.value.code, server.visits) == (code, [])


async def test_a_secret_header_is_a_key_and_a_plain_one_is_not(server, home, office, failure_of):
    table = "headers = {Authorization = 'Token ${GATE}', x-api-key = 'written-in-the-file', x-team = '${TEAM}'}"
    environment = {"GATE": "opens-the-gateway", "TEAM": "the-platform-team"}
    server.respond = lambda body: HttpError(400, "Bad: opens-the-gateway, written-in-the-file, the-platform-team")
    chat = await office(table=table, **environment)
    assert f"Bad: {MASK}, {MASK}, the-platform-team" in (await failure_of(chat)).message
    assert (secret_names(load_config(home)) & environment.keys(), chat.info.billed) == ({"GATE"}, True)
    custom = "anthropic-workspace-id: wrkspc_01234567890\nHelicone-Auth: opens-another-one"
    remember_keys(load_config(home), {"GATE": "before-any-request", "ANTHROPIC_CUSTOM_HEADERS": custom})
    assert masked("before-any-request opens-another-one wrkspc_01234567890") == f"{MASK} {MASK} wrkspc_01234567890"


@pytest.mark.parametrize("api", ["anthropic"])
async def test_anthropics_own_variables_are_read(server, catalog, ask):
    server.pages["/v1/models"] = listing("claude-sonnet-5-6")
    environment = {
        "ANTHROPIC_BASE_URL": server.url,
        "ANTHROPIC_AUTH_TOKEN": "token",
        "ANTHROPIC_CUSTOM_HEADERS": "Anthropic-Workspace-Id: w1\r\n\nx-at: 12:30\n",
    }
    await ask(await catalog(environment=environment).current())
    table = "[providers.anthropic.headers]\nanthropic-workspace-id = 'w2'"
    await ask(await catalog(table, environment | {"ANTHROPIC_API_KEY": "key"}).current())
    names = ("authorization", "x-api-key", "anthropic-workspace-id", "x-at")
    assert [tuple(map(one.get, names)) for one in server.headers] == [
        ("Bearer token", None, "w1", "12:30"),
        (None, "key", "w2", "12:30"),
    ]


@pytest.mark.parametrize("pasted", ["", "/chat/completions"])
async def test_an_azure_address_keeps_its_query_and_gets_its_key_as_azure_takes_it(server, office, ask, pasted):
    url = server.url.replace("/v1", f"/openai/deployments/d{pasted}?api-version=2025-04-01-preview")
    for key in ("azure-key", "eyJ.entra.token"):
        await ask(await office("d", "api_key_env = 'AZURE_KEY'", url, AZURE_KEY=key))
    assert set(server.paths) == {"/openai/deployments/d/chat/completions?api-version=2025-04-01-preview"}
    assert [(one.get("api-key"), one.get("authorization")) for one in server.headers] == [
        ("azure-key", None),
        (None, "Bearer eyJ.entra.token"),
    ]


@pytest.mark.parametrize("query", ["key=abc", "api-version=1&API_KEY=abc", "sig=abc"])
async def test_an_address_with_a_key_in_its_query_is_refused(server, office, query):
    with pytest.raises(Failure, match="no password or key"):
        await office(url=f"{server.url}?{query}")


GPTS = ("gpt-3.5-turbo", "gpt-4", "gpt-4o", "gpt-6-luna", "gpt-6.3-astra", "gpt-6.2-sol", "gpt-6.2-sol-healthcare")


@pytest.mark.parametrize(("count", "usual"), [(7, "gpt-6.2-sol"), (5, "gpt-6-luna"), (3, "gpt-4o")])
async def test_the_usual_gpt_is_taken_wherever_they_are_listed(server, home, catalog, hosted, office, count, usual):
    server.pages["/v1/models"] = listing(*GPTS[:count], "gpt-5.5-pro")
    redirected = {"OPENAI_API_KEY": "k", "OPENAI_BASE_URL": server.url}
    for find in (lambda: catalog(environment=redirected).current(), lambda: hosted("openai"), lambda: office("")):
        assert (await find()).info.id == usual
        (home.data / "model.json").unlink()


@pytest.mark.parametrize("api", ["openai-responses", "openai-chat"])
async def test_behind_a_base_url_a_current_gpt_gets_tools_on_the_api_that_the_server_has(server, catalog, ask, api):
    environment = {"OPENAI_API_KEY": "k", "OPENAI_BASE_URL": server.url, "OPENAI_PROJECT_ID": "p"}
    gpt = await catalog(environment=environment, model="openai/gpt-5.6-sol").current()
    for _ in range(2):
        reply = await ask(gpt, tools=[READ], effort="max", approximate_effort=True, max_output_tokens=99, temperature=0)
    last = server.requests[-1]
    assert (reply.usage.cost > 0, "temperature" in last, server.headers[-1]["openai-project"]) == (True, False, "p")
    if api == "openai-responses":
        assert (server.paths, last["reasoning"]["effort"]) == (["/v1/responses"] * 2, "max")
    else:
        assert server.paths == ["/v1/responses", "/v1/chat/completions", "/v1/chat/completions"]
        assert (last["reasoning_effort"], last["max_completion_tokens"]) == ("none", 99)


@pytest.mark.parametrize("api", ["openai-responses"])
@pytest.mark.parametrize(("status", "code"), [(400, "rejected"), (503, "unavailable")])
async def test_a_gateways_reason_is_not_hidden_by_trying_its_other_api(server, office, failure_of, ask, status, code):
    server.respond, gpt = lambda body: HttpError(status, "The reason"), await office("gpt-6-sol")
    failure = await failure_of(gpt)
    assert (failure.code, "The reason" in failure.message) == (code, True)
    server.respond = lambda body: "ok"
    assert (await ask(gpt)).text == "ok"


@pytest.mark.parametrize("api", ["openai-responses"])
@pytest.mark.parametrize(
    ("model", "asked", "sent"),
    [
        ("gpt-6.2-sol", "none", "low"),
        ("gpt-6-luna", "minimal", "low"),
        ("gpt-6-luna", "none", "none"),
        ("gpt-5.5", "max", "xhigh"),
        ("gpt-5-mini", "none", "minimal"),
        ("gpt-5.4-pro", "low", "medium"),
        ("o3", "max", "high"),
    ],
)
async def test_a_gpt_gets_only_an_effort_that_it_has(server, office, ask, model, asked, sent):
    await ask(await office(model, "api = 'openai-responses'"), effort=asked, approximate_effort=True)
    assert server.requests[0]["reasoning"]["effort"] == sent


@pytest.mark.parametrize(("efforts", "effort"), [("['low']", "high"), ("['low']", "bogus"), ("", "bogus")])
async def test_a_routines_effort_that_the_model_lacks_fails_before_any_request(
    server, home, catalog, failure_of, efforts, effort
):
    server.configure(home, model=efforts and f"efforts = {efforts}")
    failure = await failure_of(await catalog().current(), effort=effort)
    assert (failure.code, server.requests) == ("unmet_requirement", [])
    assert f"chat sets effort to {effort}, but test/mock takes " in failure.message


async def test_an_effort_of_a_providers_own_is_sent_once_it_is_listed(server, home, catalog, ask):
    server.configure(home, model="efforts = ['default']")
    await ask(await catalog().current(), effort="default")
    await ask(await catalog().current(), effort="high", approximate_effort=True)
    assert [body.get("reasoning_effort") for body in server.requests] == ["default", None]


async def test_no_effort_switches_deepseeks_thinking_off(server, hosted, ask):
    await ask(await hosted("deepseek", "m"), effort="none")
    assert (server.requests[0]["thinking"], "reasoning_effort" in server.requests[0]) == ({"type": "disabled"}, False)


@pytest.mark.parametrize("api", ["openai-responses"])
async def test_the_newest_gpts_get_their_instructions_where_they_are_cached(server, office, ask):
    for model in ("gpt-6.1-sol", "gpt-6.2-sol"):
        await ask(await office(model), instructions="Be.")
    older, newest = server.requests
    assert (older["instructions"], "instructions" in newest) == ("Be.", False)
    assert newest["input"] == [{"role": "developer", "content": "Be."}, *older["input"]]


async def test_luna_on_openrouter_has_allowed_tools_on_openais_route_alone(server, catalog, ask):
    server.pages["/v1/models"] = listing("openai/gpt-6-luna", supported_parameters=["tools", "tool_choice"])
    config, need = f"[providers.openrouter]\nbase_url = '{server.url}'\n", ModelNeed(tool_choice=("allowed_tools",))
    options = {"environment": {"OPENROUTER_API_KEY": "k"}, "model": "openrouter/openai/gpt-6-luna"}
    other = ToolSpec("other", "", READ.input)
    await ask(await catalog(config, **options).select(need), tools=[READ, other], allowed=["other"])
    [body] = server.requests
    assert (body["provider"]["order"], body["provider"]["allow_fallbacks"]) == (["openai"], False)
    assert body["tool_choice"]["allowed_tools"]["tools"] == [{"type": "function", "function": {"name": "other"}}]
    with pytest.raises(Failure, match="requires tool_choice"):
        await catalog(config + "models.'openai/gpt-6-luna'.route = []", **options).select(need)


@pytest.fixture
def litellm(server):
    server.pages["/v1/models"] = listing("smart", "claude-sonnet-5-6", created=1677610602, owned_by="openai")
    info = {"input_cost_per_token": 3e-6, "output_cost_per_token": 15e-6, "supports_vision": True}
    entry = {"model_name": "smart", "litellm_params": {"model": "bedrock/us.anthropic.claude-x"}, "model_info": info}
    server.pages["/v1/model/info"] = {"data": [entry]}


@pytest.mark.parametrize("repeated", ["", "Let me see"])
@pytest.mark.parametrize("model", ["smart", "claude-sonnet-5-6"])
async def test_through_litellm_claude_is_cached_and_gets_its_thinking_back(
    server, litellm, office, ask, model, repeated
):
    if model != "smart":
        server.pages["/v1/model/info"] = HttpError(403)
    pieces = [{"thinking": "Let me "}, {"thinking": "see"}, {"thinking": repeated, "signature": "s"}, {"data": "d"}]
    thought = [delta(reasoning_content=one.get("thinking"), thinking_blocks=[one]) for one in pieces]
    server.respond, claude = lambda body: [*thought, Call("files_read")], await office(model)
    reply = await ask(claude, tools=[READ])
    await ask(claude, messages=[user("Go"), *answered(reply, claude.info.name)], instructions="Be.", cache_key="c")
    messages = server.requests[1]["messages"]
    assert ["cache_control" in json.dumps(one) for one in messages] == [True, True, False, True]
    assert messages[2]["thinking_blocks"] == [
        {"type": "thinking", "thinking": "Let me see", "signature": "s"},
        {"type": "redacted_thinking", "data": "d"},
    ]
    assert reply.usage.cost == (pytest.approx(105e-6) if model == "smart" else None)


async def test_through_litellm_gemini_gets_its_signature_back(server, chat, ask):
    signed, fields = f"call_1__thought__{'c2ln+/' * 40}==", {"thought_signature": "s"}
    server.respond = lambda body: [
        Call("files_read", id=signed),
        delta(tool_calls=[{"provider_specific_fields": fields}]),
    ]
    await ask(chat, messages=[user("Go"), *answered(await ask(chat))])
    _, called, result = server.requests[1]["messages"]
    [call] = called["tool_calls"]
    assert (call["id"], result["tool_call_id"], call["provider_specific_fields"]) == (signed, signed, fields)


def as_mistral(body):
    roles = " ".join(message["role"] for message in body["messages"])
    ids = [message["tool_call_id"] for message in body["messages"] if message["role"] == "tool"]
    if "stream_options" in body:
        detail = {"type": "extra_forbidden", "loc": ["body", "stream_options"], "msg": "Extra inputs are not permitted"}
        return Whole({"object": "error", "message": {"detail": [detail]}}, 422)
    if "tool user" in roles:
        return Whole({"object": "error", "message": "Unexpected role 'user' after role 'tool'"}, 400)
    if odd := [one for one in ids if not re.fullmatch("[a-zA-Z0-9]{9}", one)]:
        return Whole({"message": f"Tool call id was {odd[0]} but must be a-z, A-Z, 0-9, with a length of 9."}, 400)
    return "ok"


@pytest.mark.parametrize(("model", "owner", "refusals"), [("m", "mistralai", 0), ("devstral", "x", 1), ("m", "x", 3)])
async def test_mistral_takes_an_image_after_a_call_and_a_message_after_an_interrupt(
    server, office, ask, model, owner, refusals
):
    server.pages["/v1/models"] = listing(model, owned_by=owner, capabilities={"vision": True})
    server.respond, messages = as_mistral, [user("Go")]
    for call_id, value in (("toolu_01", {"parts": [{"mediaType": "image/png", "raw": PNG}]}), ("abcDEF123", 1)):
        messages += [
            Message("assistant", (ToolCall(call_id, "a", {}),)),
            Message("tool", (ToolResult(call_id, value),)),
        ]
    messages += [Message("assistant", (Text(""),)), user("Stop")]
    mistral = await office(model)
    assert [(await ask(mistral, messages=messages)).text for _ in range(2)] == ["ok", "ok"]
    assert len(server.requests) == 2 + refusals
    assert all(kept in json.dumps(server.requests[-1]) for kept in (PNG, "abcDEF123"))


async def test_mistrals_listing_and_its_reasoning_are_read(server, office, ask):
    card = {"max_context_length": 9000, "capabilities": {"vision": True}, "reasoning_efforts": ["none", "high"]}
    server.pages["/v1/models"] = {
        "data": [{"id": "ocr", "capabilities": {"completion_chat": False}}, {"id": "m", **card}]
    }
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]}
    server.respond, mistral = lambda body: [delta(content=[thought]), "Yes"], await office("")
    info, reply = mistral.info, await ask(mistral)
    assert (info.id, info.context, info.input_modalities, info.efforts) == (
        "m",
        9000,
        ("text", "image"),
        ("none", "high"),
    )
    await ask(mistral, messages=[user("Go"), *answered(reply, info.name), user("More")])
    assert server.requests[1]["messages"][1]["content"] == [thought, {"type": "text", "text": "Yes"}]


async def test_a_listing_may_be_a_bare_array(server, office):
    server.pages["/v1/models"] = [{"id": "draws", "type": "image"}, {"id": "m", "type": "chat", "context_length": 9000}]
    info = (await office("")).info
    assert (info.id, info.context) == ("m", 9000)


def groq(written, message="Failed to call a function. Please adjust your prompt"):
    error = {"message": message, "type": "invalid_request_error", "code": "tool_use_failed"}
    return {"error": error | {"failed_generation": written}}


@pytest.mark.parametrize(
    ("answer", "name", "says"),
    [
        (Whole(groq('<function=files_read{"path": 1}>'), 400), "files.read", 'You wrote: <function=files_read{"path"'),
        (["Well.", groq('{"name": "files_read", "arguments": {')], "files.read", "Failed to call a function"),
        ([groq("", "Tool call validation failed: attempted to call tool 'ls' which")], "ls", "validation failed"),
        (Whole({"error": "error parsing tool call: raw='{\"path\"', err=EOF"}, 500), "tool_call", "err=EOF"),
        (
            [Call("files_read", "{"), {"error": {"code": 500, "message": "Failed to parse input at pos 9"}}],
            "files.read",
            "pos",
        ),
        (["Let me.", Finish("function_call_filter: MALFORMED_FUNCTION_CALL")], "tool_call", "malformed_function_call"),
    ],
)
async def test_a_call_that_the_server_could_not_read_comes_back_with_its_fault(server, chat, ask, answer, name, says):
    server.respond = lambda body: answer
    reply = await ask(chat, tools=[READ])
    [call] = reply.calls
    assert (call.name, call.input, says in call.fault, reply.usage.input_tokens > 0) == (name, {}, True, True)
    server.respond = lambda body: "ok"
    assert (await ask(chat, tools=[READ], messages=[user("Go"), *answered(reply)])).text == "ok"
