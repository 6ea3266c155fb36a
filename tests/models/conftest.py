import socket
from pathlib import Path

import pytest

from berry_tui.base.config import load_config
from berry_tui.models.connection import Message, ModelFailure, Request, Text
from berry_tui.models.engine.weights import TINY
from berry_tui.models.pool import Models
from berry_tui.models.providers import prices
from tests.support.model_server import ModelServer


@pytest.fixture
async def models(home):
    models = Models(home)
    yield models
    await models.close()


@pytest.fixture
def api():
    return "openai-chat"


@pytest.fixture
def server(api):
    with ModelServer(api=api) as server:
        yield server


@pytest.fixture
def dead_url():
    """A port of our own on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}/v1"


@pytest.fixture
def catalog(models, home):
    """A new turn's catalog, after `config` is written if it is given."""

    def catalog(config=None, environment=None, **options):
        if config is not None:
            home.settings.mkdir(exist_ok=True)
            home.config_file.write_text(config)
        return models.catalog(load_config(home), {"BERRY_LOCAL_SERVERS": "", **(environment or {})}, **options)

    return catalog


@pytest.fixture
async def chat(server, home, catalog):
    server.configure(home)
    return await catalog().current()


@pytest.fixture
def ask():
    async def ask(connection, text="Hello", on_delta=lambda text, reasoning: None, **fields):
        usual = {"routine": "chat", "input": text, "instructions": "", "messages": [Message("user", (Text(text),))]}
        return await connection.complete(Request(**usual | fields), on_delta)

    return ask


@pytest.fixture
def failure_of(ask):
    async def failure_of(connection, **fields):
        with pytest.raises(ModelFailure) as caught:
            await ask(connection, **fields)
        return caught.value

    return failure_of


@pytest.fixture
def capture():
    return lambda name: (Path(__file__).parent / "captures" / name).read_bytes()


@pytest.fixture(scope="session")
def look_up_once():
    """The published prices, without half a second for a new process in each test."""
    look_up, found = prices._look_up, {}

    async def look_up_once(seller, models):
        if (key := (seller, *models)) not in found:
            found[key] = await look_up(seller, models)
        return found[key]

    return look_up_once


@pytest.fixture
def hosted(server, catalog, look_up_once, monkeypatch):
    """A built-in provider, at the mock's address."""
    monkeypatch.setattr(prices, "_look_up", look_up_once)

    def hosted(name, model="", table=""):
        config = f"[providers.{name}]\nbase_url = '{server.url}'\n{table}"
        return catalog(config, {f"{name.upper()}_API_KEY": "k"}, model=model and f"{name}/{model}").current()

    return hosted


@pytest.fixture
def tiny_in_the_hub_cache():
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        for name in TINY.sources:
            try_to_load_from_cache(TINY.repository, name) or hf_hub_download(TINY.repository, name)
    except Exception as error:  # noqa: BLE001
        pytest.skip(f"{TINY.repository} cannot be downloaded: {error}")


@pytest.fixture
def tiny_in_the_home(home, cache):
    """The tiny model's file, which is made once and kept in pytest's cache."""
    from berry_tui.models.engine.download import download

    kept, reports = cache.mkdir("models") / TINY.file, []
    download({"name": TINY.name, "path": kept}, reports.append, [])
    if not kept.exists():
        pytest.skip(f"{TINY.repository} cannot be downloaded: {reports[-1]['error']}")
    (home.folder("models") / TINY.file).symlink_to(kept)
