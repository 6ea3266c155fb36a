"""One GET, bounded in size and time. It follows no redirect.

The models' transport looks names up and unpacks bodies by itself, and here both must be under control.
"""

import asyncio
import ssl
import zlib
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple
from urllib import request as urllib_request

import httpx

from berry_tui import __version__
from berry_tui.base.environment import Environment
from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.models.network import CA_FILE_VARIABLES, PROXY_VARIABLES
from berry_tui.tools.timeouts import awake_timeout
from berry_tui.tools.web.hosts import is_loopback

MOST_BYTES = 5 << 20
SECONDS = 30
CONNECT_SECONDS = 10

_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


class Download(NamedTuple):
    response: httpx.Response
    body: bytes
    """If it was cut, it is one byte longer than `MOST_BYTES`."""


def host_of(url: httpx.URL) -> str:
    return url.raw_host.decode().rstrip(".").lower()


def require_proxy(url: httpx.URL, environment: Environment) -> None:
    """Fail if the proxy for this address would be taken from a secret that is missing."""
    stand_ins = {name: f"http://{name}" for name in environment.missing.intersection(PROXY_VARIABLES)}
    proxy = proxy_for(url, {**environment.for_children, **stand_ins})
    environment.require(name for name, stand_in in stand_ins.items() if stand_in == proxy)


def proxy_for(url: httpx.URL, environment: Mapping[str, str]) -> str | None:
    def setting(name: str) -> str:
        return environment.get(name) or environment.get(name.upper(), "")

    proxy = setting(f"{url.scheme}_proxy") or setting("all_proxy")
    exempt = urllib_request.proxy_bypass_environment  # type: ignore[attr-defined]
    if not proxy or is_loopback(host_of(url)) or exempt(url.netloc.decode(), {"no": setting("no_proxy")}):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


async def download(
    url: httpx.URL, environment: Mapping[str, str], headers: Mapping[str, str], address: str = ""
) -> Download:
    """With an `address` it connects to that, and the URL's host only names the site and its certificate."""
    name = url.netloc.decode()
    usual = {"Host": name, "User-Agent": f"berry/{__version__}", "Accept-Encoding": "gzip"}
    extensions = {"sni_hostname": host_of(url), "timeout": {"connect": CONNECT_SECONDS}}
    target = url.copy_with(host=address) if address else url
    request = httpx.Request("GET", target, headers={**usual, **headers}, extensions=extensions)
    transport = await asyncio.to_thread(_transport, environment, proxy_for(url, environment))
    try:
        async with transport, awake_timeout(SECONDS):
            response = await transport.handle_async_request(request)
            try:
                return Download(response, await _body(response, name))
            finally:
                await response.aclose()
    except TimeoutError:
        raise Failure("timeout", f"{name} did not finish answering within {SECONDS} s. Try again later.") from None
    except (httpx.ConnectError, httpx.ConnectTimeout) as error:
        raise Failure("unreachable", f"Cannot connect to {name}: {str(error) or 'it does not answer'}.") from error
    except (httpx.HTTPError, zlib.error, OSError) as error:
        raise Failure("network", f"The answer from {name} broke off: {one_line(str(error) or repr(error))}") from error


async def _body(response: httpx.Response, name: str) -> bytes:
    packing = response.headers.get("content-encoding", "").lower()
    if packing not in ("", "identity", "gzip", "x-gzip", "deflate"):
        raise Failure("network", f"{name} packed its answer with {one_line(packing, 40)}, which was not asked for.")
    unpacker = None if packing in ("", "identity") else zlib.decompressobj(_GZIP_OR_ZLIB)
    body = bytearray()
    async for chunk in response.aiter_raw():
        room = MOST_BYTES + 1 - len(body)
        body += unpacker.decompress(chunk, room) if unpacker else chunk[:room]
        if len(body) > MOST_BYTES or (unpacker and unpacker.eof):
            break
    return bytes(body)


def trust_of(environment: Mapping[str, str]) -> ssl.SSLContext:
    """The usual certificates, and those that the environment adds."""
    files = tuple(environment[name] for name in CA_FILE_VARIABLES if environment.get(name))
    return _trust(files, environment.get("SSL_CERT_DIR", ""))


def _transport(environment: Mapping[str, str], proxy: str | None) -> httpx.AsyncHTTPTransport:
    trust = trust_of(environment)
    try:
        return httpx.AsyncHTTPTransport(verify=trust, proxy=proxy, trust_env=False)
    except (ValueError, ImportError, httpx.InvalidURL):
        # The cause would repeat the setting, and any password in it.
        raise Failure("network", "The web tools need an http:// or https:// proxy. Check HTTPS_PROXY.") from None


@lru_cache(4)
def _trust(files: tuple[str, ...], folders: str) -> ssl.SSLContext:
    trust = httpx.create_ssl_context(trust_env=False)
    # Loading the defaults in one call would heed this process's own SSL_CERT_FILE.
    system = ssl.get_default_verify_paths()
    with suppress(OSError):
        trust.load_verify_locations(capath=system.openssl_capath)
        trust.load_verify_locations(system.openssl_cafile)
    if folders:
        trust.load_verify_locations(capath=folders)
    for file in files:
        try:
            trust.load_verify_locations(file)
        except OSError as error:
            raise Failure("network", f"Cannot load certificates from {file}: {error}. Check SSL_CERT_FILE.") from error
    return trust
