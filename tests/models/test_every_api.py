"""What holds on all three APIs."""

import json
import threading
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from berry_tui.models.apis import reader
from berry_tui.models.connection import Media, Message, ModelFailure, Text, ToolResult, ToolSpec
from berry_tui.protocol.values import ToolCall, Usage
from tests.models.histories import JPEG, PNG, READ, SAY, answered, user
from tests.support.model_apis import messages_of, tool_names
from tests.support.model_server import APIS, Call, Finish, HttpError, Reasoning
from tests.support.odd_schemas import ODD_SCHEMAS, check_portable

pytestmark = pytest.mark.parametrize("api", APIS)


async def test_each_delta_arrives_before_the_next_is_sent(server, chat, ask):
    seen, heard = [], threading.Semaphore(0)

    def respond(body):
        for part in (Reasoning("Hm."), "One\u2028", "two\ud83d"):
            yield part
            assert heard.acquire(timeout=10)
        yield Call("files_read", {"path": "a"}, "c1")

    server.respond = respond
    reply = await ask(chat, tools=[READ], on_delta=lambda *parts: (seen.append(parts), heard.release()))
    assert seen == [("", "Hm."), ("One\u2028", ""), ("two\ufffd", "")]
    assert (reply.text, reply.reasoning, reply.usage) == ("One\u2028two\ufffd", "Hm.", Usage(10, 5))
    assert reply.calls == (ToolCall("c1", "files.read", {"path": "a"}),)


async def test_cached_tokens_are_part_of_the_input_and_cost_less(server, home, catalog, ask):
    server.configure(home, model="price = {input = 2, output = 10, cached = 1}")
    server.usage = {"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 400}}
    assert (await ask(await catalog().current())).usage == Usage(1000, 100, 400, 0.0026)


async def test_a_mask_keeps_the_tools(server, chat, ask, api):
    await ask(chat, tools=[READ, SAY], allowed=[])
    await ask(chat, tools=[READ, SAY], allowed=["say"])
    nothing, some = server.requests
    assert tool_names(nothing) == tool_names(some) == ["files_read", "say"]
    assert nothing["tool_choice"] in ("none", {"type": "none"})
    assert ("say" in json.dumps(some.get("tool_choice"))) == ("allowed_tools" in chat.info.tool_choice)
    assert ("allowed_tools" in chat.info.tool_choice) == (api != "anthropic")


async def test_a_structured_answer_comes_back_in_its_own_schema(server, chat, ask):
    server.respond = lambda body: '{"value": [3]}'
    assert (await ask(chat, schema={"type": "array", "items": {"type": "integer", "maximum": 9}})).text == "[3]"
    sent = json.dumps({name: server.requests[0].get(name) for name in ("response_format", "text", "output_config")})
    assert '"additionalProperties": false' in sent
    assert "maximum" not in sent


@pytest.mark.parametrize(
    ("pieces", "code", "retryable"),
    [
        (["Par", Finish("error")], "unavailable", True),
        (["Par", b""], "connection", True),
        (["Par", Finish("content_filter")], "refused", False),
        ([HttpError(529, "Overloaded")], "unavailable", True),
        ([HttpError(400, "prompt is too long: 9 tokens > 8 maximum")], "context_overflow", False),
        ([HttpError(400, "Your input exceeds the context window of this model")], "context_overflow", False),
        ([HttpError(400, "The input token count (9) exceeds the maximum (8)")], "context_overflow", False),
        ([HttpError(400, "9 is greater than the context length")], "context_overflow", False),
    ],
)
async def test_failures(server, chat, ask, pieces, code, retryable):
    server.respond = lambda body: pieces
    with pytest.raises(ModelFailure) as caught:
        await ask(chat)
    assert (caught.value.code, caught.value.retryable, len(server.requests)) == (code, retryable, 1)


@pytest.mark.parametrize("keep_alive", [b": still here\n\n", {"type": "ping"}, {"type": "keepalive"}])
async def test_keep_alives_hold_a_stream_open_for_long_but_not_for_ever(server, chat, ask, monkeypatch, keep_alive):
    clock, heard = SimpleNamespace(now=0), threading.Semaphore(0)
    monkeypatch.setattr(reader, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def respond(body):
        for word in ("One", "two", "three"):
            yield from (keep_alive, word)
            assert heard.acquire(timeout=10)
            clock.now += reader.KEEP_ALIVE_SECONDS - 1
        while not server.disconnected.wait(0.005):
            clock.now += reader.KEEP_ALIVE_SECONDS
            yield keep_alive

    server.respond, words = respond, []
    with pytest.raises(ModelFailure, match="nothing but keep-alives") as caught:
        await ask(chat, on_delta=lambda text, _: (words.append(text), heard.release()))
    assert (words, caught.value.retryable) == (["One", "two", "three"], True)


async def test_tools_go_in_their_portable_form_and_calls_come_back_in_their_own(server, chat, ask):
    tools = [ToolSpec(name, "", schema) for name, schema in ODD_SCHEMAS.items()]
    server.respond = lambda body: Call("dollars", {"_ref": "a", "_filter": {"_ref": "b"}})
    reply = await ask(chat, tools=tools)
    assert reply.calls[0].input == {"$ref": "a", "$filter": {"$ref": "b"}}
    await ask(chat, tools=tools, messages=[user("Go"), *answered(reply)])
    assert '"$ref"' not in json.dumps(server.requests[1])
    for tool in server.requests[1]["tools"]:
        check_portable(tool.get("input_schema") or tool.get("function", tool)["parameters"])


async def test_a_schema_that_the_server_refuses_stays_in_the_instructions(server, chat, ask):
    refusal = HttpError(400, "Invalid schema for response_format 'answer': Expected at most 1000 enum values")
    server.respond = lambda body: refusal if body.keys() & {"response_format", "text", "output_config"} else "1"
    assert (await ask(chat, schema={"type": "integer"})).text == "1"
    assert "JSON Schema" in messages_of(server.requests[1])[0]["content"]


async def test_a_call_that_was_cut_off_is_marked_and_can_be_sent_back(server, chat, ask):
    server.respond = lambda body: [Reasoning("Hm"), Call("files_read", '{"path":'), Finish("length")]
    reply = await ask(chat, tools=[READ])
    assert (reply.truncated, "cut off" in reply.calls[0].fault) == (True, True)
    await ask(chat, tools=[READ], messages=[user("Go"), *answered(reply)])
    assert messages_of(server.requests[1])[1]["tool_calls"][0]["function"]["arguments"] == "{}"


async def test_reasoning_with_nothing_after_it_is_not_sent_back(server, chat, ask):
    server.respond = lambda body: ["So", Reasoning("Hm", "dangling"), Finish("length")]
    await ask(chat, messages=[user("Go"), *answered(await ask(chat)), user("More")])
    assert len(server.requests) == 2
    assert "dangling" not in json.dumps(server.requests[1])


async def test_a_tools_images_reach_the_model_as_what_their_bytes_are(server, chat, ask):
    parts = [
        {"text": "Two shots"},
        {"mediaType": "image/png", "raw": JPEG},
        {"mediaType": "image/svg+xml", "raw": "PHN2"},
        {"mediaType": "audio/wav", "raw": "UklGRiQAAABXQVZFZm10IA=="},
        {"mediaType": "image/png", "raw": "UklGRiQAAABXRUJQVlA4IA=="},
    ]
    server.respond = lambda body: Call("files_read")
    await ask(chat, tools=[READ], messages=[user("Go"), *answered(await ask(chat), value={"parts": parts})])
    sent = json.dumps(server.requests[1])
    assert f"data:image/jpeg;base64,{JPEG}" in sent or f'"media_type": "image/jpeg", "data": "{JPEG}"' in sent
    assert ("PHN2" in sent, sent.count("UklGR"), sent.count("image/webp")) == (False, 1, 1)
    assert messages_of(server.requests[1])[2]["content"].startswith("Two shots\n\n[An attachment (image/svg+xml)")


async def test_a_rejected_image_is_left_out_for_good_and_an_earlier_one_stays(server, chat, ask):
    server.respond = lambda body: HttpError(400, "Dimensions exceed 8000 pixels") if JPEG in json.dumps(body) else "ok"
    messages = [user("Good", Media("image/png", PNG))]
    for said in (user("Huge", Media("image/jpeg", JPEG)), user("hi")):
        messages += [*answered(await ask(chat, messages=messages)), said]
    reloaded = [Message(one.role, one.parts, one.reasoning, one.origin, one.opaque) for one in messages]
    await ask(chat, messages=reloaded)
    assert [(PNG in sent, JPEG in sent) for sent in map(json.dumps, server.requests)] == [
        (True, False),
        (True, True),
        (True, False),
        (True, False),
    ]
    assert "rejected it" in messages_of(server.requests[-1])[2]["content"]


async def test_an_old_image_that_a_new_provider_rejects_is_left_out(server, chat, ask):
    server.respond = lambda body: HttpError(413, "Too large") if PNG in json.dumps(body) else "ok"
    messages = [user(Media("image/png", PNG)), Message("assistant", (Text("A cat"),), origin="other/m"), user("hi")]
    assert (await ask(chat, messages=messages)).text == "ok"


async def test_a_refusal_that_is_not_about_the_image_is_still_reported(server, chat, ask):
    server.respond = lambda body: HttpError(400, "No such model")
    with pytest.raises(ModelFailure, match="No such model"):
        await ask(chat, messages=[user(Media("image/png", PNG))])
    assert len(server.requests) == 2


async def test_a_template_that_wants_alternating_roles_gets_them(server, chat, ask):
    server.respond = lambda body: (
        HttpError(500, "Jinja Exception: roles must alternate") if messages_of(body)[1:] else "ok"
    )
    for _ in range(2):
        await ask(chat, messages=[user("One"), user("Two")])
    assert [[one["content"] for one in messages_of(body)] for body in server.requests[1:]] == [["One\n\nTwo"]] * 2


TEXTS = st.sampled_from(["", " \n", "hi", "}]}", "\ud800"])
CALL_IDS = st.sampled_from(["c", "functions.read:0", "x" * 90, "é"])
TURNS = st.lists(st.tuples(st.sampled_from(["user", "assistant", "calls"]), TEXTS, CALL_IDS), max_size=6)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow], max_examples=40)
@given(turns=TURNS, tools=st.sampled_from([[], [READ]]))
async def test_any_history_from_another_model_is_accepted(server, chat, ask, turns, tools):
    messages = []
    for number, (kind, text, call_id) in enumerate(turns):
        foreign = {"blocks": [{"type": "thinking"}], "items": [{"type": "reasoning"}], "reasoning_field": "reasoning"}
        calls = (ToolCall(f"{call_id}{number}", "gone.tool", text),) if kind == "calls" else ()
        role = "user" if kind == "user" else "assistant"
        messages.append(Message(role, (Text(text), *calls), "private", "other/m", foreign))
        if calls:
            messages.append(Message("tool", (ToolResult(calls[0].id, text, text if number % 2 else None),)))
    before = len(server.requests)
    assert (await ask(chat, messages=messages, tools=tools, cache_key="k")).text == "ok"
    [sent] = server.requests[before:]
    assert "private" not in json.dumps(sent)
    assert all(one["content"].strip() or one["tool_calls"] for one in messages_of(sent))
