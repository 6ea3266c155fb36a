import json

import pytest

from berry_tui.models.connection import ModelFailure
from tests.models.histories import READ, SAY, answered, user
from tests.support.model_server import Call, HttpError, Reasoning, Whole


@pytest.fixture
def api():
    return "openai-responses"


def message(text, **fields):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content, **fields}


def whole(*output, **fields):
    return Whole({"status": "completed", "error": None, "output": list(output), **fields})


async def test_openai_reasons_with_tools_and_stores_nothing(server, hosted, ask):
    gpt = await hosted("openai", "gpt-5.6")
    await ask(gpt, instructions="Be.", tools=[READ, SAY], allowed=["say"], effort="high", temperature=0, cache_key="c")
    body = server.requests[0]
    assert [tool["strict"] for tool in body.pop("tools")] == [False, False]
    assert body == {
        "model": "gpt-5.6",
        "stream": True,
        "store": False,
        "instructions": "Be.",
        "prompt_cache_key": "c",
        "reasoning": {"effort": "high", "summary": "auto"},
        "include": ["reasoning.encrypted_content"],
        "tool_choice": {"type": "allowed_tools", "mode": "auto", "tools": [{"type": "function", "name": "say"}]},
        "input": [{"role": "user", "content": "Hello"}],
    }


async def test_items_go_back_in_order_with_their_finished_ciphertext(server, chat, ask, catalog):
    server.respond = lambda body: [Reasoning("Hm", "one"), "Look.", Reasoning("So", "two"), Call("files_read", id="c")]
    messages = [user("Go"), *answered(await ask(chat, tools=[READ]))]
    await ask(chat, messages=messages)
    await ask(await catalog(model="test/other").current(), messages=messages)
    own, foreign = (body["input"][1:-1] for body in server.requests[1:])
    assert [(item["id"], item.get("encrypted_content")) for item in own] == [
        ("rs_1_0", "one"),
        ("msg_1_1", None),
        ("rs_1_2", "two"),
        ("fc_1_3", None),
    ]
    assert [(item["type"], "id" in item) for item in foreign] == [("message", False), ("function_call", False)]


async def test_a_phase_is_kept_and_a_schema_is_about_the_last_message(server, chat, ask):
    unreplayable = {"type": "reasoning", "id": "rs_1", "summary": []}
    output = unreplayable, message("Well.", phase="commentary"), message('{"value":1}', phase="final_answer")
    server.respond = lambda body: whole(*output)
    reply = await ask(chat, schema={"type": "integer"})
    assert reply.text == "1"
    await ask(chat, messages=[user("Go"), *answered(reply), user("More")])
    assert [(item["phase"], "id" in item) for item in server.requests[1]["input"][1:-1]] == [
        ("commentary", False),
        ("final_answer", False),
    ]


async def test_reasoning_that_the_server_can_no_longer_read_is_left_out(server, chat, ask):
    server.respond = lambda body: [Reasoning("Hm"), "Yes"]
    messages = [user("Go"), *answered(await ask(chat)), user("More")]
    server.signatures.clear()
    assert (await ask(chat, messages=messages)).text == "Yes"
    assert "msg_" not in json.dumps(server.requests[-1])


async def test_an_answer_that_fills_the_limit_was_cut_off_whatever_the_server_calls_it(server, chat, ask):
    server.usage["completion_tokens"] = 20
    assert [(await ask(chat, max_output_tokens=limit)).truncated for limit in (20, 21)] == [True, False]


async def test_an_account_that_may_not_have_summaries_goes_without(server, chat, ask):
    refusal = HttpError(400, "Your organization must be verified to generate reasoning summaries")
    server.respond = lambda body: refusal if "summary" in body["reasoning"] else "ok"
    assert [(await ask(chat, effort="low")).text for _ in range(2)] == ["ok", "ok"]
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    ("piece", "code", "retryable"),
    [
        ({"type": "error", "code": "rate_limit_exceeded", "message": "Why"}, "rate_limited", True),
        ({"type": "error", "error": {"code": "insufficient_quota", "message": "Why"}}, "no_credit", False),
        ({"type": "error", "error": {"code": "context_length_exceeded", "message": "Why"}}, "context_overflow", False),
        (
            {"type": "response.failed", "response": {"error": {"code": "invalid_prompt", "message": "Why"}}},
            "rejected",
            False,
        ),
        (whole(message("") | {"content": [{"type": "refusal", "refusal": "Why"}]}), "refused", False),
    ],
)
async def test_an_error_after_a_200_has_its_own_reason(server, chat, ask, piece, code, retryable):
    server.respond = lambda body: piece
    with pytest.raises(ModelFailure, match="Why") as caught:
        await ask(chat)
    assert (caught.value.code, caught.value.retryable) == (code, retryable)
