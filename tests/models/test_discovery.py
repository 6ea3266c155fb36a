"""What a server says of its models is kept only while it can be trusted."""

import asyncio
import json

import pytest

from berry_tui.base.failure import Failure
from berry_tui.models.providers import discovery, provider
from tests.support.model_server import HttpError, Whole


@pytest.fixture
def office(server, catalog):
    config = f"[providers.office]\nbase_url = '{server.url}'\n"
    return lambda model="m", table="": catalog(config + table, model=f"office/{model}")


def listing(**contexts):
    return {"data": [{"id": name, "context_length": context} for name, context in contexts.items()]}


async def context_of(catalog):
    return (await catalog.current()).info.context


@pytest.mark.parametrize(
    "hiccup", [HttpError(500), HttpError(502), HttpError(529), Whole(b"{", headers={"Content-Length": 99})]
)
async def test_a_listing_that_failed_for_a_moment_is_asked_for_again(server, office, hiccup):
    server.pages["/v1/models"] = hiccup
    assert await context_of(office()) is None
    server.pages["/v1/models"] = listing(m=9000)
    assert await context_of(office()) == 9000


async def test_a_server_with_no_listing_is_asked_once(server, office):
    del server.pages["/v1/models"]
    assert [await context_of(office(name)) for name in "aaa"] == [None] * 3
    assert server.visits == ["/v1/models"]


async def test_a_model_that_the_server_gained_since_is_known(server, office):
    server.pages["/v1/models"] = listing(m=9000)
    await office().current()
    server.pages["/v1/models"] = listing(m=9000, new=7000)
    assert await context_of(office("new")) == 7000


async def test_a_local_server_is_believed_for_a_short_while(server, office, capture, monkeypatch):
    monkeypatch.setattr(provider, "LOCAL_FACTS_SECONDS", 0)
    server.pages["/v1/models"] = json.loads(capture("models.json"))
    server.pages["/props"] = {"default_generation_settings": {"n_ctx": 4096}}
    first = await office("local").current()
    assert await office("local").current() is first
    server.pages["/props"] = {"default_generation_settings": {"n_ctx": 65_536}}
    assert await context_of(office("local")) == 65_536
    server.pages["/props"] = HttpError(503, "Loading model")
    assert await context_of(office("local")) == 65_536


@pytest.mark.parametrize(
    ("listed", "model", "accepted"),
    [
        ("claude-sonnet-5-6-20261221", "claude-sonnet-5-6", True),
        ("gpt-5.6-2026-07-01", "gpt-5.6", True),
        ("qwen3:latest", "qwen3", True),
        ("openai/luna", "openai/luna:nitro", True),
        ("claude-sonnet-5-6", "claude-sonnet", False),
        ("qwen3:8b", "qwen3", False),
    ],
)
async def test_an_alias_is_accepted_and_the_mere_start_of_a_name_is_not(server, office, listed, model, accepted):
    server.pages["/v1/models"] = listing(**{listed: 9000})
    chosen = office()
    if accepted:
        await chosen.choose(f"office/{model}")
        assert await context_of(chosen) == 9000
    else:
        with pytest.raises(Failure, match=f"such as office/{listed}"):
            await chosen.choose(f"office/{model}")


async def test_a_slow_key_command_is_not_taken_for_a_slow_server(server, office, monkeypatch):
    async def slow_shell(*arguments, start=asyncio.create_subprocess_shell, **options):
        loop = asyncio.get_running_loop()
        monkeypatch.setattr(loop, "time", lambda now=loop.time: now() + 2 * discovery.SECONDS)
        return await start(*arguments, **options)

    monkeypatch.setattr(asyncio, "create_subprocess_shell", slow_shell)
    server.pages["/v1/models"] = listing(m=9000)
    assert await context_of(office(table="api_key_cmd = 'echo key'")) == 9000


@pytest.mark.parametrize("address", ["http://[:::]", "http://127.0.0.1:99999"])
async def test_an_address_that_cannot_be_one_is_named(catalog, address):
    with pytest.raises(Failure, match="BERRY_LOCAL_SERVERS must hold an address"):
        await catalog(environment={"BERRY_LOCAL_SERVERS": address}).current()
