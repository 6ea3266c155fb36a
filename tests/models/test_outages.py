"""A failure says whether its cause can pass and what it cost, and nothing learnt in an outage outlasts it."""

import asyncio
import json
import socket
import struct

import pytest

from berry_tui.base.failure import PASSING, Failure
from berry_tui.base.needs import ModelNeed
from berry_tui.models.connection import Media
from berry_tui.models.providers import local_servers
from berry_tui.protocol.values import Usage
from tests.models.histories import PNG, user
from tests.support.model_server import APIS, Call, HttpError, ModelServer, Whole


def error(status, message="No", **fields):
    return Whole({"error": {"message": message, **fields}}, status)


GEMINI_LIMIT = {
    "code": 429,
    "status": "RESOURCE_EXHAUSTED",
    "message": "You exceeded your current quota, please check your plan and billing details.",
    "details": [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "41.5s"}],
}
ANSWERS = {
    "unavailable": [
        *map(error, (408, 409, 498, 500, 502, 503, 504, 520, 524, 529)),
        Whole(b"", 503, {"x-should-retry": "false"}),
        Whole(b"", 400, {"x-should-retry": "true"}),
        {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}},
    ],
    "unreachable": [
        error(407),
        Whole(b"404 page not found", 404),
        Whole(b"<html>Down for maintenance</html>"),
        Whole(b"", 302, {"Location": "/login"}),
    ],
    "rate_limited": [
        Whole([{"error": GEMINI_LIMIT}], 429),
        error(429, "Too many tokens. Reduce the length of the messages, or wait. See example.com/settings/billing"),
        {"error": {"code": "429", "message": "Slow down"}},
        {"error": {"code": "rate_limit_exceeded", "message": "Slow down"}},
    ],
    "no_credit": [
        error(402),
        error(429, code="project_spend_limit_exceeded"),
        error(429, code="organization_usage_limit_exceeded"),
        error(429, code="credit_balance_exhausted"),
        error(429, code="billing_not_active"),
        error(429, type="rate_limit_error", details={"error_code": "enforced_spend_limit_reached"}),
        error(400, "You have reached your specified API usage limits."),
        error(400, "Your credit balance is too low"),
        error(400, "Budget has been exceeded! Current cost: 11", type="budget_exceeded"),
        error(403, "Key limit exceeded"),
        {"error": {"code": "api_key_spend_limit_exceeded", "message": "No"}},
    ],
    "bad_key": [error(401), error(400, "Renew it", details=[{"reason": "API_KEY_INVALID"}])],
    "context_overflow": [
        *(
            error(400, words)
            for words in (
                "Prompt too long",
                "Your request exceeded model token limit",
                "This model's maximum prompt length is 9",
                "Input is too long for requested model",
                "The input is longer than the model's context length",
                "Please reduce the length of the messages",
            )
        ),
        error(500, "Context size has been exceeded"),
        error(413, type="request_too_large"),
        error(400, "输入过长", code="context_length_exceeded"),
        error(429, "Request too large for gpt on tokens per min: Limit 30000, Requested 50000"),
    ],
    "rejected": [
        *map(error, (400, 413, 415, 422, 501)),
        Whole({"detail": [{"msg": "Not allowed", "loc": ["body"], "input": "my prompt is too long"}]}, 422),
        error(400, failed_generation="Your usage limit is near"),
    ],
    "model_error": [error(403), error(404)],
}


@pytest.mark.parametrize("code", ANSWERS)
async def test_only_a_cause_that_can_pass_has_a_passing_code(server, chat, failure_of, code):
    for answer in ANSWERS[code]:
        server.respond = lambda body, answer=answer: answer
        failure = await failure_of(chat)
        assert (failure.code, failure.usage) == (code, Usage()), answer
        assert "again" not in failure.message.replace("session again", "")
    assert (code in PASSING) == (code not in ("context_overflow", "rejected", "model_error"))


@pytest.mark.parametrize(
    ("answer", "seconds"),
    [
        (HttpError(429, headers={"Retry-After": "86400"}), 86400),
        (HttpError(503, headers={"Retry-After": "180"}), 180),
        (HttpError(429, headers={"Retry-After": "inf"}), None),
        (Whole([{"error": GEMINI_LIMIT}], 429), 41.5),
        (["Par", {"error": GEMINI_LIMIT}], 41.5),
    ],
)
async def test_the_wait_that_a_server_asks_for_is_kept(server, chat, failure_of, answer, seconds):
    server.respond = lambda body: answer
    assert (await failure_of(chat)).retry_after == seconds


async def test_the_window_that_a_server_states_is_passed_on(server, chat, failure_of):
    stated = {
        "prompt is too long: 213462 tokens > 200000 maximum": 200_000,
        "input length and `max_tokens` exceed context limit: 198000 + 8192 > 200000, decrease it": 200_000,
        "This model's maximum context length is 8,192 tokens. However, you requested 9000 tokens": 8192,
        "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)": 1_048_575,
        "The input (9000 tokens) is longer than the model's context length (8192 tokens).": 8192,
        "Your request exceeded model token limit: 4096 (requested: 9000)": 4096,
        "Prompt contains 9000 tokens, too large for model with 8192 maximum context length": 8192,
        "Prompt has 9000 tokens, but the configured context size is 4096 tokens": 4096,
        "prompt too long; exceeded max context length by 1234 tokens": None,
        "max_tokens: 90000 > 64000, which is the most that is allowed": None,
    }
    for words, context in stated.items():
        server.respond = lambda body, words=words: error(400, words)
        assert (await failure_of(chat)).context == context, words
    server.respond = lambda body: error(400, type="exceed_context_size_error", n_prompt_tokens=900, n_ctx=512)
    assert (await failure_of(chat)).context == 512


async def test_a_connection_that_is_reset_can_pass(catalog, failure_of):
    async def reset(reader, writer):
        await reader.read(1)
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        writer.transport.abort()

    async with await asyncio.start_server(reset, "127.0.0.1", 0) as rude:
        table = f"[providers.office]\nbase_url = 'http://127.0.0.1:{rude.sockets[0].getsockname()[1]}/v1'"
        failure = await failure_of(await catalog(table, model="office/m").current())
    assert (failure.code, failure.usage) == ("connection", Usage())


async def test_a_dead_proxy_can_pass(server, home, catalog, dead_url, failure_of):
    server.url = "http://models.test/v1"
    server.configure(home)
    chat = await catalog(environment={"HTTP_PROXY": dead_url.removesuffix("/v1")}).current()
    assert (await failure_of(chat)).code == "unreachable"


async def test_a_table_that_has_gone_can_come_back_and_a_misspelt_name_cannot(server, home, catalog):
    server.configure(home)
    await catalog().current()
    for model, code in {"test/mock": "config", "tset/mock": "unknown_model"}.items():
        with pytest.raises(Failure) as caught:
            await catalog("", model=model).current()
        assert caught.value.code == code


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("written", ["word " * 800, Call("write", {"text": "word " * 800})], ids=["text", "call"])
async def test_a_reply_that_broke_off_is_paid_for(server, home, catalog, failure_of, api, written):
    server.configure(home, model="price = {input = 1000, output = 2000}")
    server.usage["prompt_tokens"] = 3500
    server.respond = lambda body: [written, b""]
    messages = [user("word " * 1600, Media("image/png", PNG[:12] + "A" * 400_000))]
    usage = (await failure_of(await catalog().current(), messages=messages)).usage
    # Only Anthropic reports the prompt's size at the start.
    assert usage.input_tokens == pytest.approx(3500, rel=0 if api == "anthropic" else 0.05)
    assert usage.output_tokens == pytest.approx(1000, rel=0.05)
    assert usage.cost == pytest.approx((usage.input_tokens + 2 * usage.output_tokens) / 1000)


async def test_usage_that_comes_with_an_error_is_taken_as_it_is(server, chat, failure_of):
    usage = {"prompt_tokens": 7, "completion_tokens": 3, "cost": 0.5}
    server.respond = lambda body: ["word " * 100, {"error": {"message": "Gone"}, "usage": usage}]
    assert (await failure_of(chat)).usage == Usage(7, 3, 0, 0.5)


async def test_a_server_that_reports_no_usage_is_still_counted(server, chat, ask):
    server.usage, server.respond = None, lambda body: "word " * 80
    usage = (await ask(chat, "word " * 800)).usage
    assert (usage.input_tokens, usage.output_tokens) == (pytest.approx(1000, rel=0.05), 100)


@pytest.fixture
def office(server, catalog):
    return catalog(f"[providers.office]\nbase_url = '{server.url}'\n[models]\npool = ['office/b']", model="office/m")


SEEING = {"data": [{"id": "m", "context_length": 9000, "architecture": {"input_modalities": ["image"]}}]}


@pytest.mark.parametrize("outage", [HttpError(503), HttpError(404), HttpError(401), Whole(b"<p>Soon"), {"data": []}])
async def test_one_long_turn_learns_what_an_outage_hid(server, office, ask, failure_of, outage):
    server.pages["/v1/models"], server.respond = outage, lambda body: HttpError(503)
    await failure_of(chat := await office.current())
    assert chat.info.context is None
    server.pages["/v1/models"] = SEEING
    assert (await office.current()).info.context == 9000


async def test_an_outage_is_not_taken_for_a_lack_of_ability(server, office):
    need, server.pages["/v1/models"] = ModelNeed(input_modalities=("image",)), HttpError(529)
    with pytest.raises(Failure, match="cannot tell what office/m can do") as caught:
        await office.select(need)
    assert caught.value.code == "unavailable"
    server.pages["/v1/models"] = SEEING
    assert (await office.select(need)).info.id == "m"


async def test_a_listing_that_is_always_broken_stops_nothing(server, office, ask):
    server.pages["/v1/models"] = HttpError(500)
    await office.choose("office/m")
    assert (await ask(await office.current())).text == "ok"
    with pytest.raises(Failure, match="No model meets"):
        await office.select(ModelNeed(input_modalities=("image",)))


async def test_a_second_local_server_does_not_inherit_the_firsts_name(server, catalog, capture, ask, monkeypatch):
    monkeypatch.setattr(local_servers, "_BELIEVED_SECONDS", 0)
    with ModelServer(lambda body: "second") as second:
        listing = second.pages["/v1/models"] = json.loads(capture("models.json"))
        turn = catalog(environment={"BERRY_LOCAL_SERVERS": f"{server.url},{second.url}"}, model="llamacpp/local")
        server.pages["/v1/models"] = HttpError(503)
        await turn.current()
        server.pages["/v1/models"] = listing
        assert (await ask(await turn.current())).text == "ok"
        server.pages["/v1/models"] = HttpError(503)
        assert (await turn.offers())[0].name == "llamacpp/local"
        with pytest.raises(Failure, match=r"No llama\.cpp is running"):
            await turn.current()
        await turn.select(ModelNeed(provider=f"127.0.0.1:{second.server_port}", id="local"))
