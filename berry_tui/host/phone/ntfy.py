"""The three things that Berry asks of an ntfy server. Every connection is outbound."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpx
import msgspec

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.text import one_line
from berry_tui.base.values import JsonObject
from berry_tui.host.phone.pairing import Pairing
from berry_tui.tools.web.routes import route_to

OWN_TAG = "berry"
SECONDS = 15
SILENT_SECONDS = 100
"""A server sends a sign of life every 45 seconds. A stream that is silent for longer has died, as it does in sleep."""


class Message(msgspec.Struct):
    event: str = ""
    id: str = ""
    time: float = 0
    """When the server got it."""
    topic: str = ""
    message: str = ""
    tags: list[str] = []


class Ntfy:
    def __init__(self, pairing: Pairing, home: Home) -> None:
        self._pairing = pairing
        self._home = home

    async def publish(self, notification: JsonObject) -> None:
        async with self._request("POST", "/", json={"topic": self._pairing.topic, "tags": [OWN_TAG], **notification}):
            pass

    async def take_back(self, sequence_id: str) -> None:
        """Remove a notification from the phone."""
        async with self._request("DELETE", f"/{self._pairing.topic}/{sequence_id}"):
            pass

    async def messages(self, since: float) -> AsyncIterator[Message]:
        """What the person has sent since then, and then each message as it comes."""
        topics = f"{self._pairing.topic},{self._pairing.button_topic}"
        async with self._request("GET", f"/{topics}/json?since={int(since)}", seconds=SILENT_SECONDS) as response:
            async for line in response.aiter_lines():
                message = msgspec.json.decode(line or "{}", type=Message)
                if message.event == "message" and OWN_TAG not in message.tags:
                    yield message

    @asynccontextmanager
    async def _request(
        self, method: str, path: str, *, json: JsonObject | None = None, seconds: float = SECONDS
    ) -> AsyncIterator[httpx.Response]:
        server = self._pairing.server
        route = await route_to(server, os.environ, self._home)
        proxy = httpx.Proxy(route.proxy, ssl_context=route.proxy_trust) if route.proxy else None
        timeout = httpx.Timeout(SECONDS, read=seconds)
        try:
            async with (
                httpx.AsyncClient(verify=route.trust, proxy=proxy, trust_env=False, timeout=timeout) as client,
                client.stream(method, server + path, json=json) as response,
            ):
                if not response.is_success:
                    code = "unreachable" if response.status_code == 429 or response.is_server_error else "refused"
                    said = one_line((await anext(response.aiter_bytes(), b"")).decode(errors="replace"))
                    raise Failure(code, f"{server} answered {response.status_code}: {said}")
                yield response
        except (httpx.HTTPError, OSError, msgspec.DecodeError) as error:
            raise route.failure(server, error) from error
