"""One contract for proxies and certificates, kept by model requests, the web tools and MCP servers alike."""

import shutil
import socket
import ssl
from contextlib import ExitStack

import pytest
from hypothesis import given
from hypothesis import strategies as st

from berry_tui.base.config import load_config
from berry_tui.base.environment import Environment
from berry_tui.base.failure import Failure
from berry_tui.base.network import proxy_for
from berry_tui.base.placeholders import filled, placeholders
from berry_tui.models.connection import Message, Request, Text
from berry_tui.models.pool import Models
from berry_tui.tools.mcp.entries import Entry, require_secrets
from berry_tui.tools.mcp.servers import Servers
from berry_tui.tools.scope import Scope
from berry_tui.tools.web.definitions import fetch_tool
from tests.support.mcp_servers import HttpMock
from tests.support.model_server import ModelServer
from tests.support.network import FAR, Proxy, bring_near, make_certificates


class ModelUser:
    def serve(self):
        return ModelServer()

    async def reach(self, server, url, environment, home):
        server.url = f"{url}/v1"
        server.configure(home)
        models = Models(home)
        try:
            chat = await models.catalog(load_config(home), environment.variables, missing=environment.missing).current()
            request = Request(routine="chat", input="", instructions="", messages=[Message("user", (Text("Hi"),))])
            assert (await chat.complete(request, lambda text, reasoning: None)).text == "ok"
        finally:
            await models.close()


class WebUser:
    def serve(self):
        return ModelServer()

    async def authorize(self, access):
        pass

    async def reach(self, server, url, environment, home):
        self.scope, self.home = Scope(home.data, environment), home
        assert "mock" in await fetch_tool().act(self, {"url": f"{url}/v1/models"})


class McpUser:
    def serve(self):
        return HttpMock()

    async def reach(self, server, url, environment, home):
        servers, entry = Servers(home), Entry(url=f"{url}/mcp")
        require_secrets(entry, environment)
        try:
            remote = servers.get(home.data, "far", entry, environment.variables, None)
            await remote.connected(lambda: environment.for_children)
            assert "echo" in remote.listing.tools
        finally:
            await servers.close()


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    if not shutil.which("openssl"):
        pytest.skip("openssl is needed to make a certificate")
    folder = tmp_path_factory.mktemp("authority")
    return folder / "ca.pem", make_certificates(folder)


@pytest.fixture
def proxy():
    with Proxy() as proxy:
        yield proxy


@pytest.fixture
def dead():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture(params=[ModelUser, WebUser, McpUser])
def reach(request, home, authority, dead, monkeypatch):
    """Makes one request with these variables. The process's own variables say otherwise, and must not count."""
    user = request.param()
    servers = {"http": user.serve(), "https": user.serve()}
    servers["https"].socket = authority[1].wrap_socket(servers["https"].socket, server_side=True)
    bring_near(monkeypatch, *(server.server_port for server in servers.values()))
    for name, value in {"all_proxy": dead, "no_proxy": FAR, "SSL_CERT_FILE": str(authority[0])}.items():
        monkeypatch.setenv(name, value)

    async def reach(scheme="http", host=FAR, missing=(), **variables):
        url = f"{scheme}://{host}:{servers[scheme].server_port}"
        variables = {name: str(value).replace("PORT", url.rpartition(":")[2]) for name, value in variables.items()}
        await user.reach(servers[scheme], url, Environment(variables, missing=frozenset(missing)), home)

    with ExitStack() as running:
        for server in servers.values():
            running.enter_context(server)
        yield reach


async def refusal(attempt):
    with pytest.raises(Failure) as caught:
        await attempt
    return caught.value


async def test_each_kind_of_proxy_is_used_for_its_scheme(reach, proxy, authority, dead):
    trust, at = {"SSL_CERT_FILE": authority[0]}, proxy.place
    for scheme, variables, kind, login in [
        ("http", {"HTTP_PROXY": at, "HTTPS_PROXY": dead, "ALL_PROXY": f"socks5://{dead}"}, "http", ""),
        ("http", {"http_proxy": f" HTTP://me:p@ss#1@{at}/\n", "HTTP_PROXY": dead}, "http", "me:p@ss#1"),
        ("https", {"HTTPS_PROXY": f"http://me:p%40ss@{at}", "HTTP_PROXY": dead}, "http", "me:p@ss"),
        ("http", {"ALL_PROXY": f"socks5://me:pass@{at}", "HTTP_PROXY": ""}, "socks", "me:pass"),
        ("https", {"all_proxy": f"socks://{at}/", "NO_PROXY": "ar.test,far.test:1"}, "socks", ""),
    ]:
        proxy.seen.clear()
        await reach(scheme, **variables, **trust)
        assert proxy.seen == {(kind, FAR, login)}


async def test_a_proxy_on_tls_is_checked_against_the_same_certificates(reach, authority):
    with Proxy(authority[1]) as proxy:
        address = f"https://{proxy.place}"
        assert "SSL_CERT_FILE" in (await refusal(reach(ALL_PROXY=address))).message
        for scheme in ("http", "https"):
            await reach(scheme, ALL_PROXY=address, SSL_CERT_FILE=authority[0])
        assert proxy.seen == {("http", FAR, "")}


async def test_a_proxy_does_not_touch_what_it_does_not_concern(reach, proxy):
    await reach()
    await reach(HTTPS_PROXY="nonsense://", SSL_CERT_FILE="/no/such/file")
    for host in ("127.0.0.1", "localhost"):
        await reach(host=host, HTTP_PROXY=proxy.place, ALL_PROXY="socks4://:", missing=["http_proxy"])
    for exceptions in ("*", "other.test, .FAR.test", "fd00::/8,[::1],far.test:PORT"):
        await reach(ALL_PROXY=f"socks5://{proxy.place}", NO_PROXY=exceptions)
    assert not proxy.seen


async def test_no_request_goes_round_a_proxy_that_is_dead_malformed_or_missing(reach, dead):
    for address in (f"http://me:hunter2@{dead}", f"socks5://me:hunter2@{dead}", "http://me:hunter2@127.0.0.1:port"):
        message = (await refusal(reach(ALL_PROXY=address))).message
        assert "proxy" in message and "hunter2" not in message
    assert "ALL_PROXY is not the address of a proxy" in message
    assert (await refusal(reach(missing=["HTTP_PROXY"]))).code == "missing_secret"
    await reach(missing=["HTTP_PROXY"], NO_PROXY=FAR)


async def test_a_certificate_is_trusted_however_the_session_names_its_authority(reach, authority, tmp_path, home):
    pem = authority[0].read_text()
    assert "SSL_CERT_FILE" in (await refusal(reach("https"))).message
    (tmp_path / "0a1b2c3d.0").write_text(pem)
    (tmp_path / "ca.der").write_bytes(ssl.PEM_cert_to_DER_cert(pem))
    (tmp_path / "saved.pem").write_text("\ufeff" + pem + authority[0].with_suffix(".key").read_text(), newline="\r\n")
    await reach("https", SSL_CERT_DIR=f"/no/such/folder:{tmp_path}")
    await reach("https", CURL_CA_BUNDLE=tmp_path / "ca.der")
    await reach("https", REQUESTS_CA_BUNDLE=tmp_path / "saved.pem")
    assert not any("PRIVATE KEY" in file.read_text() for file in (home.data / "certificates").iterdir())
    for file in (tmp_path / "gone.pem", __file__):
        assert "Check CURL_CA_BUNDLE" in (await refusal(reach("https", CURL_CA_BUNDLE=file))).message


@pytest.mark.parametrize(
    ("exceptions", "direct", "proxied"),
    [
        ("", "localhost. a.localhost 127.8.0.1 127.1 [::1] [::ffff:127.0.0.1] 0.0.0.0", "localhost.test 127.test"),
        ("corp.test", "corp.test a.b.corp.test CORP.test.:8080", "mycorp.test corp.test.evil.test"),
        (".corp.test;*.lab.test", "corp.test a.corp.test lab.test a.lab.test", "mylab.test"),
        ("a.test b.test\nc.test.,,", "a.test b.test c.test", "d.test"),
        ("a.test:80,http://b.test:8080/", "a.test b.test:8080", "a.test:81 b.test"),
        ("10.0.0.0/8,192.168.1.5,172.16.*", "10.2.3.4 192.168.1.5 172.16.0.9", "11.0.0.1 192.168.1.50 172.16.a.test"),
        ("fd00::/8,[2001:db8::1]:80,2001:DB8::2", "[fd00::5] [2001:db8::1] [2001:db8:0::2]:9", "[2001:db8::1]:9"),
        ("1.5,10.0.0.0/99,[,:", "", "192.168.1.5 10.0.0.1 a.test"),
    ],
)
def test_no_proxy_in_its_usual_forms(exceptions, direct, proxied):
    variables = {"HTTP_PROXY": "proxy.test", "NO_PROXY": exceptions}
    found = {host: proxy_for(f"http://{host}/", variables) for host in f"{direct} {proxied}".split()}
    assert found == dict.fromkeys(direct.split()) | dict.fromkeys(proxied.split(), "http://proxy.test:80")


@given(*[st.text("ah1.:/@[]*%,- \udcff", max_size=12)] * 3)
def test_any_values_give_a_proxy_or_none_or_a_clear_failure(host, address, exceptions):
    try:
        found = proxy_for(f"http://{host}", {"ALL_PROXY": address, "NO_PROXY": exceptions})
    except Failure as failure:
        assert failure.message.startswith("ALL_PROXY is not")
    else:
        assert found is None or proxy_for("http://a.test", {"ALL_PROXY": found}) == found


def test_placeholders():
    text = "${A} ${env:A} ${EMPTY:-x} ${UNSET:-{y} ${UNSET}$A ${A"
    assert filled(text, {"A": "${EMPTY}", "EMPTY": ""}) == "${EMPTY} ${EMPTY} x {y $A ${A"
    assert placeholders(text)[1:3] == [("A", None), ("EMPTY", "x")]
