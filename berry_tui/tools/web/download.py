"""One request, bounded in size and time. It follows no redirect.

The models' transport looks names up and unpacks bodies by itself, and here both must be under control.
"""

import zlib
from collections.abc import Mapping
from typing import NamedTuple

import httpx

from berry_tui import __version__
from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.tools.timeouts import awake_timeout
from berry_tui.tools.tool import ToolContext
from berry_tui.tools.web.routes import Route, route_to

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


async def download(
    url: httpx.URL,
    context: ToolContext,
    headers: Mapping[str, str],
    address: str = "",
    *,
    method: str = "GET",
    content: bytes = b"",
) -> Download:
    """With an `address` it connects to that, and the URL's host only names the site and its certificate."""
    name = url.netloc.decode()
    sent = httpx.Headers({"Host": name, "User-Agent": f"berry/{__version__}", "Accept-Encoding": "gzip"})
    sent.update(headers)
    extensions = {"timeout": {"connect": CONNECT_SECONDS}, "sni_hostname": host_of(url) if address else None}
    target = url.copy_with(host=address) if address else url
    request = httpx.Request(method, target, headers=sent, content=content or None, extensions=extensions)
    route = await route_to(str(url), context.scope.environment.variables, context.home)
    proxy = httpx.Proxy(route.proxy, ssl_context=route.proxy_trust) if route.proxy else None
    transport = httpx.AsyncHTTPTransport(verify=route.trust, proxy=proxy, trust_env=False)
    try:
        async with transport, awake_timeout(SECONDS):
            response = await _send(request, transport, route, name)
            try:
                return Download(response, await _body(response, name))
            finally:
                await response.aclose()
    except TimeoutError:
        raise Failure("timeout", f"{name} did not finish answering within {SECONDS} s. Try again later.") from None
    except (httpx.HTTPError, zlib.error, OSError) as error:
        raise Failure("network", f"The answer from {name} broke off: {one_line(str(error) or repr(error))}") from error


async def _send(request: httpx.Request, transport: httpx.AsyncHTTPTransport, route: Route, name: str) -> httpx.Response:
    try:
        return await transport.handle_async_request(request)
    except (httpx.ReadError, httpx.WriteError, httpx.ProtocolError):
        raise
    except Exception as error:
        raise route.failure(name, error) from error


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
