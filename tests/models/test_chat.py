import asyncio
import json
import re
import threading

import pytest

from berry_tui.models.connection import Media, Message, ToolResult, ToolSpec
from berry_tui.protocol.values import ToolCall, Usage
from tests.models.histories import PNG, answered, user
from tests.support.model_server import Call, Finish, HttpError, Whole

OBJECT = {"type": "object"}


def delta(**fields):
    return {"choices": [{"delta": fields}]}


def piece(arguments, name=None, **fields):
    return delta(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


def exchange(reply):
    return [user("Go"), *answered(reply)]


async def test_a_plain_request_has_nothing_that_a_server_could_refuse(server, chat, ask):
    await ask(chat, instructions="Count.")
    assert server.requests[0] == {
        "model": "mock",
        "stream": True,
        "stream_options": {"include_usage": True},
        "messages": [{"role": "system", "content": "Count."}, {"role": "user", "content": "Hello"}],
    }


async def test_cancelling_closes_the_request(server, chat, ask):
    started = asyncio.Event()
    server.respond = lambda body: iter(lambda: server.disconnected.wait(0.01) or "more", None)
    request = asyncio.create_task(ask(chat, on_delta=lambda *_: started.set()))
    await started.wait()
    request.cancel()
    assert await asyncio.to_thread(server.disconnected.wait, 10)


async def test_requests_run_at_once(server, chat, ask):
    everyone = threading.Barrier(120)
    server.respond = lambda body: (everyone.wait(30), body["messages"][0]["content"])[1]
    replies = await asyncio.gather(*(ask(chat, str(number)) for number in range(120)))
    assert [reply.text for reply in replies] == [str(number) for number in range(120)]


async def test_real_responses_are_read(server, chat, ask, capture):
    async def replay(name):
        server.respond = lambda body: capture(name) if name.endswith(".sse") else Whole(capture(name))
        return await ask(chat)

    streamed, whole = await replay("tool_parallel_stream.sse"), await replay("tool_parallel.json")
    assert len(streamed.calls) == 2
    assert [(call.name, call.input) for call in streamed.calls] == [(call.name, call.input) for call in whole.calls]
    cut = await replay("tool_call_stream_truncated.sse")
    assert (cut.truncated, "cut off" in cut.calls[0].fault, cut.usage) == (True, True, Usage(306, 21, 305))
    assert (await replay("chat_stream_length.sse")).truncated
    assert (await replay("thinking_on_stream.sse")).reasoning
    assert not (await replay("chat_stream_unicode.sse")).text.isascii()


@pytest.mark.parametrize(
    ("pieces", "calls"),
    [
        ([piece("{", "a", id="1"), piece("}"), piece('{"n":1}', "b", id="2")], [("a", {}), ("b", {"n": 1})]),
        ([piece("{}", "a", index=0, id="1"), piece("{}", "a", index=0, id="2")], [("a", {}), ("a", {})]),
        ([piece("{}", "a", index=0, id="1"), piece("{}", "a", index=1, id="1")], [("a", {}), ("a", {})]),
        ([piece('{"n":1}', "a"), piece('{"n":2}', "a")], [("a", {"n": 1}), ("a", {"n": 2})]),
        ([piece('{"n":', "a", index=0, id="1"), piece("{}}", "a", index=0, id="1")], [("a", {"n": {}})]),
        ([piece("{", "a", index=0), piece("{}", "b", index=1), piece("}", index=0)], [("a", {}), ("b", {})]),
        ([piece("", "a", index=0), piece(None, "a", index=1), piece("null", "a", index=2)], [("a", {})] * 3),
        ([delta(tool_calls=[{"function": {"name": "a"}}]), Finish("STRANGE")], [("a", {})]),
        (["Hi", piece("", "", index=0)], []),
        ([piece({"n": 1}, "a")], [("a", {"n": 1})]),
    ],
)
async def test_calls_are_collected_however_a_server_sends_them(server, chat, ask, pieces, calls):
    server.respond = lambda body: pieces
    reply = await ask(chat)
    assert [(call.name, call.input) for call in reply.calls] == calls
    assert not any(call.fault for call in reply.calls)
    assert len({call.id for call in reply.calls} - {""}) == len(calls)


async def test_broken_arguments_are_marked_and_never_sent_back(server, chat, ask):
    server.respond = lambda body: Call("a", '{"a":', id="same")
    reply = await ask(chat)
    assert 'not valid JSON: {"a":' in reply.calls[0].fault
    again = await ask(chat, messages=exchange(reply))
    assert server.requests[1]["messages"][1]["tool_calls"][0]["function"]["arguments"] == "{}"
    assert again.calls[0].id != "same"


async def test_names_ids_and_inputs_make_the_round_trip(server, chat, ask, catalog):
    names = ["files.read", "files_read", "9 é", "x" * 70, "x" * 71]
    tools = [
        *(ToolSpec(name, "", OBJECT) for name in names),
        ToolSpec("say", "", {"type": "string"}),
        ToolSpec("any", "", None),
    ]
    arguments = [{}] * 5 + [{"input": "hi"}, {"input": {"input": 1}}]
    server.respond = lambda body: [
        Call(tool["function"]["name"], given, id=f"functions.{'y' * 50}:{index}")
        for index, (tool, given) in enumerate(zip(body["tools"], arguments, strict=True))
    ]
    reply = await ask(chat, tools=tools)
    assert [call.name for call in reply.calls] == [tool.name for tool in tools]
    assert [call.input for call in reply.calls[5:]] == ["hi", {"input": 1}]
    await ask(chat, tools=tools, messages=exchange(reply))
    offered = [tool["function"] for tool in server.requests[1]["tools"]]
    sent = server.requests[1]["messages"][1]["tool_calls"]
    assert all(re.fullmatch(r"[A-Za-z_][\w-]{0,63}", tool["name"], re.ASCII) for tool in offered)
    assert offered[5]["parameters"]["properties"] == {"input": {"type": "string"}}
    assert [call["function"]["name"] for call in sent] == [tool["name"] for tool in offered]
    assert [json.loads(call["function"]["arguments"]) for call in sent] == arguments
    assert [call["id"] for call in sent] == [call.id for call in reply.calls]
    await ask(await catalog(model="test/other").current(), tools=tools, messages=exchange(reply))
    foreign = server.requests[2]["messages"][1]["tool_calls"]
    assert len({call["id"] for call in foreign if re.fullmatch(r"[\w-]{1,40}", call["id"])}) == 7


async def test_a_mask_changes_the_choice_and_not_the_tools(server, chat, ask):
    tools = [ToolSpec("a.b", "", OBJECT), ToolSpec("c", "", OBJECT)]
    for allowed in (None, ["c", "a.b"], [], ["a.b"]):
        await ask(chat, tools=tools, allowed=allowed)
    subset = {"mode": "auto", "tools": [{"type": "function", "function": {"name": "a_b"}}]}
    choices = [None, None, "none", {"type": "allowed_tools", "allowed_tools": subset}]
    assert [body.get("tool_choice") for body in server.requests] == choices
    assert all(len(body["tools"]) == 2 for body in server.requests)


async def test_reasoning_goes_back_only_to_its_origin(server, chat, ask, catalog):
    signature = {"google": {"thought_signature": "signed"}}
    server.respond = lambda body: [
        delta(reasoning="Let me ", reasoning_details=[{"type": "reasoning.text", "index": 0, "text": "Let me "}]),
        delta(
            reasoning="see", reasoning_details=[{"type": "reasoning.text", "index": 0, "text": "see", "signature": "s"}]
        ),
        Call("a"),
        delta(tool_calls=[{"extra_content": signature}]),
    ]
    messages = exchange(await ask(chat))
    await ask(chat, messages=messages)
    await ask(await catalog(model="test/other").current(), messages=messages)
    own, foreign = (body["messages"][1] for body in server.requests[1:])
    assert own["reasoning_details"] == [{"type": "reasoning.text", "index": 0, "text": "Let me see", "signature": "s"}]
    assert own["tool_calls"][0]["extra_content"] == signature
    assert not re.search("Let me|signed", json.dumps(foreign))


@pytest.mark.parametrize(
    ("content", "text", "reasoning"),
    [
        ("<think>Hm</think>\nYes", "Yes", "Hm"),
        ("Hm\n</think>\n\nYes", "Yes", "Hm"),
        ("Use </think>.", "Use </think>.", ""),
    ],
)
async def test_reasoning_left_in_the_text_is_moved(server, chat, ask, content, text, reasoning):
    server.respond = lambda body: list(content)
    reply = await ask(chat)
    assert (reply.text, reply.reasoning) == (text, reasoning)


async def test_images_follow_results_and_one_that_would_be_rejected_is_left_out(server, chat, ask, catalog):
    parts = (ToolResult("1", error="half"), Media("image/jpeg", PNG), Media("image/png", "Qk0AAAA="))
    messages = [Message("assistant", (ToolCall("1", "look", {}),)), Message("tool", parts)]
    await ask(chat, messages=messages)
    await ask(await catalog(model="test/blind").current(), messages=messages)
    *_, result, shown = server.requests[0]["messages"]
    assert result == {"role": "tool", "tool_call_id": "1", "content": "Error: half"}
    assert shown["content"][0] == {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}}
    assert "left out" in shown["content"][1]["text"]
    assert PNG not in json.dumps(server.requests[1])


async def test_lone_surrogates_are_replaced_both_ways(server, chat, ask):
    server.respond = lambda body: ["a\ud83d", Call("t", '{"x": "\\udc00"}')]
    reply = await ask(chat, "b\udc80")
    assert server.requests[0]["messages"][0]["content"] == "b\ufffd"
    assert (reply.text, reply.calls[0].input) == ("a\ufffd", {"x": "\ufffd"})


async def test_cost_is_reported_or_comes_from_the_price(server, home, catalog, ask):
    server.configure(home, model="price = {input = 2, output = 10, cached = 1}")
    chat = await catalog().current()
    details = {"prompt_tokens_details": {"cached_tokens": 400}}
    server.usage = {"prompt_tokens": 1000, "completion_tokens": 50, "total_tokens": 1100, **details}
    assert (await ask(chat)).usage == Usage(1000, 100, 400, 0.0026)
    server.usage["cost"] = 0.5
    assert (await ask(chat)).usage.cost == 0.5


async def test_comment_lines_are_skipped(server, chat, ask):
    server.respond = lambda body: [b": OPENROUTER PROCESSING\n\n", "ok", b"data: [DONE]\n\n"]
    assert (await ask(chat)).text == "ok"


async def test_claude_on_openrouter_is_asked_to_cache_and_gets_an_effort_that_it_has(server, hosted, ask):
    reasoning = {"supported_efforts": ["low", "high"]}
    entry = {
        "id": "anthropic/claude",
        "supported_parameters": ["reasoning", "structured_outputs"],
        "reasoning": reasoning,
    }
    server.pages["/v1/models"] = {"data": [entry]}
    claude = await hosted("openrouter", entry["id"])
    await ask(claude, effort="max", approximate_effort=True, cache_key="c", schema=OBJECT)
    assert [server.requests[0][name] for name in ("cache_control", "reasoning", "provider")] == [
        {"type": "ephemeral"},
        {"effort": "high"},
        {"require_parameters": True},
    ]


async def test_a_server_that_refuses_stream_options_is_not_sent_them_again(server, chat, ask):
    server.respond = lambda body: HttpError(400, "Unknown name stream_options") if "stream_options" in body else "ok"
    assert [(await ask(chat)).text, (await ask(chat)).text] == ["ok", "ok"]
    assert len(server.requests) == 3
