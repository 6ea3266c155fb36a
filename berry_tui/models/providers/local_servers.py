"""The model servers that run with no table in the configuration, found by asking at their usual ports."""

import asyncio
import math
import time
from collections.abc import Mapping
from urllib.parse import urlsplit

from msgspec import structs

from berry_tui.base.failure import Failure
from berry_tui.models.http.curl import Client
from berry_tui.models.http.endpoint import Endpoint
from berry_tui.models.http.keys import Key
from berry_tui.models.providers import discovery
from berry_tui.models.providers.presets import LOCAL, Preset, address_in

_PROBE_SECONDS = 2
_BELIEVED_SECONDS = 10


class LocalServers:
    """Names each running server by its kind. One of no known kind, or the second of a kind, is named by address."""

    def __init__(self, places: tuple[Preset, ...], client: Client) -> None:
        self._places = places
        self._client = client
        self._running: dict[str, Preset] = {}
        self._probed_at = -math.inf
        self._probe_was_slow = False
        self._seconds_of_a_kind: set[str] = set()
        """These addresses never take their kind's name, or they would get the first server's work while it is down."""

    def has_address(self, name: str) -> bool:
        return any(_address(place) == name for place in self._places)

    async def named(self, name: str) -> Preset | None:
        # A server that needs a key, or has no model yet, does not show in a probe.
        usual = next((place for place in self._places if place.dialect.name == name), None)
        found = self._running.get(name)
        if found and (name == _address(found) or found.base_url == (usual or self._places[0]).base_url):
            return found
        # Otherwise the server that the name belongs to may have been down during the last probe.
        if not (found or self._probe_was_slow) or time.monotonic() - self._probed_at > _BELIEVED_SECONDS:
            await self.probe()
        return self._running.get(name) or usual

    async def probe(self) -> list[str]:
        """The names of the servers that answer now."""
        began, names, running = time.monotonic(), [], {}
        for found in filter(None, await asyncio.gather(*map(self._identify, self._places))):
            kind, address = found.dialect.name, _address(found)
            if kind in names:
                self._seconds_of_a_kind.add(address)
            names.append(kind if kind and address not in self._seconds_of_a_kind else address)
            running[names[-1]] = running[address] = found
        self._running, self._probed_at = running, time.monotonic()
        self._probe_was_slow = self._probed_at - began >= _PROBE_SECONDS
        return names

    async def _identify(self, place: Preset) -> Preset | None:
        endpoint = Endpoint(self._client, place.title, place.base_url, Key("", ""))
        try:
            listing = await discovery.list_models(endpoint, seconds=_PROBE_SECONDS)
        except Failure:
            return None
        known = LOCAL.get(discovery.dialect_of(listing, place.dialect).name, place)
        return structs.replace(known, base_url=place.base_url) if listing else None


def _address(place: Preset) -> str:
    return urlsplit(place.base_url).netloc


def local_places(environment: Mapping[str, str]) -> tuple[Preset, ...]:
    """Where a session looks for servers."""
    if (listed := environment.get("BERRY_LOCAL_SERVERS")) is not None:
        urls = [address_in(url, "BERRY_LOCAL_SERVERS") for url in listed.split(",") if url.strip()]
        return tuple(Preset("The local server", url) for url in urls)
    places = dict(LOCAL)
    if host := environment.get("OLLAMA_HOST", "").strip():
        address = host if "://" in host or ":" in host.rpartition("]")[2] else f"{host}:11434"
        address = f"127.0.0.1{address}" if address.startswith(":") else address
        places["ollama"] = structs.replace(places["ollama"], base_url=address_in(address, "OLLAMA_HOST"))
    return tuple(places.values())
