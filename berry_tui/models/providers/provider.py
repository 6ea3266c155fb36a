"""One server and the connections to its models."""

import asyncio
import math
import re
import time
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import urlsplit

from msgspec import structs

from berry_tui.base.config import ModelSettings, ProviderSettings
from berry_tui.base.failure import PASSING, Failure
from berry_tui.base.secrets import secret_parts
from berry_tui.base.text import count, nearest, one_line
from berry_tui.base.values import JsonObject
from berry_tui.models.apis.dialects import GENERIC, LLAMA_CPP, OLLAMA, family_of
from berry_tui.models.apis.exchange import ApiConnection, ResponsesOrChat
from berry_tui.models.apis.system_one import SystemOneConnection
from berry_tui.models.apis.target import Target
from berry_tui.models.capabilities import with_settings
from berry_tui.models.connection import Connection, ModelFailure, ModelInfo
from berry_tui.models.http.endpoint import Endpoint
from berry_tui.models.listed import Listed
from berry_tui.models.providers import discovery
from berry_tui.models.providers.discovery import Description
from berry_tui.models.providers.presets import BASIC_PARAMETERS, Preset
from berry_tui.models.providers.prices import Prices

LOCAL_FACTS_SECONDS = 10
"""How long to believe a server that a person may start again with another model or context size."""
DOUBT_SECONDS = 60
"""How long to go without asking again, at most, when a server has no listing or is slow to fail."""
SLOW_SECONDS = 1

_PRIVATE_NAME = re.compile(r"[^.]+|.+\.(localhost|local|internal|lan|home\.arpa|ts\.net)", re.IGNORECASE)


class _Known(NamedTuple):
    connection: Connection
    target: Target
    described: bool
    """Whether the server described the model in full."""
    until: float
    epoch: int | None
    """It holds only while `Endpoint.epoch` has this value. With None, it holds across outages."""


class Provider:
    def __init__(
        self, name: str, preset: Preset, settings: ProviderSettings, endpoint: Endpoint, prices: Prices
    ) -> None:
        self.name = name
        self.preset = preset
        self.settings = settings
        self.endpoint = endpoint
        self._prices = prices
        self._api = settings.api or preset.api
        self._dialect = preset.dialect
        self._listing: dict[str, JsonObject] = {}
        self._known: dict[str, _Known] = {}
        self._discovering = asyncio.Lock()

    @property
    def generates(self) -> bool:
        return self._api != "system-one"

    async def chat_models(self) -> list[str]:
        """The models that the server lists now, the likeliest choice first."""
        listing, dialect = await discovery.list_models(self.endpoint), self._dialect
        if dialect is GENERIC:
            dialect = discovery.dialect_of(listing, GENERIC)
        if dialect is GENERIC and await discovery.is_ollama(self.endpoint, listing):
            dialect = OLLAMA
        if dialect is OLLAMA:
            await discovery.check_ollama(self.endpoint)
        # Both are set only now: with just its listing kept, Ollama would be taken for a server of no known kind.
        self._listing, self._dialect = listing, dialect
        return discovery.chat_models(listing, self.preset.favourites)

    async def check(self) -> str:
        """Reach the server with its key, and say what it has."""
        listed = len(await self._listed_if_it_lists())
        has = f"lists {count(listed, 'model')}" if listed else "lists no models, so its key is untried"
        return f"{self.endpoint.base_url} answers, and {has}."

    async def _listed_if_it_lists(self) -> list[str]:
        try:
            return await self.chat_models()
        except ModelFailure as failure:
            # A server needs no listing if its models are configured.
            if discovery.stops_requests(failure) or (self.generates and not self.settings.models):
                raise
            return []

    async def listed(self) -> list[Listed]:
        """Its configured models and those that the server lists now, with what is known of each."""
        found = await self._listed_if_it_lists()
        models = list(dict.fromkeys([*self.settings.models, *found]))
        await self._published(models)
        place = f"{self.preset.title}, at {urlsplit(self.preset.base_url).netloc}"
        told = await asyncio.gather(*map(self._ask_about, models))
        targets = await asyncio.gather(*map(self._target, models, told))
        return [Listed.of(target.info, place, target.settings.price) for target in targets]

    async def connect(self, model: str, *, check: bool = False) -> Connection:
        """With `check`, a server that is down or refuses the key fails now instead of at the first request."""
        if not check and (connection := self._fresh(model)):
            return connection
        async with self._discovering:
            if not check and (connection := self._fresh(model)):
                return connection
            self._known[model] = known = await self._discover(model, check)
            return known.connection

    def _fresh(self, model: str) -> Connection | None:
        known = self._known.get(model)
        holds = known and time.monotonic() < known.until and known.epoch in (None, self.endpoint.epoch)
        return known.connection if known and holds else None

    async def _discover(self, model: str, check: bool) -> _Known:
        known, epoch, began = self._known.get(model), self.endpoint.epoch, time.monotonic()
        outage = await self._list(check) if self.generates and (check or known or not self._entry(model)) else None
        if check and not outage:
            self._check_listed(model)
        told = Description(final=False, outage=outage) if outage else await self._ask_about(model)
        now = time.monotonic()
        seconds = self._seconds_to_keep(model, told, slow=now - began > SLOW_SECONDS)
        if known and known.described and not told.final:
            return known._replace(until=now + seconds, epoch=epoch)
        target = await self._target(model, told)
        connection = known.connection if known and known.target == target else self._open(target)
        described = told.final and bool(self._entry(model))
        return _Known(connection, target, described, now + seconds, None if seconds == math.inf else epoch)

    def _seconds_to_keep(self, model: str, told: Description, *, slow: bool) -> float:
        """Only a whole answer is kept for good, so that nothing learnt during an outage outlasts it."""
        if not told.final:
            return DOUBT_SECONDS if slow else 0
        if self._dialect.restarts:
            return LOCAL_FACTS_SECONDS
        # A gateway with nothing behind it can answer 404, or list nothing.
        return math.inf if self._entry(model) or not self.generates else DOUBT_SECONDS

    def _open(self, target: Target) -> Connection:
        if not self.generates:
            return SystemOneConnection(self.endpoint, target)
        if not self.settings.api and self._api == "openai-chat" and target.relayed.needs_responses:
            return ResponsesOrChat(self.endpoint, target)
        return ApiConnection("ollama" if target.dialect is OLLAMA else self._api, self.endpoint, target)

    def _wire_id(self, model: str) -> str:
        return self.settings.models.get(model, ModelSettings()).id or model

    def _entry(self, model: str) -> JsonObject:
        entry = discovery.entry_of(self._listing, self._wire_id(model))
        if not entry and self._dialect is LLAMA_CPP and len(self._listing) == 1:
            [entry] = self._listing.values()  # Its one model answers under any name.
        return entry

    async def _list(self, check: bool) -> ModelFailure | None:
        """Renew the listing. Returns the failure if the server gave none, but may another time."""
        try:
            await self.chat_models()
        except ModelFailure as failure:
            if failure.code == "missing_key" or (check and discovery.stops_requests(failure)):
                raise
            if failure.code in PASSING:
                return failure
            self._listing = {}
        return None

    async def _ask_about(self, model: str) -> Description:
        if not self.generates:
            return Description()
        return await discovery.describe(self.endpoint, self._dialect, self._wire_id(model), self._entry(model))

    async def _target(self, model: str, told: Description) -> Target:
        """Merges the facts. The model's table wins, then its server, the published prices, and the defaults."""
        stated, wire_id = self.settings.models.get(model, ModelSettings()), self._wire_id(model)
        billed = self._may_charge or bool(stated.price) or wire_id.endswith((":cloud", "-cloud"))
        info = ModelInfo(provider=self.name, id=model, supported_parameters=BASIC_PARAMETERS, billed=billed)
        if not self.generates:
            info = structs.replace(info, generates=False, tools="no", supported_parameters=(), tool_choice=())
            return Target(with_settings(info, stated), stated, GENERIC)
        if told.outage and (discovery.stops_requests(told.outage) or not self.endpoint.answering):
            info = structs.replace(info, outage=told.outage.problem)
        family, dialect = family_of(told.upstream or wire_id), self._dialect
        usual = ModelSettings(context=discovery.OLLAMA_CONTEXT) if dialect is OLLAMA else self.preset.facts
        if dialect.relays or dialect.routes:
            usual = family.facts.over(usual)
        if not (stated.price and stated.context):
            published = (await self._published([wire_id])).get(wire_id, ModelSettings())
            if not published.price and family.seller and dialect.relays and self._may_charge:
                name = (told.upstream or wire_id).rpartition("/")[2]
                published = (await self._prices.of(family.seller, [name]))[name]
            usual = published.over(usual)
        settings = told.facts.over(usual)
        # A built-in table's claims hold only for its own route.
        if (built_in := dict(self.preset.models).get(wire_id)) and stated.route in (None, built_in.route):
            settings = built_in.over(settings)
        settings = stated.over(structs.replace(settings, long_price=None) if stated.price else settings)
        return Target(self._sendable(with_settings(info, settings), settings), settings, dialect, family)

    @property
    def _may_charge(self) -> bool:
        if self.preset.key_variables or self.settings.api_key_env or self.settings.api_key_cmd:
            return True
        if any(secret_parts(*header) for header in self.settings.headers.items()):
            return True
        host = urlsplit(self.preset.base_url).hostname or ""
        try:
            return ip_address(host).is_global
        except ValueError:
            return not _PRIVATE_NAME.fullmatch(host.rstrip("."))

    async def _published(self, models: list[str]) -> dict[str, ModelSettings]:
        address = self.endpoint.base_url
        hosted = not (self._dialect.grammar or self._dialect.routes) and re.match(
            r"https://[\w.-]+\.[a-z]+(/|$)", address
        )
        seller = self.preset.seller or (address if hosted else "")
        return await self._prices.of(seller, models) if seller else {}

    def _sendable(self, info: ModelInfo, settings: ModelSettings) -> ModelInfo:
        """Drops the abilities that are claimed for the model, but that its API has no way to ask for."""
        lacking: tuple[str, ...] = ("temperature", "allowed_tools") if self._api == "anthropic" else ()
        efforts = info.efforts
        if self._api == "anthropic" and settings.efforts != ():
            unsendable = ("minimal",) if info.thinking == "switchable" else ("none", "minimal")
            efforts = tuple(name for name in efforts if name not in unsendable)
        return structs.replace(
            info,
            efforts=efforts,
            input_modalities=tuple(kind for kind in info.input_modalities if kind in ("text", "image")),
            supported_parameters=tuple(name for name in info.supported_parameters if name not in lacking),
            tool_choice=tuple(name for name in info.tool_choice if name not in lacking),
        )

    def _check_listed(self, model: str) -> None:
        if not self.generates or model in self.settings.models or self._dialect.answers_unlisted:
            return
        if (listing := self._listing) and not discovery.entry_of(listing, model):
            example = one_line(nearest(model, listing) or next(iter(listing)))
            raise Failure(
                "unknown_model",
                f"{self.preset.title} lists no model {one_line(model)}. "
                f"Choose one that it has, such as {self.name}/{example}.",
            )
