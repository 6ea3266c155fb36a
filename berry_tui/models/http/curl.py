"""HTTP for model requests, by libcurl on the event loop's own thread.

A read takes all that has arrived, however many chunks that is, and a response can be left unread for a while. With
those two, the cost of a stream follows how often it is read and not how many tokens it has.
"""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, lru_cache
from string import punctuation
from urllib.parse import quote, urlsplit

import pycurl

from berry_tui import __version__
from berry_tui.base.certificates import trusted_bundle
from berry_tui.base.descriptors import check_descriptors
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.network import NETWORK_VARIABLES, proxy_for

CONNECT_SECONDS = 5
SILENCE_SECONDS = 600
POOL_TRANSFERS = 1000
"""libcurl looks through all the connections of a pool for each new request, so more than these get another pool."""
_SMALLEST_UPLOAD_BUFFER_BYTES, _LARGEST_UPLOAD_BUFFER_BYTES = 16 << 10, 256 << 10
_M_TOP_PAD, _M_MMAP_THRESHOLD = -2, -3


class TransferError(Exception):
    """The connection broke or fell silent."""


class ConnectError(TransferError):
    """The request was not sent."""


class Transfer:
    """One request in flight. The status and headers of its response are known once `read` has returned."""

    __slots__ = (
        "_arrived",
        "_curl",
        "_multi",
        "_proxy",
        "_silence",
        "_transfer",
        "_waiter",
        "_waits_since",
        "headers",
        "reason",
        "status",
    )

    def __init__(self, multi: pycurl.AsyncCurlMulti, curl: pycurl.Curl, proxy: str) -> None:
        self.status = 0
        self.reason = ""
        self.headers: dict[str, str] = {}
        """By lower-case name."""
        self._multi, self._curl, self._proxy = multi, curl, proxy
        self._arrived: list[bytes] = []
        self._waiter: asyncio.Future[None] | None = None
        self._waits_since = 0.0
        self._silence: asyncio.TimerHandle | None = None
        curl.setopt(pycurl.HEADERFUNCTION, self._take_header)
        curl.setopt(pycurl.WRITEFUNCTION, self._take)
        self._transfer = multi.add_handle(curl)
        self._transfer.add_done_callback(self._wake)

    async def read(self, rest_seconds: float = 0) -> bytes:
        """All of the body that has arrived since the last read. It waits for some, and is empty at the end.

        It first rests for `rest_seconds`. Data gathers in the socket meanwhile, and does not wake the event loop.
        """
        if not (self._arrived or self._transfer.done()):
            loop = self._transfer.get_loop()
            self._waiter, self._waits_since = loop.create_future(), loop.time()
            self._silence = self._silence or loop.call_later(SILENCE_SECONDS, self._check_silence)
            if rest_seconds:
                self._pause(pycurl.PAUSE_RECV)
                loop.call_later(rest_seconds, self._pause, pycurl.PAUSE_CONT)
            await self._waiter
        if self._arrived:
            data = b"".join(self._arrived)
            self._arrived.clear()
            return data
        if not self._transfer.done():
            raise TransferError(f"it was silent for {SILENCE_SECONDS} seconds")
        if self._transfer.cancelled():
            raise TransferError("Berry is closing")
        if error := self._transfer.exception():
            raise self._failure(error.args[1]) from error
        return b""

    def close(self) -> None:
        if self._silence:
            self._silence.cancel()
        if not self._transfer.done():
            self._multi.remove_handle(self._curl)
        elif not self._transfer.cancelled():
            self._transfer.exception()  # Or asyncio logs a failure that came after all that was wanted.
        self._curl.close()

    def _pause(self, directions: int) -> None:
        # libcurl refuses a transfer that has ended, and its future hears of the end a turn of the loop later.
        if not self._transfer.done():
            with suppress(pycurl.error):
                self._curl.pause(directions)

    def _check_silence(self) -> None:
        """One timer serves all reads, since a fast stream has over a hundred a second."""
        loop = self._transfer.get_loop()
        left = self._waits_since + SILENCE_SECONDS - loop.time()
        self._silence = loop.call_later(left, self._check_silence) if left > 0 else None
        if left <= 0:
            self._wake()

    def _wake(self, _: object = None) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    def _take(self, data: bytes) -> None:
        if not self._arrived:
            self._wake()
        self._arrived.append(data)

    def _take_header(self, data: bytes) -> None:
        line = data.decode(errors="replace").strip()
        if line.startswith("HTTP/"):
            status, _, self.reason = line.partition(" ")[2].partition(" ")
            self.status, self.headers = int(status) if status.isdecimal() else 0, {}
        elif line:
            name, _, value = line.partition(":")
            self.headers[name.lower()] = value.strip()

    def _failure(self, reason: str) -> TransferError:
        if self._proxy:
            reason = reason.replace(self._proxy, "the proxy's address")  # It may hold a password.
        if self._curl.getinfo(pycurl.REQUEST_SIZE) and self._curl.getinfo(pycurl.HTTP_CONNECTCODE) in (0, 200):
            return TransferError(reason)
        check_descriptors()
        return ConnectError(reason)


class Client:
    """Keeps connections for reuse, under one set of proxy and certificate settings.

    It follows no redirect, which would lead to a server that nobody chose.
    """

    def __init__(self, home: Home, settings: Mapping[str, str]) -> None:
        self._home = home
        self._settings = settings
        self._pools = [pycurl.AsyncCurlMulti()]
        self._bundle = ""

    def send(self, url: str, headers: Mapping[str, str], body: bytes) -> Transfer:
        """Start a POST, or with no body a GET. The caller closes the transfer."""
        try:
            url = _in_ascii(url)
            proxy = proxy_for(url, self._settings) or ""
        except ValueError as error:
            raise ConnectError(f"the address is not valid: {error}") from error
        except Failure as failure:
            raise ConnectError(failure.message.rstrip(".")) from None
        curl = pycurl.Curl()
        self._set_up(curl, url, headers, body, proxy)
        return Transfer(self._pool_with_room(), curl, proxy)

    def _pool_with_room(self) -> pycurl.AsyncCurlMulti:
        """The pool that was used last comes first, since counting a pool's requests copies them."""
        for _ in range(len(self._pools)):
            if len(self._pools[0].futures()) < POOL_TRANSFERS:
                return self._pools[0]
            self._pools.append(self._pools.pop(0))
        _leave_new_buffers_untouched()
        self._pools.insert(0, pycurl.AsyncCurlMulti())
        return self._pools[0]

    def forget_certificates(self) -> None:
        self._bundle = ""

    def _set_up(self, curl: pycurl.Curl, url: str, headers: Mapping[str, str], body: bytes, proxy: str) -> None:
        curl.setopt(pycurl.URL, url.encode())
        curl.setopt(pycurl.PROTOCOLS, pycurl.PROTO_HTTP | pycurl.PROTO_HTTPS)
        # Over HTTP/2 a response shares its socket, and so cannot rest in it.
        curl.setopt(pycurl.HTTP_VERSION, pycurl.CURL_HTTP_VERSION_1_1)
        curl.setopt(pycurl.NOSIGNAL, 1)
        curl.setopt(pycurl.CONNECTTIMEOUT, CONNECT_SECONDS)
        curl.setopt(pycurl.TCP_KEEPALIVE, 1)
        curl.setopt(pycurl.USERAGENT, f"berry/{__version__}")
        # An empty Expect keeps a large body from waiting for a 100 Continue.
        curl.setopt(pycurl.HTTPHEADER, ["expect:", *(f"{name}: {value}" for name, value in headers.items())])
        # Both are always set, or libcurl would take the process's own variables for the session's.
        curl.setopt(pycurl.PROXY, proxy.encode())
        curl.setopt(pycurl.NOPROXY, b"")
        if body:
            curl.setopt(pycurl.POSTFIELDS, body)
            # The buffer is held until the response ends.
            curl.setopt(pycurl.UPLOAD_BUFFERSIZE, min(len(body), _LARGEST_UPLOAD_BUFFER_BYTES))
        if url.startswith("https:") or proxy.startswith("https:"):
            self._trust(curl)

    async def close(self) -> None:
        for pool in self._pools:
            await pool.aclose()

    def _trust(self, curl: pycurl.Curl) -> None:
        self._bundle = self._bundle or trusted_bundle(self._home, self._settings)
        for file, options in ((pycurl.CAINFO, pycurl.SSL_OPTIONS), (pycurl.PROXY_CAINFO, pycurl.PROXY_SSL_OPTIONS)):
            curl.setopt(file, self._bundle.encode())
            curl.setopt(options, pycurl.SSLOPT_NATIVE_CA)  # On macOS, the keychain too.
        # With a folder as well, libcurl would read the bundle anew for each connection.
        curl.unsetopt(pycurl.CAPATH)


@cache
def _leave_new_buffers_untouched() -> None:
    """libcurl zeroes an upload buffer for each request, and then uses little of it.

    Pages that come straight from the system are zero already, and take no memory until they are written. So with
    thousands of requests in flight, glibc is told to keep no spare heap, and to map each such buffer on its own.
    """
    import ctypes

    if configure := getattr(ctypes.CDLL(None), "mallopt", None):
        configure(_M_TOP_PAD, 0)
        configure(_M_MMAP_THRESHOLD, _SMALLEST_UPLOAD_BUFFER_BYTES)


@lru_cache(maxsize=64)
def _in_ascii(url: str) -> str:
    parts = urlsplit(url)
    place = parts.netloc if parts.netloc.isascii() else parts.netloc.encode("idna").decode()
    return quote(parts._replace(netloc=place).geturl(), safe=punctuation)


class Clients:
    """One HTTP client for each set of proxy and certificate variables, so that no session uses another's."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._clients: dict[tuple[str | None, ...], Client] = {}

    def of(self, environment: Mapping[str, str]) -> Client:
        values = tuple(map(environment.get, NETWORK_VARIABLES))
        if values not in self._clients:
            settings = {name: value for name, value in zip(NETWORK_VARIABLES, values, strict=True) if value}
            self._clients[values] = Client(self._home, settings)
        return self._clients[values]

    async def close(self) -> None:
        while self._clients:
            await self._clients.popitem()[1].close()
