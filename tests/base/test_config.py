import pytest

from berry_tui.base.config import Config, load_config
from berry_tui.base.failure import Failure

FULL = """
[models]
default = "office/qwen3"
pool = ["openrouter/a/b"]
[providers.office]
base_url = "http://127.0.0.1:8080/v1"
api_key_env = "OFFICE_KEY"
[providers.office.models.qwen3]
context = 200000
price = {input = 1, output = 2.5}
[limits]
calls = 20
cost = 0.5
[permissions]
allow = ["files.*", "process.run:git status"]
[ui]
keys = {send = "ctrl+s"}
"""


def load(home, content):
    home.settings.mkdir(exist_ok=True)
    home.config_file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_config(home)


def test_no_file_gives_the_defaults(home):
    assert load_config(home) == Config()
    assert load_config(home).host.idle_seconds == 300


def test_every_section_is_read(home):
    config = load(home, FULL)
    assert config.models.pool == ("openrouter/a/b",)
    assert config.providers["office"].models["qwen3"].price.output == 2.5
    assert config.limits == {"calls": 20, "cost": 0.5}
    assert config.permissions.allow == ("files.*", "process.run:git status")
    assert config.ui.keys == {"send": "ctrl+s"}


def test_a_bom_and_crlf_change_nothing(home):
    assert load(home, "\ufeff" + FULL.replace("\n", "\r\n")) == load(home, FULL)


def test_the_file_is_read_again_only_when_it_changes(home):
    first = load(home, FULL)
    assert load_config(home) is first
    assert load(home, "[ui]\ntheme = 'light'").ui.theme == "light"


def test_two_changes_within_a_tick_of_the_file_clock_are_both_seen(home, monkeypatch):
    load(home, "[permissions]\ndeny = ['a']")
    status = home.config_file.stat()
    with monkeypatch.context() as stopped:
        stopped.setattr("time.time_ns", lambda: status.st_ctime_ns)
        stopped.setattr("os.stat", lambda *_, **__: status)
        assert load_config(home).permissions.deny == ("a",)
        home.config_file.write_text("[permissions]\ndeny = ['b']")
        assert load_config(home).permissions.deny == ("b",)


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("[models]\ndefault = office/qwen3", "line 2"),
        ("[limits]\ncalls =\xa01", "no-break spaces"),
        ("[modles]", "modles is not a known key. Change it to models"),
        ("[providers.a.models.b]\ncontxt = 1", "providers.a.models.b.contxt is not a known key. Change it to context"),
        ("[providers.a.models.b]\ncontext = '8k'", "providers.a.models.b.context must be a whole number"),
        ("[providers.a]\napi = 'grpc'", 'one of "openai-chat"'),
        ("[providers.a]\nbase_url = 'localhost:80'", "providers.a.base_url must be an address"),
        ("[providers.local]", "another name"),
        ("[models]\ndefault = 'qwen3'", "PROVIDER/ID"),
        ("[models]\npool = 'a/b'", "must be a list"),
        ("models = 'a/b'", "must be a table"),
        ("[limits]\ncals = 3", "Change it to calls"),
        ("[limits]\ncalls = 0", "above zero"),
        ("[limits]\ncost = nan", "above zero"),
        ("[limits]\ndepth = 1.5", "whole number"),
        ("[limits]\ncalls = true", "must be a number"),
        ("[permissions]\ndeny = ['process.run rm']", "permissions.deny[0]"),
        ("[host]\nidle_seconds = -1", "zero or more"),
        pytest.param("a = " + "[" * 5000, "nested too deeply", id="deep"),
        pytest.param("#" * 2_000_000, "larger than 1 MiB", id="large"),
        ("[ui]".encode("utf-16-le"), "Save it as UTF-8"),
    ],
)
def test_a_mistake_is_named_with_its_fix(home, content, says):
    with pytest.raises(Failure) as caught:
        load(home, content)
    assert caught.value.code == "config"
    assert str(home.config_file) in caught.value.message
    assert says in caught.value.message


@pytest.mark.parametrize("key", ["sk-abc123SECRET456def789", "gsk_abc123SECRET456def789", "AIzaSECRET456def789abc123"])
@pytest.mark.parametrize(
    "line", ["api_key = '{}'", "api_key = {}", "api_key_env = '{}'", "api = '{}'", "base_url = 'https://me:{}@host/v1'"]
)
def test_a_pasted_key_is_refused_and_not_repeated(home, line, key):
    with pytest.raises(Failure) as caught:
        load(home, "[providers.a]\n" + line.format(key))
    assert "SECRET" not in caught.value.message
