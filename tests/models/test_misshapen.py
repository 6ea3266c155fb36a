"""Whatever a server sends, the outcome is a reply that can be stored and sent back, or a failure with a reason."""

import json
from contextlib import suppress

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from berry_tui.models.connection import ModelFailure, Reply
from tests.models.histories import READ, answered, user
from tests.support.model_server import APIS, STREAMS, HttpError, Whole

ODD = st.sampled_from([None, True, -1, 1e308, 2**70, "", "x", [], [1], [[]], {}, {"type": 1}])


def events_of(server):
    events = []
    stream = STREAMS[server.api](server, lambda event: events.append(json.loads(json.dumps(event))))
    stream.reasoning("Hm", "")
    stream.text("Look.")
    stream.call("c", "files_read", '{"path": "a"}')
    stream.end("tool_calls")
    return [event for event in events if event != "[DONE]"]


def places_in(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places_in(value[key])


@pytest.mark.parametrize("api", APIS)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow], max_examples=60)
@given(data=st.data(), odd=ODD)
async def test_any_one_value_of_a_stream_may_be_wrong(server, chat, ask, data, odd):
    events = events_of(server)
    places = list(places_in(events))
    holder, key = places[data.draw(st.integers(0, len(places) - 1))]
    holder[key] = odd
    server.respond = lambda body: "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode()
    with suppress(ModelFailure):
        reply = await ask(chat, tools=[READ])
        assert msgspec.json.decode(msgspec.json.encode(reply), type=Reply) == reply
        server.respond = lambda body: HttpError(400)
        await ask(chat, tools=[READ], messages=[user("Go"), *answered(reply)])


@pytest.mark.parametrize(
    ("api", "body"),
    [
        ("anthropic", {"content": [{"type": "text", "text": "ok"}], "stop_reason": 1}),
        ("openai-responses", {"output": [{"type": "message", "content": [{"text": "ok"}]}], "status": None}),
    ],
)
async def test_an_odd_reason_for_ending_does_not_lose_the_answer(server, chat, ask, body):
    server.respond = lambda _: Whole(body)
    assert (await ask(chat)).text == "ok"
