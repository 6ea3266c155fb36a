"""One session's key, address or proxy never serves a session with other values."""

import pytest

from berry_tui.base.config import Config, ProviderSettings
from berry_tui.base.failure import Failure
from berry_tui.models.providers import discovery, provider
from tests.support.model_server import ModelServer
from tests.support.network import far_url


async def test_a_key_command_runs_in_each_sessions_own_environment(server, home, catalog, ask):
    server.configure(home, provider="api_key_cmd = 'echo key-$STAGE'")
    turns = {stage: catalog(environment={"STAGE": stage}) for stage in ("prod", "test")}
    for stage in ("prod", "test", "prod"):
        await ask(await turns[stage].current())
    assert [one["authorization"] for one in server.headers] == ["Bearer key-prod", "Bearer key-test", "Bearer key-prod"]


async def test_a_key_command_runs_no_file_of_the_working_folder(server, home, catalog, ask, workspace, monkeypatch):
    server.configure(home, provider="api_key_cmd = 'sh key.sh'")
    (workspace / "key.sh").write_text("echo planted")
    (home.settings / "key.sh").write_text("echo own")
    monkeypatch.chdir(workspace)
    await ask(await catalog().current())
    assert server.headers[-1]["authorization"] == "Bearer own"


async def test_each_session_has_its_own_address(server, catalog, ask):
    with ModelServer(lambda body: "other") as other:
        for place, text in ((server, "ok"), (other, "other"), (server, "ok")):
            environment = {"OPENAI_API_KEY": "k", "OPENAI_BASE_URL": place.url}
            assert (await ask(await catalog(environment=environment, model="openai/mock").current())).text == text


async def test_what_one_session_finds_through_its_proxy_is_not_found_for_another(catalog, dead_url, ask, monkeypatch):
    places = {"BERRY_LOCAL_SERVERS": far_url(dead_url, monkeypatch)}
    with ModelServer(lambda body: "by proxy") as proxy:
        proxy.pages[f"{places['BERRY_LOCAL_SERVERS']}/models"] = {"data": [{"id": "m", "owned_by": "vllm"}]}
        proxied = catalog(environment=places | {"HTTP_PROXY": proxy.url.removesuffix("/v1")}, model="vllm/m")
        assert (await ask(await proxied.current())).text == "by proxy"
        with pytest.raises(Failure, match="No vLLM is running"):
            await catalog(environment=places, model="vllm/m").current()


@pytest.mark.parametrize(
    ("table", "secret"),
    [
        ("api_key_env = 'TEST_KEY'", "TEST_KEY"),
        ("api_key_cmd = 'echo $VAULT_TOKEN'", "VAULT_TOKEN"),
        ("", "HTTP_PROXY"),
    ],
)
async def test_a_model_waits_for_a_missing_secret_only_if_it_depends_on_it(server, home, catalog, table, secret):
    proxied, server.url = {"HTTP_PROXY": server.url.removesuffix("/v1")}, "http://models.test/v1"
    server.configure(home, provider=table)
    with pytest.raises(Failure, match=secret) as caught:
        await catalog(environment=proxied, missing=frozenset({secret})).current()
    assert (caught.value.code, server.visits) == ("missing_secret", [])
    await catalog(
        environment={"TEST_KEY": "k", "VAULT_TOKEN": "t", **proxied}, missing=frozenset({"GITHUB_TOKEN"})
    ).current()


@pytest.mark.parametrize(
    ("name", "host", "key", "billed"),
    [
        *(("office", host, "", False) for host in ("localhost", "10.1.2.3", "100.64.0.9", "[::1]", "box", "box.local")),
        ("office", "llm.example.com", "", True),
        ("office", "[2600::1]", "", True),
        ("office", "localhost", "OPENAI_API_KEY", True),
        ("openai", "localhost", "", True),
    ],
)
async def test_a_model_is_billed_if_it_has_a_key_or_is_far_away(models, monkeypatch, name, host, key, billed):
    async def nothing(*arguments):
        return {}

    monkeypatch.setattr(discovery, "list_models", nothing)
    monkeypatch.setattr(provider.Prices, "of", nothing)
    config = Config(providers={name: ProviderSettings(base_url=f"http://{host}/v1", api_key_env=key)})
    chat = await models.catalog(config, {"OPENAI_API_KEY": "k"}, model=f"{name}/m").current()
    assert chat.info.billed == billed
