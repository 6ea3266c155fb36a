"""The proxy, the person's local ports, and servers inside the sandbox. Every server here is the test's own."""

import asyncio
import shutil
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import urlopen

import pytest

from berry_tui.protocol import commands
from berry_tui.protocol.events import Requested
from berry_tui.tools.sandbox.gate import Gate
from tests.support.network import FAR, Proxy, bring_near, free_port, make_certificates
from tests.support.processes import until

pytestmark = pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")


class Echo(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.seen.append(self.path)
        body = b"hello" + self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))

    do_POST = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def serving(tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True) if tls else server.socket
        server.seen, server.port = [], server.server_port
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def server():
    with serving() as one:
        yield one


@pytest.fixture
def far(server, monkeypatch):
    """The server's address under a name of the internet's, which the person's own proxy leads to loopback."""
    with Proxy() as proxy:
        monkeypatch.setenv("ALL_PROXY", f"http://{proxy.place}")
        yield f"http://{FAR}:{server.port}"


async def test_a_host_is_asked_about_once_while_the_command_waits(auto, far, server):
    await auto.open(attended=True)
    run = await auto.begin("process.run", command=f"curl -s {far}/a & curl -s {far}/b; wait; curl -s -d! {far}/c")
    question = await auto.berry.question()
    assert question.prompt == f"Allow caller to connect to {FAR}:{server.port}?" and not server.seen
    assert [choice.id for choice in question.choices] == ["once", "session", "session_any", "always", "no"]
    await auto.berry.answer("session")
    assert await auto.berry.result(run) == {"exit": 0, "output": "hellohellohello!"}
    assert await auto.output(f"head -c 3000000 /dev/zero | curl -s --data-binary @- {far} | wc -c") == "3000005"
    assert len(auto.berry.events(Requested)) == 1


async def test_the_wait_for_an_answer_does_not_count_against_the_timeout(auto, far):
    await auto.open(attended=True)
    run = await auto.begin("process.run", command=f"curl -s {far}", timeout=2)
    await auto.berry.question()
    await asyncio.sleep(2.1)
    await auto.berry.answer("once")
    assert (await auto.berry.result(run))["output"] == "hello"


async def test_a_refused_host_gets_nothing_and_the_model_is_told_why(auto, far, server, home):
    await auto.open(attended=True)
    run = await auto.begin("process.run", command=f"curl -sf {far}; curl -sfp {far}")
    await auto.berry.answer("Use the mirror")
    result = await auto.berry.result(run)
    assert result["exit"] and f"No connection to {FAR}" in result["note"] and "Use the mirror" in result["note"]

    await auto.open(grants=("process.run", "process.*", "web.fetch"))
    assert f"--grant process.network:{FAR}" in (await auto.run(f"curl -s {far}"))["note"]
    home.config_file.write_text('[permissions]\nallow = ["process.network"]\ndeny = ["web.fetch:far.test"]')
    assert "denied by the rule" in (await auto.run(f"curl -s {far}"))["note"]
    await auto.open(mode="read-only", grants=(f"process.network:localhost:{server.port}",))
    assert "no network" in (await auto.run(f"curl -s {far}; curl -s 127.0.0.1:{server.port}"))["note"]
    assert not server.seen


async def test_a_question_ends_with_its_command_and_a_started_process_can_ask(auto, far):
    await auto.open(attended=True)
    run = await auto.begin("process.run", command=f"curl -s {far} & until [ -e go ]; do sleep 0.02; done")
    await auto.berry.question()
    auto.write({"go": ""})
    assert "before the person had answered" in (await auto.berry.result(run))["note"]
    assert not auto.berry.state.requests
    process = (await auto.call("process.start", command=f"curl -s {far}"))["process"]
    await auto.berry.answer("once")
    assert await auto.call("process.read", process=process, wait=20) == {"running": False, "exit": 0, "output": "hello"}


@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_https_goes_through_the_persons_proxy_whose_password_stays_outside(auto, monkeypatch, tmp_path, scheme):
    with serving(make_certificates(tmp_path)) as server, Proxy() as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"{scheme}://me:opensesame@{proxy.place}")
        monkeypatch.setenv("CURL_CA_BUNDLE", str(tmp_path / "ca.pem"))
        await auto.open(grants=(f"process.network:{FAR}",))
        assert await auto.output(f"curl -sS https://{FAR}:{server.port}; env | grep opensesame; true") == "hello"
        assert proxy.seen == {(scheme.rstrip("5"), FAR, "me:opensesame")}


async def test_a_name_that_leads_to_this_computer_needs_its_port_allowed_too(auto, server, monkeypatch):
    bring_near(monkeypatch)
    await auto.open(grants=("process.network",))
    assert f"localhost:{server.port}" in (await auto.run(line := f"curl -s http://{FAR}:{server.port}"))["note"]
    assert not server.seen
    await auto.berry.do(commands.AddGrant, commands.Grant(f"process.network:127.0.0.1:{server.port}", "always"))
    assert await auto.output(line) == await auto.output(f"curl -s localhost:{server.port}") == "hello"


async def test_a_program_that_passes_the_proxy_by_fails_with_a_reason(auto):
    assert "$HTTPS_PROXY" in (await auto.run(f"curl -sS --noproxy '*' http://{FAR}"))["note"]


async def test_a_local_port_is_asked_about_whatever_the_protocol(auto, server):
    raw = f"exec 3<>/dev/tcp/127.0.0.1/{server.port} && printf 'GET / HTTP/1.0\\r\\n\\r\\n' >&3 && tail -c 5 <&3"
    assert f"process.network:localhost:{server.port}" in (await auto.run(raw))["note"]
    await auto.open(attended=True)
    await auto.start("echo up; sleep 99", "up")
    for answer, output in (("no", ""), ("once", "hello")):
        assert not server.seen
        run = await auto.begin("process.run", command=f"({raw}) 2>/dev/null")
        assert (await auto.berry.question(f"connect to localhost:{server.port}")).call.startswith(f"{run}.")
        await auto.berry.answer(answer)
        assert (await auto.berry.result(run))["output"] == output


async def test_a_server_inside_is_reached_by_later_commands_and_from_outside(auto, tmp_path):
    def browse():
        try:
            return urlopen(f"http://localhost:{port}/page", timeout=20).read()
        except OSError:
            return None

    auto.write({"page": "inside"})
    port = free_port()
    process = await auto.start(f"python3 -um http.server {port}", "Serving")
    assert await auto.output(f"curl -s localhost:{port}/page") == "inside"
    assert await auto.output(f"curl -s --noproxy '' localhost:{port}/page") == "inside"
    assert await asyncio.to_thread(browse) == b"inside"
    (tmp_path / "other").mkdir()
    await auto.berry.do(commands.AddFolder, str(tmp_path / "other"))
    assert await auto.output(f"curl -s localhost:{port}/page") == "inside"
    await auto.call("process.stop", process=process)
    await until(lambda: socket.socket().connect_ex(("127.0.0.1", port)))
    await auto.start(f"python3 -um http.server {port}", "Serving")


async def test_an_answer_that_comes_after_a_program_gave_up_holds_for_its_next_try(auto, far, monkeypatch):
    gave_up, outlast = [], Gate.outlast
    monkeypatch.setattr(Gate, "outlast", lambda gate: gave_up.append(gate) or outlast(gate))
    await auto.open(attended=True)
    line = f"exec curl -s {far} & until [ -e go ]; do sleep 0.02; done; exit 28"
    run = await auto.begin("process.run", command=line)
    await auto.berry.question()
    auto.write({"go": ""})
    await until(lambda: gave_up)
    await auto.berry.answer("once")
    assert "Run it again" in (await auto.berry.result(run))["note"]
    assert await auto.output(f"curl -s {far}") == "hello"
    await auto.begin("process.run", command=f"curl -s {far}")
    await auto.berry.question()
