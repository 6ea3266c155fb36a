import json

import genai_prices
import pytest

from berry_tui.base.config import Config
from berry_tui.models.pool import Models
from berry_tui.models.providers.prices import Prices


@pytest.mark.parametrize(
    ("provider", "model", "api"),
    [("openai", "gpt-5.6", "openai-responses"), ("anthropic", "claude-sonnet-5-6", "anthropic")],
)
async def test_cost_and_context_are_the_published_ones(server, hosted, ask, provider, model):
    connection = await hosted(provider, model)
    for size in (1000, 300_000):
        server.usage = {"prompt_tokens": size, "completion_tokens": 70, "prompt_tokens_details": {"cached_tokens": 400}}
        usage = genai_prices.Usage(input_tokens=size, output_tokens=70, cache_read_tokens=400)
        published = genai_prices.calc_price(usage, model, provider_id=provider)
        assert (await ask(connection)).usage.cost == pytest.approx(float(published.total_price))
    assert connection.info.context == published.model.context_window


async def test_prices_are_kept_on_disk_until_the_day_or_the_library_changes(home, tmp_path, monkeypatch):
    async def input_price():
        return (await Prices(home).of("openai", ["gpt-4o"]))["gpt-4o"].price.input

    published, path = await input_price(), home.data / "cache" / "prices.json"
    kept = json.loads(path.read_text())
    kept["sellers"]["openai"]["gpt-4o"]["price"]["input"] = 77
    path.write_text(json.dumps(kept))
    assert await input_price() == 77
    path.write_text(json.dumps(kept | {"edition": "2020" + kept["edition"][4:]}))
    assert await input_price() == published
    path.write_text(json.dumps(kept))
    (upgraded := tmp_path / "upgraded.py").touch()
    monkeypatch.setattr(genai_prices.__spec__, "origin", str(upgraded))
    assert await input_price() == published


async def test_another_seller_is_known_by_its_address(home):
    found = await Prices(home).of("https://api.mistral.ai/v1", ["mistral-large-latest", "unheard-of"])
    assert (found["mistral-large-latest"].price.input > 0, found["unheard-of"].price) == (True, None)


async def test_a_local_server_needs_no_prices(server, home):
    async with Models(home) as models:
        await models.catalog(Config(), {"BERRY_LOCAL_SERVERS": server.url}).offers()
    assert not (home.data / "cache").exists()


async def test_an_offer_shows_context_price_and_abilities(server, catalog):
    server.pages["/v1/models"] = {"data": [{"id": "gpt-4o"}]}
    offers = await catalog(f"[providers.openai]\nbase_url = '{server.url}'", {"OPENAI_API_KEY": "k"}).offers()
    assert offers[0].description.startswith("128k context · $2.5/$10 per Mtok · tools, images · OpenAI")
