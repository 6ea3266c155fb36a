"""Every request here goes to a loopback server of the test's own. Other addresses are only classified."""

import gzip
import json
import shutil
import ssl
import subprocess
import threading
import tracemalloc
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from berry_tui.base.failure import Failure
from berry_tui.protocol.commands import Answer, Cancel
from berry_tui.tools.web import download
from berry_tui.tools.web.definitions import fetch_tool
from berry_tui.tools.web.hosts import covers_host, is_private, touches_host

LOOPBACK = "web.fetch:127.0.0.1"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        site.requests.append((self.path, self.headers))
        status, headers, body = site.answer
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(body or b"")
            while body is None and not site.closing.wait(0.02):
                self.wfile.write(b".")

    def log_message(self, *arguments):
        pass


class Site(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests, self.closing = [], threading.Event()
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}/"
        self.answers(b"hello")

    def answers(self, body=b"", status=200, **headers):
        """A body of None trickles for ever."""
        self.answer = status, {"content_type": "text/plain", **headers}, body


@pytest.fixture
def sites():
    sites = Site(), Site()
    for site in sites:
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
    yield sites
    for site in sites:
        site.closing.set()
        site.shutdown()
        site.server_close()


@pytest.fixture
def site(sites):
    return sites[0]


@pytest.fixture(autouse=True)
def lookups(berry):
    names = []

    async def resolve(name):
        names.append(name)
        if name not in ("docs.test", "localhost"):
            raise OSError("unknown")
        return ["127.0.0.1"]

    berry.tools["web.fetch"] = fetch_tool(resolve)
    return names


async def test_html_becomes_markdown(call, site):
    page = '<meta charset="latin-1"><script>x()</script><form><h1>Café</h1></form><a href="b">next</a><svg><g/></svg>'
    site.answers(page.encode("latin-1"), content_type="text/html")
    assert await call("web.fetch", LOOPBACK, url=f"{site.url}a/#top") == f"# Café\n\n[next]({site.url}a/b)\n"


async def test_text_json_and_images_come_as_they_are(call, site):
    site.answers(gzip.compress(b'{"a": "<b>"}'), content_type="application/json", content_encoding="gzip")
    assert await call("web.fetch", LOOPBACK, url=site.url) == '{"a": "<b>"}'
    site.answers(b"GIF89a", content_type="image/png")
    assert await call("web.fetch", LOOPBACK, url=site.url) == {"parts": [{"mediaType": "image/gif", "raw": "R0lGODlh"}]}


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ({"status": 404, "body": b"No such page"}, "404 Not Found. No such page"),
        ({"body": b"%PDF", "content_type": "application/pdf"}, "application/pdf, not text"),
        ({"body": b"plain", "content_encoding": "gzip"}, "broke off"),
        ({"body": b"short", "content_length": "99"}, "broke off"),
        ({"body": None}, "did not finish"),
        ({"status": 302, "location": "/again"}, "more than 10"),
        ({"status": 302, "location": "file:///notes.txt"}, "cannot be fetched"),
    ],
)
async def test_a_bad_answer_says_why(call, site, monkeypatch, answer, words):
    monkeypatch.setattr(download, "SECONDS", 0.3 if answer.get("body", b"") is None else 30)
    site.answers(**answer)
    with pytest.raises(Failure, match=words):
        await call("web.fetch", LOOPBACK, url=site.url)


@pytest.mark.parametrize("url", ["docs.test", "ftp://docs.test", "http://", "http://a:b@docs.test", "http://[", "\0"])
async def test_a_bad_url_is_refused(call, url):
    with pytest.raises(Failure, match="cannot be fetched"):
        await call("web.fetch", "web.fetch", url=url)


async def test_a_compression_bomb_is_cut_in_flat_memory(call, site):
    site.answers(gzip.compress(b"a" * (100 << 20), 6), content_encoding="gzip")
    await call("web.fetch", LOOPBACK, url=site.url)
    tracemalloc.start()
    text = await call("web.fetch", LOOPBACK, url=site.url)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (text[5 << 20 :], peak < 80 << 20) == ("\n\n… cut after 5 MiB", True)


async def test_a_name_reaches_a_private_address_only_if_a_rule_names_the_address(call, site, lookups):
    url = f"http://docs.test:{site.server_port}/"
    with pytest.raises(Failure, match="needs permission"):
        await call("web.fetch", url=url)
    assert not lookups
    for rule in ("web.fetch", "web.fetch:docs.test", "web.fetch:127.0.0.1:1"):
        with pytest.raises(Failure, match=f"--grant web.fetch:{site.host}"):
            await call("web.fetch", "web.fetch", rule, url=url)
    assert not site.requests
    lookups.clear()
    assert await call("web.fetch", "web.fetch", f"web.fetch:{site.host}", url=url) == "hello"
    assert (lookups, site.requests[0][1]["host"]) == (["docs.test"], f"docs.test:{site.server_port}")
    assert await call("web.fetch", "web.fetch:localhost", url=f"http://localhost:{site.server_port}") == "hello"
    with pytest.raises(Failure, match="Cannot find"):
        await call("web.fetch", "web.fetch", url="http://other.test")


async def test_each_host_of_a_redirect_has_its_own_question_even_across_a_restart(berry, begin, sites):
    first, second = sites
    first.answers(status=302, location=second.url)
    run = await begin("web.fetch", ["web.fetch"], url=first.url)
    asked = await berry.question(first.host)
    await berry.answer("once")
    further = await berry.question(f"redirect to {second.host}")
    with pytest.raises(Failure, match="no longer open"):
        await berry.do(Answer, asked.call, "once")
    await berry.resume()
    await berry.settle()
    assert (list(berry.state.requests), second.requests) == ([further.call], [])
    await berry.answer("once")
    assert await berry.result(run) == "hello"


async def test_an_answer_is_not_used_for_a_redirect_that_has_moved(berry, begin, sites):
    first, second = sites
    first.answers(status=302, location=f"http://localhost:{second.server_port}/")
    run = await begin("web.fetch", [f"web.fetch:{first.host}"], url=first.url)
    await berry.question("localhost")
    await berry.crash()
    first.answers(status=302, location=second.url)
    await berry.open(berry.session)
    await berry.answer("once")
    await berry.resume()
    await berry.answer("no", second.host)
    with pytest.raises(Failure, match="did not allow"):
        await berry.result(run)
    assert not second.requests


async def test_cancelling_withdraws_the_question(berry, begin, sites):
    sites[0].answers(status=302, location=sites[1].url)
    run = await begin("web.fetch", [f"web.fetch:{sites[0].host}"], url=sites[0].url)
    await berry.question()
    await berry.do(Cancel, f"{run}.1")
    await berry.settle()
    assert not (berry.state.requests or berry.state.work)


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is needed to make a certificate")
async def test_https_checks_the_name_against_the_sessions_certificates(call, site, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    making = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=docs.test -addext subjectAltName=DNS:docs.test"
    subprocess.run([*making.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    site.get_request = lambda: (tls.wrap_socket(site.socket.accept()[0], server_side=True), ("", 0))
    url = f"https://docs.test:{site.server_port}"
    with pytest.raises(Failure, match="CERTIFICATE_VERIFY_FAILED"):
        await call("web.fetch", "web.fetch", LOOPBACK, url=url)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert await call("web.fetch", "web.fetch", LOOPBACK, url=url) == "hello"
    with pytest.raises(Failure, match="mismatch"):
        await call("web.fetch", LOOPBACK, url=f"https://{site.host}")


async def test_a_name_that_only_the_proxy_knows_must_be_named(call, site, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", site.url)
    with pytest.raises(Failure, match="needs permission"):
        await call("web.fetch", "web.fetch", url="http://wiki.test/a")
    assert await call("web.fetch", "web.fetch:wiki.test", url="http://wiki.test/a") == "hello"
    assert [path for path, _ in site.requests] == ["http://wiki.test/a"]
    monkeypatch.setenv("NO_PROXY", ".test")
    with pytest.raises(Failure, match="Cannot find"):
        await call("web.fetch", "web.fetch:wiki.test", url="http://wiki.test/a")


def test_addresses_are_classified():
    private = """0.0.0.0 127.8.0.1 10.0.0.1 172.16.0.1 192.168.0.1 169.254.169.254 100.100.100.200 168.63.129.16
        192.0.0.192 224.0.0.1 255.255.255.255 :: ::1 fe80::1%eth0 fd00:ec2::254 fec0::1 ff0e::1 ::ffff:10.0.0.1
        ::127.0.0.1 64:ff9b::a00:1 2002:7f00:1:: 2001::1"""
    assert [address for address in private.split() if not is_private(address)] == []
    assert not any(map(is_private, ["8.8.8.8", "172.32.0.1", "2606:4700::1", "::ffff:8.8.8.8", "64:ff9b::808:808"]))


@pytest.mark.parametrize(
    ("rule", "subject", "covers", "touches"),
    [
        ("A.test.", "a.test:8080", True, True),
        ("a.test", "www.a.test", False, True),
        ("*.a.test", "www.a.test", True, True),
        ("a.test", "ba.test", False, False),
        ("a.test:443", "a.test", False, True),
        ("a.test:1", "a.test:2", False, False),
        ("::1", "[::1]:80", True, True),
        ("10.0.0.1", "[::ffff:a00:1]:80", True, True),
        ("*.1", "10.0.0.1:80", False, False),
    ],
)
def test_rules_name_hosts(rule, subject, covers, touches):
    assert (covers_host(rule, subject), touches_host(rule, subject)) == (covers, touches)


async def test_search_says_how_to_set_it_up(call, configure):
    with pytest.raises(Failure, match=r"No search service is set up. Under \[search\]"):
        await call("web.search", query="tea")
    configure('[search]\nservice = "searxng"')
    with pytest.raises(Failure, match="base_url must be"):
        await call("web.search", query="tea")


async def test_searxng(call, site, configure):
    configure(f'[search]\nservice = "searxng"\nbase_url = "{site.url}"')
    site.answers(json.dumps({"results": [{"url": "https://a.test", "title": "Tea", "content": None}] * 3}).encode())
    found = await call("web.search", "web.search", query="tea & cake", count=2)
    assert found == {"results": [{"title": "Tea", "url": "https://a.test", "snippet": ""}] * 2}
    assert parse_qs(urlsplit(site.requests[0][0]).query) == {"q": ["tea & cake"], "format": ["json"]}
    for answer, words in [
        ((b"", 403), "Add json"),
        ((b"<html>",), "did not answer with search results"),
        ((b'{"results": [], "unresponsive_engines": [["bing", "timeout"]]}',), "bing: timeout"),
    ]:
        site.answers(*answer)
        with pytest.raises(Failure, match=words):
            await call("web.search", "web.search", query="tea")


@pytest.mark.parametrize(
    ("service", "sent"),
    [
        ("searxng", {"time_range": ["week"], "safesearch": ["2"]}),
        ("brave", {"freshness": ["pw"], "safesearch": ["strict"]}),
    ],
)
async def test_search_filters_hold_whatever_the_service_returns(call, site, configure, monkeypatch, service, sent):
    configure(f'[search]\nservice = "{service}"\nbase_url = "{site.url}"')
    monkeypatch.setenv("BRAVE_API_KEY", "key-7c1f")
    urls = ["https://a.test/", "https://www.A.test/", "https://ads.a.test/", "https://not-a.test/", "https://[bad"]
    site.answers(json.dumps({"results": [{"url": url} for url in urls]}).encode())
    domains = {"include_domains": ["a.test"], "exclude_domains": ["ads.a.test"]}
    found = await call("web.search", "web.search", query="tea", freshness="pw", safesearch="strict", **domains)
    assert [result["url"] for result in found["results"]] == urls[:2]
    assert parse_qs(urlsplit(site.requests[0][0]).query).items() >= {"q": ["tea site:a.test"], **sent}.items()


async def test_brave_and_its_key(berry, call, site, configure, monkeypatch):
    configure(f'[search]\nservice = "brave"\nbase_url = "{site.url}res/v1"')
    with pytest.raises(Failure, match="BRAVE_API_KEY holds no key"):
        await call("web.search", "web.search", query="tea")
    monkeypatch.setenv("BRAVE_API_KEY", "key-7c1f")
    hit = {"title": "Tea", "url": "https://a.test", "description": "<strong>Tea</strong> &amp; cake"}
    site.answers(json.dumps({"type": "search", "web": {"results": [hit]}}).encode())
    assert (await call("web.search", "web.search", query="tea"))["results"][0]["snippet"] == "Tea & cake"
    path, headers = site.requests[0]
    assert (path, headers["x-subscription-token"]) == ("/res/v1/web/search?q=tea&count=10", "key-7c1f")
    site.answers(b"key-7c1f is invalid", 422)
    with pytest.raises(Failure, match="Check the key"):
        await call("web.search", "web.search", query="tea")
    assert "key-7c1f" not in (await call("process.run", "process.run", command="env"))["output"]
    assert not any(b"key-7c1f" in file.read_bytes() for file in berry.home.data.rglob("*") if file.is_file())
