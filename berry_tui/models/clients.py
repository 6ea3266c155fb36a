"""The HTTP clients for model servers: one for each set of proxy and certificate settings."""

from collections.abc import Mapping

import httpx

from berry_tui.base.home import Home
from berry_tui.models.curl import CurlTransport
from berry_tui.models.network import NETWORK_VARIABLES


class Clients:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._clients: dict[tuple[str | None, ...], httpx.AsyncClient] = {}

    def of(self, environment: Mapping[str, str]) -> httpx.AsyncClient:
        values = tuple(map(environment.get, NETWORK_VARIABLES))
        if values not in self._clients:
            settings = {name: value for name, value in zip(NETWORK_VARIABLES, values, strict=True) if value}
            # No redirect is followed: it would lead to a server that nobody chose.
            self._clients[values] = httpx.AsyncClient(
                transport=CurlTransport(self._home, settings), trust_env=False, follow_redirects=False
            )
        return self._clients[values]

    async def close(self) -> None:
        while self._clients:
            await self._clients.popitem()[1].aclose()
