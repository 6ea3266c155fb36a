"""Berry's requests and its reading of streams, held against the `openai` and `anthropic` packages.

Those take seconds to load, so they are imported where they are used: every worker collects this file.
"""

import json
import sys
import types
from collections import abc
from functools import cache
from typing import Annotated, Any, Literal, Required, Union, get_args, get_origin

import pytest
from typing_extensions import get_type_hints, is_typeddict

from berry_tui.models.connection import Media, Message, ToolResult
from berry_tui.protocol.values import ToolCall
from tests.models.histories import PNG, READ, SAY, answered, user
from tests.support.model_server import APIS, Call, Finish, Reasoning

pytestmark = pytest.mark.parametrize("api", APIS)


def body_type(api):
    from anthropic.types.message_create_params import MessageCreateParamsStreaming
    from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
    from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

    kinds = CompletionCreateParamsStreaming, ResponseCreateParamsStreaming, MessageCreateParamsStreaming
    return kinds[APIS.index(api)]


@cache
def fields_of(kind):
    return get_type_hints(kind, localns=vars(sys.modules[kind.__module__]), include_extras=True)


def faults(value, kind, where="body"):
    """Unlike pydantic's reading of these types, this looks inside iterables and refuses unknown keys."""
    origin, inner = get_origin(kind), get_args(kind)
    if origin in (Required, Annotated):
        return faults(value, inner[0], where)
    if origin in (Union, types.UnionType):
        return min((faults(value, option, where) for option in inner), key=len)
    if is_typeddict(kind) and isinstance(value, dict):
        fields = fields_of(kind)
        missing = [name for name in fields if get_origin(fields[name]) is Required and name not in value]
        found = [f"{where}.{name} is missing or unknown" for name in (*missing, *value.keys() - fields.keys())]
        return found + [
            one for key in value.keys() & fields for one in faults(value[key], fields[key], f"{where}.{key}")
        ]
    if origin in (list, abc.Iterable, abc.Sequence) and isinstance(value, list):
        return [one for at, item in enumerate(value) for one in faults(item, inner[0], f"{where}[{at}]")]
    if origin is Literal:
        fits = value in inner
    else:
        plain = origin or kind
        fits = plain in (object, Any, type(value)) or (plain, type(value)) == (float, int)
    return [] if fits else [f"{where} is not a {kind}"]


async def test_requests_are_of_the_makers_types(server, hosted, ask, api):
    table = f"api = '{api}'\nmodels.m = {{thinking = 'switchable', supported_parameters = ['effort', 'temperature']}}"
    model = await hosted("anthropic" if api == "anthropic" else "openai", "m", table)
    thought = [] if api == "openai-chat" else [Reasoning("Hm")]
    server.respond = lambda body: [*thought, "Look.", Call("files_read", {"path": "a"}), Call("say", {"input": 1})]
    shot = {"parts": [{"text": "A shot"}, {"mediaType": "image/png", "raw": PNG}]}
    messages = [
        user("See", Media("image/png", PNG)),
        Message("assistant", (*user("Well.").parts, ToolCall("odd.id:1", "gone", [1])), origin="other/m"),
        Message("tool", (ToolResult("odd.id:1", error="No"),)),
        *answered(await ask(model, tools=[READ, SAY]), model.info.name, shot),
        user(""),
    ]
    everything = {"instructions": "Be.", "effort": "low", "temperature": 1, "max_output_tokens": 99, "cache_key": "c"}
    for fields in (
        {},
        {"tools": [READ, SAY], "allowed": ["say"], "schema": {"enum": ["a"]}, "thinking": True, **everything},
        {"tools": [READ], "allowed": [], "schema": {"type": "object"}, "thinking": False},
    ):
        await ask(model, messages=messages, **fields)
    kind = body_type(api)
    assert [faults(body, kind) for body in server.requests] == [[]] * 4
    name = "input" if api == "openai-responses" else "messages"
    assert faults(server.requests[0] | {name: [{"role": "user", "content": [{"type": "text", "txt": ""}]}]}, kind)


def read_by_openai_chat(url):
    import openai

    options = {"model": "mock", "messages": [], "stream_options": {"include_usage": True}}
    with openai.OpenAI(base_url=url, api_key="k") as client, client.chat.completions.stream(**options) as stream:
        final = stream.until_done().current_completion_snapshot
    said, usage = final.choices[0].message, final.usage
    calls = [(call.id, call.function.name, json.loads(call.function.arguments)) for call in said.tool_calls or []]
    counts = usage.prompt_tokens, usage.completion_tokens, usage.prompt_tokens_details.cached_tokens
    cut = final.choices[0].finish_reason == "length"
    return said.content or "", getattr(said, "reasoning_content", ""), calls, counts, cut


def read_by_openai_responses(url):
    import openai

    with (
        openai.OpenAI(base_url=url, api_key="k") as client,
        client.responses.stream(model="mock", input=[{"role": "user", "content": "Hi"}]) as stream,
    ):
        final = list(stream)[-1].response
    reasoning = "".join(part.text for item in final.output if item.type == "reasoning" for part in item.summary)
    calls = [(one.call_id, one.name, json.loads(one.arguments)) for one in final.output if one.type == "function_call"]
    counts = final.usage.input_tokens, final.usage.output_tokens, final.usage.input_tokens_details.cached_tokens
    return final.output_text, reasoning, calls, counts, final.status == "incomplete"


def read_by_anthropic(url):
    import anthropic

    options = {
        "model": "mock",
        "max_tokens": 9,
        "messages": [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}],
    }
    with (
        anthropic.Anthropic(base_url=url.removesuffix("/v1"), api_key="k") as client,
        client.messages.stream(**options) as stream,
    ):
        final = stream.get_final_message()
    text, reasoning = ("".join(getattr(block, name, "") for block in final.content) for name in ("text", "thinking"))
    calls = [(block.id, block.name, block.input) for block in final.content if block.type == "tool_use"]
    cached = final.usage.cache_read_input_tokens
    counts = final.usage.input_tokens + cached, final.usage.output_tokens, cached
    return text, reasoning, calls, counts, final.stop_reason == "max_tokens"


READERS = dict(zip(APIS, (read_by_openai_chat, read_by_openai_responses, read_by_anthropic), strict=True))


@pytest.mark.parametrize(
    "pieces",
    [
        ["One\u2028", "漢字 👩\u200d🔬", "\r\n\ndata: x"],
        [Reasoning("Let me "), Reasoning("see"), "Two.", Call("a", {"n": [1, "é"]}, "c1"), Call("b", {}, "c2")],
        [Call("a", {"text": "}\n{"}, "c1")],
        ["Cut", Finish("length")],
    ],
)
async def test_a_stream_reads_the_same(server, chat, ask, api, pieces):
    server.respond = lambda body: pieces
    server.usage["prompt_tokens_details"] = {"cached_tokens": 4}
    reply = await ask(chat)
    calls = [(call.id, call.name, call.input) for call in reply.calls]
    counts = reply.usage.input_tokens, reply.usage.output_tokens, reply.usage.cached_tokens
    assert (reply.text, reply.reasoning, calls, counts, reply.truncated) == READERS[api](server.url)
