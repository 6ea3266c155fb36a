"""The proxy and the certificates for one request, in the form that httpx takes."""

import asyncio
import ssl
from collections.abc import Mapping
from typing import NamedTuple

from berry_tui.base.certificates import UNTRUSTED_FIX, trusting_context
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.network import proxy_for
from berry_tui.base.text import one_line

_NO_TRUST = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
"""For plain HTTP, which must work even if the certificates cannot be loaded."""


class Route(NamedTuple):
    proxy: str | None
    trust: ssl.SSLContext

    @property
    def proxy_trust(self) -> ssl.SSLContext | None:
        return self.trust if self.proxy and self.proxy.startswith("https:") else None

    def failure(self, host: str, error: Exception) -> Failure:
        """What to say when no connection could be made. A SOCKS handshake can fail with an error of any type."""
        reason = one_line(str(error) or "it does not answer").rstrip(".")
        if "CERTIFICATE_VERIFY_FAILED" in reason:
            return Failure("unreachable", f"Cannot connect to {host}: {reason}. {UNTRUSTED_FIX}")
        through = f" through the proxy at {self.proxy.rpartition('/')[2].rpartition('@')[2]}" if self.proxy else ""
        return Failure("unreachable", f"Cannot connect to {host}{through}: {reason}.")


async def route_to(url: str, variables: Mapping[str, str], home: Home) -> Route:
    proxy = proxy_for(url, variables)
    if proxy and proxy.startswith("socks4"):
        raise Failure("network", "Only model requests can use a SOCKS 4 proxy. Name it as socks5://, or use HTTP.")
    if url.startswith("https:") or (proxy or "").startswith("https:"):
        return Route(proxy, await asyncio.to_thread(trusting_context, home, variables))
    return Route(proxy, _NO_TRUST)
