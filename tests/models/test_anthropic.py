import json

import pytest

from berry_tui.models.connection import Message, ModelFailure, ToolResult
from berry_tui.protocol.values import ToolCall, Usage
from tests.models.histories import READ, SAY, answered, user
from tests.support.model_server import Call, Finish, HttpError, Reasoning, Whole


@pytest.fixture
def api():
    return "anthropic"


def able(*names):
    return {name: {"supported": True} for name in names}


@pytest.fixture
def claude(server, hosted):
    def claude(*thinking, efforts=("low", "medium", "high"), name="claude-sonnet-5-6"):
        capabilities = able("image_input", "structured_outputs") | {
            "thinking": {"types": able(*thinking)},
            "effort": able(*efforts) | {"supported": bool(efforts)},
        }
        entry = {"id": f"{name}-20261221", "max_input_tokens": 500_000, "max_tokens": 128_000}
        server.pages["/v1/models"] = {"data": [entry | {"capabilities": capabilities}]}
        return hosted("anthropic", name)

    return claude


async def test_what_the_listing_says_shapes_the_request(server, claude, ask):
    model = await claude("adaptive")
    assert (model.info.context, model.info.thinking) == (500_000, "always")
    await ask(model, effort="xhigh", approximate_effort=True, thinking=False, temperature=0)
    assert server.requests[0] == {
        "model": "claude-sonnet-5-6",
        "stream": True,
        "max_tokens": 32_000,
        "thinking": {"type": "adaptive", "display": "summarized"},
        "output_config": {"effort": "high"},
        "messages": [{"role": "user", "content": [{"type": "text", "text": "Hello"}]}],
    }
    headers = server.headers[0]
    assert (headers["x-api-key"], headers["anthropic-version"], "authorization" in headers) == (
        "k",
        "2026-10-21",
        False,
    )


async def test_an_older_model_thinks_within_a_budget_but_not_from_the_middle_of_a_turn(server, claude, ask):
    model = await claude("enabled", "disabled", efforts=())
    begun = [user("Go"), Message("assistant", (ToolCall("1", "a", {}),)), Message("tool", (ToolResult("1", 1),))]
    for fields in (
        {},
        {"max_output_tokens": 4000},
        {"max_output_tokens": 1000},
        {"messages": begun},
        {"thinking": False},
    ):
        await ask(model, effort="high", **fields)
    assert [body.get("thinking") for body in server.requests] == [
        {"type": "enabled", "budget_tokens": 16_384},
        {"type": "enabled", "budget_tokens": 3000},
        None,
        None,
        {"type": "disabled"},
    ]
    assert not any("output_config" in body for body in server.requests)


async def test_thinking_goes_back_unchanged_and_in_order(server, chat, ask):
    blocks = [
        {"type": "thinking", "thinking": "", "signature": "one"},
        {"type": "text", "text": "Look."},
        {"type": "redacted_thinking", "data": "two"},
        {"type": "tool_use", "id": "c", "name": "files_read", "input": {"path": "a"}},
    ]
    server.signatures |= {"one", "two"}
    server.respond = lambda body: Whole({"type": "message", "content": blocks, "stop_reason": "tool_use"})
    await ask(chat, tools=[READ], messages=[user("Go"), *answered(await ask(chat, tools=[READ]))])
    assert server.requests[1]["messages"][1]["content"] == blocks


async def test_thinking_bound_to_another_prefix_costs_one_repeat_and_new_thinking_is_kept(server, chat, ask):
    def respond(body):
        def binding(count):
            return str(hash(json.dumps([body["tools"], body["messages"][:count]])))

        for count, message in enumerate(body["messages"]):
            if message["content"][0].get("signature", binding(count)) != binding(count):
                return HttpError(400, "The block is bound to a different conversation")
        return [Reasoning("Hm", binding(len(body["messages"]))), Call("files_read")]

    server.respond, messages = respond, [user("Go")]
    for tools in ([READ], [READ], [READ, SAY], [READ, SAY], [READ, SAY]):
        messages += answered(await ask(chat, tools=tools, messages=messages))
    assert [json.dumps(body).count('"signature"') for body in server.requests] == [0, 1, 2, 0, 1, 2]


async def test_the_cache_is_marked_at_the_instructions_and_at_the_ends_of_this_request_and_the_last(server, chat, ask):
    server.respond, messages = lambda body: [Call("files_read")] * 15, [user("Go")]
    for _ in range(3):
        messages += answered(await ask(chat, instructions="Be.", tools=[READ], messages=messages, cache_key="c"))
    body = server.requests[-1]
    assert [at for at, one in enumerate(body["messages"]) if "cache_control" in one["content"][-1]] == [2, 4]
    assert (body["system"][0]["cache_control"], json.dumps(body).count("cache_control")) == ({"type": "ephemeral"}, 3)


async def test_counts_are_replaced_and_cache_writes_are_priced(server, home, catalog, ask):
    server.configure(home, model="price = {input = 1, output = 10, cached = 0.1, cache_write = 2}")
    usage = {"input_tokens": 10, "cache_read_input_tokens": 100, "cache_creation_input_tokens": 1000}
    server.respond = lambda body: [{"type": "unheard_of"}, {"type": "message_delta", "delta": {}, "usage": usage}, "ok"]
    assert (await ask(await catalog().current())).usage == Usage(1110, 5, 100, 0.00207)


async def test_a_schema_that_the_server_cannot_take_stays_in_the_instructions(server, chat, ask):
    server.respond = lambda body: HttpError(400, "Schema is too complex") if "output_config" in body else '{"a": 1}'
    for schema in ({"type": "object"}, {"type": "object", "properties": {"a": {"type": "integer"}}}):
        assert (await ask(chat, schema=schema)).text == '{"a":1}'
    assert ["JSON Schema" in body["system"][0]["text"] for body in server.requests] == [True] * 3


@pytest.mark.parametrize(
    ("pieces", "code", "retryable"),
    [
        (["Par", {"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}], "unavailable", True),
        ([{"type": "error", "error": {"type": "rate_limit_error", "message": "Slow"}}], "rate_limited", True),
        ([{"type": "error", "error": {"type": "invalid_request_error", "message": "No"}}], "rejected", False),
        ([Finish("model_context_window_exceeded")], "context_overflow", False),
        (["{", Finish("schema_enforcement_failed")], "model_error", True),
    ],
)
async def test_an_error_after_a_200(server, chat, ask, pieces, code, retryable):
    server.respond = lambda body: pieces
    with pytest.raises(ModelFailure) as caught:
        await ask(chat)
    assert (caught.value.code, caught.value.retryable) == (code, retryable)
