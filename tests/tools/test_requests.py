"""`web.request` and named secrets. Every request goes to a loopback server of the test's own."""

import html
import json
import random
import shutil
import string
from base64 import b64encode, urlsafe_b64encode
from urllib.parse import quote, quote_plus

import pytest

from berry_tui.base.config import load_config
from berry_tui.base.failure import Failure
from berry_tui.base.masking import MASK
from berry_tui.base.text import well_formed
from berry_tui.protocol.commands import Start
from berry_tui.protocol.events import Acting
from tests.support.harness import js
from tests.support.network import FAR, far_url, make_certificates
from tests.support.processes import until
from tests.support.sandboxes import why_no_sandbox
from tests.support.sites import Api

TOKEN = "tracker-value-0123456789"
GRANTS = ("web.request:127.0.0.1",)


@pytest.fixture
def api():
    with Api() as api:
        yield api


@pytest.fixture
def other():
    with Api() as api:
        yield api


@pytest.fixture(autouse=True)
def routines(berry, monkeypatch):
    monkeypatch.setenv("TRACKER", TOKEN)  # The name does not say that it is secret.
    berry.routines(ask=js("return tools['web.request'](input)", "web.request"))


def configure(home, *hosts, source='env = "TRACKER"', more=""):
    home.config_file.write_text(f"[secrets.tracker]\n{source}\nhosts = {json.dumps(hosts)}\n{more}")


async def request(berry, url, method="GET", grants=GRANTS, **input):
    return await berry.run("ask", {"method": method, "url": url, **input}, grants=grants, attended=False)


async def refusal(berry, url, method="GET", **input):
    with pytest.raises(Failure) as caught:
        await request(berry, url, method, **input)
    return caught.value


async def test_json_goes_out_and_comes_back_with_any_status(berry, api):
    api.respond = lambda seen: (422, {"X-Left": "9", "Set-Cookie": "session=1"}, {"got": json.loads(seen.body)})
    result = await request(berry, f"{api.url}a?b=1", "post", json={"é": [1]}, headers={"User-Agent": "mine"})
    assert (result["status"], result["body"], result["headers"]["x-left"]) == (422, {"got": {"é": [1]}}, "9")
    assert "set-cookie" not in result["headers"]
    [seen] = api.seen
    assert (seen.method, seen.path, seen.headers["user-agent"]) == ("POST", "/a?b=1", "mine")
    assert seen.headers["content-type"] == "application/json"


@pytest.mark.parametrize(
    ("kind", "content", "body"),
    [("text/html", b"<b>x</b>", "<b>x</b>"), ("application/json", b"{oops", "{oops"), ("image/png", b"\0\1", None)],
)
async def test_other_answers_come_as_they_are(berry, api, kind, content, body):
    api.respond = lambda seen: (200, {"Content-Type": kind}, content)
    assert (await request(berry, api.url, "PUT", body="plain"))["body"] == body
    assert api.seen[0].body == b"plain"


async def test_json_with_half_a_character_is_still_parsed(berry, api):
    chance, pieces = random.Random(5), ["\ud83d", "\ude00", "\U0001f600", "\\", "ud83d", '"']
    sent = json.dumps(["".join(chance.choices(pieces, k=5)) for _ in range(200)])
    api.respond = lambda seen: (200, {"Content-Type": "application/json"}, sent.encode())
    assert (await request(berry, api.url))["body"] == [well_formed(text) for text in json.loads(sent)]


@pytest.mark.parametrize("more", [{"headers": {"Host": "x"}}, {"headers": {"a": "b\r\nc: d"}}, {"json": 1, "body": ""}])
async def test_a_request_that_cannot_be_sent_is_refused(berry, api, more):
    assert (await refusal(berry, api.url, "POST", **more)).code == "invalid_input"
    assert not api.seen


async def test_the_question_names_the_host_the_method_and_the_secret(berry, home, api):
    configure(home, api.host)
    run = await berry.start("ask", {"method": "POST", "url": api.url, "json": {"a": 1}, "auth": "tracker"})
    asked = await berry.question()
    assert f"POST request with the secret tracker to {api.host}" in asked.prompt
    assert '{"a":1}' in asked.detail and not api.seen
    await berry.answer("once")
    await berry.result(run)
    assert api.seen[0].headers["authorization"] == f"Bearer {TOKEN}"


async def test_only_a_write_is_an_outside_effect(berry, api):
    for method, effects in (("GET", 0), ("DELETE", 1)):
        await request(berry, api.url, method)
        assert len(berry.events(Acting)) == effects
    assert await berry.run("ask", {"method": "GET", "url": api.url}, grants=GRANTS, mode="read-only")
    refused = await berry.failure("ask", {"method": "POST", "url": api.url}, grants=GRANTS, mode="read-only")
    assert (refused.code, len(api.seen)) == ("read_only", 3)


async def test_a_write_whose_answer_is_lost_has_an_unknown_outcome(berry, api):
    api.respond = lambda seen: None
    assert (await refusal(berry, api.url, "POST")).code == "outcome_unknown"
    assert (len(berry.state.unknown), len(api.seen)) == (1, 1)
    assert (await refusal(berry, api.url)).code == "network"


@pytest.mark.parametrize("value", [TOKEN, "sesame"], ids=["long", "short"])
async def test_a_secret_that_a_server_repeats_reaches_no_script_or_record(berry, home, api, monkeypatch, value):
    monkeypatch.setenv("TRACKER", value)
    configure(home, "127.0.0.1", more='header = "X-Pin"')
    api.respond = lambda seen: (200, {"X-Echo": seen.headers["x-pin"]}, seen.headers)
    result = await request(berry, api.url, auth="tracker", headers={"x-PIN": "guess"})
    assert api.seen[0].headers["x-pin"] == value and "authorization" not in api.seen[0].headers
    assert result["body"]["x-pin"] == result["headers"]["x-echo"] == MASK
    await berry.stop()
    assert not [file for file in home.data.rglob("*") if file.is_file() and value.encode() in file.read_bytes()]


async def test_a_secret_is_masked_however_a_server_escapes_it(berry, home, api, monkeypatch):
    chance = random.Random(3)
    value = "".join(f"{sign}{chance.choice(string.ascii_letters)}" for sign in chance.sample(string.punctuation, 32))
    monkeypatch.setenv("TRACKER", value)
    configure(home, "127.0.0.1")
    escaped = [quote(value), quote_plus(quote_plus(value)), html.escape(value), value.encode().hex()]
    escaped += [json.dumps(value)[1:-1].replace("/", "\\/").replace("&", "\\u0026")]
    escaped += [json.dumps(escaped[-1])[1:-1]]
    texts = [f"{before}{value}".encode() for before in ("", "a", "u:", "Bearer ")]
    encoded = [encode(text).decode() for text in texts for encode in (b64encode, urlsafe_b64encode)]
    api.respond = lambda seen: (200, {}, {"escaped": escaped, "encoded": encoded, "other": value[:-1]})
    body = (await request(berry, api.url, auth="tracker"))["body"]
    assert body["escaped"] == [MASK] * len(escaped) and body["other"] == value[:-1]
    assert all(MASK in text and len(text.replace(MASK, "")) < 15 for text in body["encoded"])


@pytest.mark.parametrize("hosts", [(), ("example.com",), ("127.0.0.1:1",)])
async def test_a_secret_goes_to_its_hosts_alone(berry, home, api, hosts):
    configure(home, *hosts)
    failure = await refusal(berry, api.url, auth="tracker")
    assert failure.code == "denied" and "[secrets.tracker]" in failure.message and not api.seen


async def test_a_redirect_takes_no_credential_to_another_host(berry, home, api, other):
    configure(home, api.host)
    api.respond = lambda seen: (307, {"Location": "/next" if seen.path == "/" else other.url}, b"")
    other.respond = lambda seen: (303, {"Location": "/done"}, b"") if seen.path == "/" else (200, {}, "done")
    result = await request(berry, api.url, "POST", auth="tracker", body="x", headers={"Cookie": "a=1"})
    assert result["body"] == "done"
    sent = [(one.method, one.body, {"authorization", "cookie"} & one.headers.keys()) for one in api.seen + other.seen]
    assert sent == [("POST", b"x", {"authorization", "cookie"})] * 2 + [("POST", b"x", set()), ("GET", b"", set())]


async def test_a_redirect_to_another_host_asks_and_a_no_says_that_the_write_was_made(berry, api, other):
    api.respond = lambda seen: (302, {"Location": other.url}, b"")
    failure = await refusal(berry, api.url, "POST", grants=(f"web.request:{api.host}",))
    assert failure.code == "refused" and "was made" in failure.message and not other.seen


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
async def test_beyond_loopback_a_secret_needs_https(berry, home, api, tmp_path, monkeypatch):
    configure(home, "*.far.test")
    monkeypatch.setenv("NO_PROXY", "*")
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    plain, grants = far_url(api.url, monkeypatch), (*GRANTS, f"web.request:{FAR}")
    with Api(lambda seen: (302, {"Location": plain}, b""), make_certificates(tmp_path)) as safe:
        assert "plain HTTP" in (await refusal(berry, plain, auth="tracker", grants=grants)).message
        await request(berry, safe.url.replace("127.0.0.1", FAR), auth="tracker", grants=grants)
    assert [one.headers.get("authorization") for one in safe.seen + api.seen] == [f"Bearer {TOKEN}", None]


async def test_a_command_is_run_once_and_again_when_its_secret_is_refused(berry, home, api):
    configure(home, api.host, source='cmd = "echo >> runs; cat token"')
    assert "secrets.tracker.cmd ended with status 1" in (await refusal(berry, api.url, auth="tracker")).message
    for value in ("first-0123456789", "first-0123456789", "second-0123456789"):
        (home.settings / "token").write_text(f"{value}\r\n")
        api.respond = lambda seen, value=value: (200 if value in seen.headers["authorization"] else 401, {}, b"")
        assert (await request(berry, api.url, auth="tracker"))["status"] == 200
    assert (home.settings / "runs").read_text() == "\n" * 3


async def test_an_unknown_or_unset_secret_says_what_to_do(berry, home, api, monkeypatch):
    configure(home, api.host)
    assert "There are: tracker" in (await refusal(berry, api.url, auth="trackr")).message
    monkeypatch.delenv("TRACKER")
    assert "TRACKER, which is not set" in (await refusal(berry, api.url, auth="tracker")).message


async def test_after_a_restart_a_request_waits_for_its_secret(berry, home, api, monkeypatch):
    configure(home, api.host)
    berry.hosted = True
    run = await berry.start("ask", {"method": "POST", "url": api.url, "auth": "tracker"})
    await berry.question()
    await berry.crash()
    monkeypatch.delenv("TRACKER")
    session = berry.session
    await berry.open()
    await berry.host.restore()
    stored = berry.host._owned.sessions[session]
    await until(lambda: stored.state.delays)
    assert "TRACKER" in next(iter(stored.state.delays.values())).problem.message and not api.seen
    monkeypatch.setenv("TRACKER", TOKEN)
    await berry.open(session)
    await berry.answer("once")
    await berry.result(run)
    assert api.seen[0].headers["authorization"] == f"Bearer {TOKEN}"


@pytest.mark.parametrize("mode", ["ask", "auto"])
async def test_no_command_gets_a_named_variable_even_in_a_session_that_is_older(berry, home, monkeypatch, mode):
    if mode == "auto" and (why := why_no_sandbox()):
        pytest.skip(why)
    monkeypatch.setenv("COPY", f"x{TOKEN}")
    line = {"command": 'echo "${#TRACKER} ${#COPY}"'}
    berry.routines(look=js("return (await tools['process.run'](input)).output", "process.run"))
    before = await berry.run("look", line, grants=("process.run",), mode=mode)
    assert mode == "auto" or before.split() == ["24", "25"]
    configure(home)
    assert (await berry.result(await berry.do(Start, "look", line))).split() == ["0", "0"]


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ("hosts = []", "exactly one of env and cmd"),
        ('env = "A"\ncmd = "b"', "exactly one of env and cmd"),
        (f'value = "{TOKEN}"', "do not belong in this file"),
        (f'env = "{TOKEN}"', "not the name of a variable"),
        ('env = "A"\nhosts = ["https://example.com/"]', "no scheme or path"),
        ('env = "A"\nhosts = ["*"]', "no scheme or path"),
        ('env = "A"\nheader = "X-Key: abc"', "only the name of a header"),
    ],
)
def test_a_wrong_table_is_explained_without_its_values(home, table, said):
    home.config_file.write_text(f"[secrets.a]\n{table}")
    with pytest.raises(Failure, match=said) as caught:
        load_config(home)
    assert TOKEN not in caught.value.message


@pytest.mark.parametrize("rule", ["web.fetch", "web.fetch:127.0.0.1"])
async def test_what_may_not_be_fetched_is_not_read_by_a_request(berry, home, api, rule):
    home.config_file.write_text(f'[permissions]\ndeny = ["{rule}"]')
    for method in ("GET", "head", "OPTIONS"):
        assert f"denied by the rule '{rule}'" in (await refusal(berry, api.url, method)).message
    await request(berry, api.url, "POST")
    assert [seen.method for seen in api.seen] == ["POST"]


@pytest.mark.parametrize("method", ["GET", "POST"])
async def test_no_redirect_leads_a_request_to_read_what_may_not_be_fetched(berry, home, api, other, method):
    home.config_file.write_text(f'[permissions]\ndeny = ["web.fetch:{other.url.split("/")[2]}"]')
    api.respond = lambda seen: (303, {"Location": other.url}, b"")
    assert (await refusal(berry, api.url, method)).code == "denied" and api.seen and not other.seen
