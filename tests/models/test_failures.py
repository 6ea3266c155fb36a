import asyncio
import os
import shutil
import ssl
import subprocess
import threading

import pytest

from berry_tui.base.failure import Failure
from berry_tui.base.masking import MASK, masked
from berry_tui.models.http import endpoint
from berry_tui.models.retry import retry_delay
from tests.support.model_server import Finish, HttpError, ModelServer, Whole

KEY = "sk-very-secret-key"


def waits(failure):
    return [delay for attempt in range(1, 20) if (delay := retry_delay(failure, attempt)) is not None]


@pytest.mark.parametrize(
    ("pieces", "code", "retried", "says"),
    [
        ([HttpError(401, f"Incorrect key {KEY[:12]}…")], "bad_key", False, "Put a valid key in TEST_KEY"),
        ([Whole([{"error": {"message": "API key not valid"}}], 400)], "bad_key", False, "TEST_KEY"),
        ([HttpError(403, f"{KEY} may not\x1b[2J")], "model_error", False, "[key] may not."),
        ([HttpError(404, "No such model")], "model_error", False, "No such model. Check the model's name"),
        ([HttpError(429, "Slow down")], "rate_limited", True, "Slow down"),
        ([HttpError(429, "insufficient_quota")], "no_credit", False, "Add credit"),
        ([HttpError(429, "Tomorrow", {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"})], "rate_limited", False, ""),
        ([HttpError(500, "No", {"x-should-retry": "false"})], "rejected", False, "No"),
        ([HttpError(500, "model requires more system memory")], "unavailable", False, "lower context"),
        ([HttpError(307, "", {"Location": "/elsewhere"})], "unreachable", False, "redirects"),
        ([Whole(b"<html>Oops</html>", 502)], "unavailable", True, "502: Bad Gateway"),
        ([HttpError(400, "Prompt is too long")], "context_overflow", False, "too long"),
        (["Par", {"error": {"message": "Overloaded", "code": 529}}], "unavailable", True, "Overloaded"),
        (["Par", {"error": "maximum context length is 8"}], "context_overflow", False, "length is 8"),
        (["Par", Finish("error")], "unavailable", True, "failed"),
        (["Par", Finish("abort")], "unavailable", True, "no whole answer"),
        (["Par", Finish("insufficient_system_resource")], "unavailable", True, "no whole answer"),
        (["Par", Finish("content_filter: RECITATION")], "refused", False, "content filter"),
        ([Whole([{"error": {"code": 400, "message": "Unknown field"}}])], "rejected", False, "400: Unknown field"),
        ([HttpError(429, "Wait", {"Retry-After": f"Fri, 01 Jan {10**20} 00:00:00 GMT"})], "rate_limited", True, "Wait"),
        ([Finish("MALFORMED_FUNCTION_CALL")], "model_error", True, "malformed_function_call"),
        ([{"choices": [{"delta": {"refusal": "I will not"}}]}], "refused", False, "I will not"),
        (["Par", b""], "connection", True, "before the answer was complete"),
        (["Par", b'data: {"choi'], "connection", True, "before the answer was complete"),
        ([Whole(b'{"choi', headers={"Content-Length": 99})], "connection", True, "before the answer was complete"),
        ([Whole(b"<html>Welcome</html>")], "unreachable", False, "base_url"),
        ([Whole({"hello": 1})], "bad_response", False, "base_url"),
        ([{"choices": [{"delta": {"content": 5}}]}], "bad_response", False, "Chat Completions"),
    ],
)
async def test_a_failure_says_why_and_is_retried_only_if_it_may_pass(
    server, home, catalog, failure_of, pieces, code, retried, says
):
    server.configure(home, provider="api_key_env = 'TEST_KEY'")
    server.respond = lambda body: pieces
    failure = await failure_of(await catalog(environment={"TEST_KEY": KEY + "\n"}).current())
    assert (failure.code, bool(waits(failure))) == (code, retried)
    assert says in failure.message
    assert KEY[:10] not in failure.message
    assert server.headers[0]["authorization"] == f"Bearer {KEY}"


async def test_real_errors_are_understood(server, chat, capture, failure_of):
    server.respond = lambda body: Whole(capture("error_context_overflow.json"), 400)
    assert (await failure_of(chat)).code == "context_overflow"
    server.respond = lambda body: Whole(capture("error_template_no_user.json"), 500)
    assert not (await failure_of(chat)).retryable


async def test_waits_follow_the_server_or_grow_and_then_end(server, chat, failure_of):
    server.respond = lambda body: HttpError(429, headers={"retry-after-ms": "1500", "retry-after": "9"})
    assert waits(await failure_of(chat)) == [1.5] * 5
    server.respond = lambda body: HttpError(500)
    growing = waits(await failure_of(chat))
    assert (len(growing), growing) == (5, sorted(growing))
    assert growing[-1] <= 8


async def test_a_dead_server_is_reported_after_two_short_waits(catalog, dead_url, failure_of):
    failure = await failure_of(
        await catalog(f"[providers.office]\nbase_url = '{dead_url}'", model="office/m").current()
    )
    assert f"Cannot reach office at {dead_url}" in failure.message
    assert waits(failure) == [0.2, 0.6]


async def test_an_endless_response_is_stopped(server, chat, failure_of, monkeypatch):
    monkeypatch.setattr(endpoint, "MAX_RESPONSE_BYTES", 1 << 20)
    server.respond = lambda body: iter(lambda: b"data: " + b"x" * 65536, None)
    assert "larger than 1 MiB" in (await failure_of(chat)).message


async def test_a_key_command_runs_once_and_again_when_its_key_expires(server, home, catalog, ask, failure_of, tmp_path):
    server.configure(home, provider='api_key_cmd = \'read key < "$KEY_FILE"; echo "$key"\'')
    (tmp_path / "key").write_text("first\n")
    chat = await catalog(environment={"KEY_FILE": str(tmp_path / "key")}).current()
    (tmp_path / "key").write_text("second\n")
    await ask(chat)
    server.respond = lambda body: HttpError(401)
    assert (await failure_of(chat)).retryable
    assert not (await failure_of(chat)).retryable
    assert [headers["authorization"] for headers in server.headers] == ["Bearer first", "Bearer first", "Bearer second"]


async def test_a_late_refusal_of_the_old_key_does_not_condemn_the_new_one(server, home, catalog, ask, failure_of):
    server.configure(home, provider="api_key_cmd = 'echo $$'")
    chat, arrived, may_refuse = await catalog().current(), threading.Event(), threading.Event()
    server.respond = lambda body: (arrived.set(), may_refuse.wait(10), HttpError(401))[-1]
    late = asyncio.create_task(failure_of(chat))
    assert await asyncio.to_thread(arrived.wait, 10)
    server.respond = lambda body: HttpError(401)
    await failure_of(chat)
    server.respond = lambda body: "ok"
    await ask(chat)
    may_refuse.set()
    assert (await late).retryable
    await ask(chat)
    old, _, new, last = (headers["authorization"] for headers in server.headers)
    assert old != new == last


async def test_a_key_command_that_failed_runs_again_in_the_newer_environment(server, home, catalog, ask):
    server.configure(home, provider="api_key_cmd = 'echo $UNLOCKED'")
    with pytest.raises(Failure, match="printed nothing"):
        await catalog().current()
    await ask(await catalog(environment={"UNLOCKED": "key"}).current())
    assert server.headers[0]["authorization"] == "Bearer key"


async def test_a_commands_key_can_be_masked_before_the_server_is_asked_anything(server, home, catalog, ask, tmp_path):
    server.configure(home, provider=f"api_key_cmd = 'echo learnt-from-a-command | tee -a {tmp_path}/runs'")
    for _ in range(2):
        await catalog(environment={"PATH": os.environ["PATH"]}).learn_key()
    assert (masked("learnt-from-a-command"), server.visits) == (MASK, [])
    await ask(await catalog(environment={"PATH": os.environ["PATH"]}).current())
    assert (tmp_path / "runs").read_text() == "learnt-from-a-command\n"


async def test_a_failed_key_command_is_named_without_its_output(server, home, catalog):
    server.configure(home, provider=f"api_key_cmd = 'echo {KEY}; exit 3'")
    with pytest.raises(Failure, match=r"providers\.test\.api_key_cmd ended with status 3") as caught:
        await catalog().current()
    assert KEY not in caught.value.message


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is needed to make a certificate")
async def test_a_certificate_is_trusted_only_when_the_session_says_so(home, catalog, ask, failure_of, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    for command in (
        "-keyout ca.key -out ca.pem -subj /CN=authority",
        f"-keyout {key.name} -out {certificate.name} -subj /CN=server -CA ca.pem -CAkey ca.key "
        "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE -addext extendedKeyUsage=serverAuth",
    ):
        arguments = f"openssl req -x509 -newkey rsa:2048 -nodes -days 2 {command}".split()
        subprocess.run(arguments, cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server = ModelServer()
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.url = server.url.replace("http:", "https:")
    with server:
        server.configure(home)
        assert "SSL_CERT_FILE" in (await failure_of(await catalog().current())).message
        (named := tmp_path / "named.pem").touch()
        trusting = await catalog(environment={"SSL_CERT_FILE": str(named)}).current()
        shutil.copy(tmp_path / "ca.pem", named)
        assert (await ask(trusting)).text == "ok"
