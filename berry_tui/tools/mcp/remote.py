"""The HTTP client for a remote server."""

from collections.abc import AsyncIterator, Mapping

import httpx2

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.text import one_line
from berry_tui.tools.mcp.entries import Entry
from berry_tui.tools.mcp.messages import lines_of, message_of
from berry_tui.tools.web.routes import Route, route_to

_OF_THE_BYTES = (b"content-encoding", b"content-length")
"""These headers no longer hold once a body has been unpacked and mended."""


def http_client(entry: Entry, variables: Mapping[str, str], home: Home, timeout: httpx2.Timeout) -> httpx2.AsyncClient:
    headers = {name: value.strip() for name, value in entry.headers.items()}
    for name, value in headers.items():
        if not ((name + value).isascii() and (name + value).isprintable()):
            # The library's own error would repeat the value.
            raise Failure("mcp_error", f"its header {one_line(name, 60)} can hold only printable ASCII. Correct it.")
    transport = _MendingTransport(variables, home)
    return httpx2.AsyncClient(headers=headers, timeout=timeout, transport=transport, trust_env=False)


def plain_client(variables: Mapping[str, str], home: Home) -> httpx2.AsyncClient:
    """For the requests of a sign-in. They go where the server says, so they have none of the entry's headers."""
    return httpx2.AsyncClient(transport=_Transport(variables, home), trust_env=False)


class _Transport(httpx2.AsyncBaseTransport):
    """Sends each request by the session's proxy and certificates."""

    def __init__(self, variables: Mapping[str, str], home: Home) -> None:
        self._variables = variables
        self._home = home
        self._routes: dict[tuple[str, bytes], tuple[Route, httpx2.AsyncHTTPTransport]] = {}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url = request.url
        if (origin := (url.scheme, url.netloc)) not in self._routes:
            route = await route_to(str(url), self._variables, self._home)
            proxy = httpx2.Proxy(route.proxy, ssl_context=route.proxy_trust) if route.proxy else None
            transport = httpx2.AsyncHTTPTransport(verify=route.trust, proxy=proxy, trust_env=False)
            self._routes.setdefault(origin, (route, transport))
        route, transport = self._routes[origin]
        try:
            return await transport.handle_async_request(request)
        except (httpx2.ReadError, httpx2.ReadTimeout, httpx2.WriteError, httpx2.WriteTimeout, httpx2.ProtocolError):
            raise
        except Exception as error:
            raise httpx2.ConnectError(route.failure(url.netloc.decode(), error).message) from error

    async def aclose(self) -> None:
        for _, transport in self._routes.values():
            await transport.aclose()


class _MendingTransport(_Transport):
    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        response = await super().handle_async_request(request)
        kept = [pair for pair in response.headers.raw if pair[0].lower() not in _OF_THE_BYTES]
        return httpx2.Response(response.status_code, headers=kept, stream=_MendedBody(response))


class _MendedBody(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        if "text/event-stream" not in self._response.headers.get("content-type", "").lower():
            yield _mended(await self._response.aread())
            return
        data: list[bytes] = []
        after_return = False
        async for line in lines_of(self._response.aiter_bytes(), ends=(b"\n", b"\r")):
            text = line.rstrip(b"\r\n")
            if text.startswith(b"data:"):
                data.append(text.removeprefix(b"data:"))
            elif text:
                yield text + b"\n"
            elif not (after_return and line == b"\n"):  # A CRLF may come in two chunks.
                event = _mended(b"\n".join(data)).split(b"\n") if data else []
                yield b"".join(b"data:%s\n" % part for part in event) + b"\n"
                data = []
            after_return = line.endswith(b"\r")

    async def aclose(self) -> None:
        await self._response.aclose()


def _mended(data: bytes) -> bytes:
    message = message_of(data)
    return message.model_dump_json(by_alias=True, exclude_unset=True).encode() if message else data
