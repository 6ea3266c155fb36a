import json

import pytest

from tests.support.harness import run_command
from tests.support.model_server import ModelServer


@pytest.fixture
def server(home):
    with ModelServer() as server:
        server.pages["/v1/models"] = {"data": [{"id": "mock"}, {"id": "[/b]\x1b[2J", "context_length": 131072}]}
        server.configure(home, model="context = 200000\nprice = {input = 3, output = 15}")
        yield server


def listed(*words):
    return {model["name"]: model for model in json.loads(run_command("models", "--json", *words).stdout)}


def test_the_table_shows_context_price_and_abilities(server, monkeypatch):
    monkeypatch.setenv("COLUMNS", "140")
    lines = [" ".join(line.split()) for line in run_command("models").stdout.splitlines()]
    assert lines[1].startswith("test/mock 200k $3/$15 tools, images Chosen.")
    assert lines[2].startswith("test/[/b] 128k tools")
    assert lines[3].startswith("local/standard 32k tools, thinking 3.0 GB to download.")


def test_use_chooses_the_model_for_new_sessions(server):
    server.pages["/v1/models"]["data"].append({"id": "second"})
    assert run_command("models", "use", "test/second").stdout == "New sessions use test/second.\n"
    assert {name: model["chosen"] for name, model in listed("test/", "O").items()} == {
        "test/mock": False,
        "test/second": True,
    }
    assert listed()["test/mock"]["price"]["output"] == 15
    assert run_command("run", "chat", "Hello").returncode == 0
    assert server.requests[0]["model"] == "second"


@pytest.mark.parametrize(("words", "says"), [(["test/mok"], "such as test/mock"), ([], "Name one model")])
def test_a_choice_that_cannot_work_changes_nothing(server, words, says):
    result = run_command("models", "use", *words)
    assert (result.returncode, says in result.stderr) == (2, True)
    assert listed()["test/mock"]["chosen"]


def test_a_provider_that_cannot_be_asked_is_named_and_the_others_are_listed(server, home):
    server.configure(home, rest=f"[providers.locked]\nbase_url = '{server.url}'\napi_key_env = 'LOCKED_KEY'")
    result = run_command("models", "--json")
    assert "LOCKED_KEY is not set" in result.stderr
    assert json.loads(result.stdout)[0]["abilities"] == ["tools", "images"]
