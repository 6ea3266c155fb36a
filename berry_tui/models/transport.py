"""httpx on pyreqwest, whose pool stays linear with hundreds of requests at once.

pyreqwest's own httpx transport holds a response back until it has 64 KiB, so it cannot stream tokens.
"""

from collections.abc import AsyncIterator, Mapping
from datetime import timedelta
from pathlib import Path

import httpx
from pyreqwest.client import Client, ClientBuilder
from pyreqwest.exceptions import ConnectTimeoutError, PyreqwestError
from pyreqwest.proxy import ProxyBuilder
from pyreqwest.request import StreamRequest
from pyreqwest.response import Response

from berry_tui import __version__
from berry_tui.base.failure import Failure
from berry_tui.models.network import CA_FILE_VARIABLES, NETWORK_VARIABLES

CONNECT_SECONDS = 5
SILENCE_SECONDS = 600
_NEVER_PROXIED = "localhost,127.0.0.0/8,::1,0.0.0.0"


class Clients:
    """One client for each set of proxy and certificate settings."""

    def __init__(self) -> None:
        self._clients: dict[tuple[str | None, ...], httpx.AsyncClient] = {}

    def of(self, environment: Mapping[str, str]) -> httpx.AsyncClient:
        settings = tuple(map(environment.get, NETWORK_VARIABLES))
        if settings not in self._clients:
            self._clients[settings] = httpx.AsyncClient(transport=_Transport(environment), trust_env=False)
        return self._clients[settings]

    async def close(self) -> None:
        while self._clients:
            await self._clients.popitem()[1].aclose()


class _Transport(httpx.AsyncBaseTransport):
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = dict(environment)
        self._clients: dict[str, Client] = {}

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        scheme = request.url.scheme
        if scheme not in self._clients:
            self._clients[scheme] = _build_client(scheme, self._environment)
        builder = self._clients[scheme].request(request.method, str(request.url))
        try:
            builder = builder.headers(request.headers.multi_items()).streamed_read_buffer_limit(0)
            sending = (builder.body_bytes(request.content) if request.content else builder).build_streamed()
            response = await sending.__aenter__()
        except PyreqwestError as error:
            raise _translated(error) from error
        return httpx.Response(response.status, headers=list(response.headers.items()), stream=_Body(sending, response))

    async def aclose(self) -> None:
        for client in self._clients.values():
            await client.close()


class _Body(httpx.AsyncByteStream):
    def __init__(self, sending: StreamRequest, response: Response) -> None:
        self._sending = sending
        self._reader = response.body_reader

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            while (chunk := await self._reader.read_chunk()) is not None:
                yield bytes(chunk)
        except PyreqwestError as error:
            raise _translated(error) from error

    async def aclose(self) -> None:
        await self._sending.__aexit__(None, None, None)


def _translated(error: PyreqwestError) -> httpx.TransportError:
    causes = [cause["message"] for cause in (getattr(error, "details", None) or {}).get("causes") or ()]
    # pyreqwest's ConnectError also stands for a connection that was made and then dropped.
    never_connected = isinstance(error, ConnectTimeoutError) or "client error (Connect)" in causes
    return (httpx.ConnectError if never_connected else httpx.ReadError)(causes[-1] if causes else error.message)


def _build_client(scheme: str, environment: Mapping[str, str]) -> Client:
    def setting(name: str) -> str:
        return environment.get(name) or environment.get(name.upper(), "")

    # No redirects: they would carry a conversation to a server that nobody chose. No proxy but the session's.
    builder = ClientBuilder().user_agent(f"berry/{__version__}").follow_redirects(False).no_proxy()
    builder = builder.connect_timeout(timedelta(seconds=CONNECT_SECONDS))
    builder = builder.read_timeout(timedelta(seconds=SILENCE_SECONDS))
    if proxy := setting(f"{scheme}_proxy") or setting("all_proxy"):
        try:
            route = ProxyBuilder.all(proxy if "://" in proxy else f"http://{proxy}")
        except ValueError:
            raise Failure(
                "network", f"{scheme.upper()}_PROXY or ALL_PROXY is not a URL. Correct or unset it."
            ) from None
        builder = builder.proxy(route.no_proxy(f"{_NEVER_PROXIED},{setting('no_proxy')}"))
    try:
        for path in _certificate_files(environment) if scheme == "https" else ():
            builder = builder.add_root_certificate_pem(path.read_bytes())
        return builder.build()
    except (OSError, ValueError) as error:
        names = " and ".join(name for name in (*CA_FILE_VARIABLES, "SSL_CERT_DIR") if environment.get(name))
        raise Failure("network", f"Cannot load certificates: {error}. Check {names or 'SSL_CERT_FILE'}.") from error


def _certificate_files(environment: Mapping[str, str]) -> set[Path]:
    files = {Path(environment[name]) for name in CA_FILE_VARIABLES if environment.get(name)}
    for folder in filter(None, environment.get("SSL_CERT_DIR", "").split(":")):
        files.update(path for path in Path(folder).glob("*.[0-9]") if path.is_file())
    return files
