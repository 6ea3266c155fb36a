"""One server and the connections to its models."""

import asyncio
import math
import re
import time
from typing import NamedTuple
from urllib.parse import urlsplit

from msgspec import structs

from berry_tui.base.config import ModelSettings, ProviderSettings
from berry_tui.base.failure import Failure
from berry_tui.base.text import nearest, one_line
from berry_tui.base.values import JsonObject
from berry_tui.models.apis.dialects import GENERIC, LLAMA_CPP, LM_STUDIO, OLLAMA, VLLM
from berry_tui.models.apis.exchange import ApiConnection
from berry_tui.models.apis.system_one import SystemOneConnection
from berry_tui.models.apis.target import Target
from berry_tui.models.capabilities import with_settings
from berry_tui.models.connection import Connection, ModelFailure, ModelInfo
from berry_tui.models.http.endpoint import Endpoint
from berry_tui.models.listed import Listed
from berry_tui.models.providers import discovery
from berry_tui.models.providers.presets import BASIC_PARAMETERS, Preset
from berry_tui.models.providers.prices import Prices

LOCAL_FACTS_SECONDS = 10
"""How long to believe a server that a person may start again with another model or context size."""


class _Known(NamedTuple):
    connection: Connection
    target: Target
    until: float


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
        self._listing: dict[str, JsonObject] | None = None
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
        # Together and last: with only the listing, an Ollama would pass for a server of no known kind.
        self._listing, self._dialect = listing, dialect
        return discovery.chat_models(listing, self.preset.favourite)

    async def check(self) -> str:
        """Reach the server with its key, and say what it has."""
        count = len(await self._listed_if_it_lists())
        has = f"lists {count} model{'s' * (count != 1)}" if count else "lists no models, so its key is untried"
        return f"{self.preset.base_url} answers, and {has}."

    async def _listed_if_it_lists(self) -> list[str]:
        try:
            return await self.chat_models()
        except ModelFailure as failure:
            # A server needs no listing if its models are configured.
            if failure.code in discovery.UNUSABLE or (self.generates and not self.settings.models):
                raise
            if not discovery.may_pass(failure):
                self._listing = {}
            return []

    async def listed(self) -> list[Listed]:
        """Its configured models and those that the server lists now, with what is known of each."""
        found = await self._listed_if_it_lists()
        models = list(dict.fromkeys([*self.settings.models, *found]))
        await self._published(models)
        place = f"{self.preset.title}, at {urlsplit(self.preset.base_url).netloc}"
        described = await asyncio.gather(*(self._describe(model) for model in models))
        return [Listed.of(target.info, place, target.settings.price) for target, _ in described]

    async def connect(self, model: str, *, check: bool = False) -> Connection:
        """With `check`, a server that is down or refuses the key fails now instead of at the first request."""
        if not check and (connection := self._fresh(model)):
            return connection
        async with self._discovering:
            if not check and (connection := self._fresh(model)):
                return connection
            return await self._discover(model, check)

    async def _discover(self, model: str, check: bool) -> Connection:
        """What was known before stays unless the server now says otherwise."""
        known, answered = self._known.get(model), True
        if self.generates and (check or known or self._lacks(model)):
            answered = await self._list(check)
        if check:
            self._check_listed(model)
        if known and not answered:
            return known.connection
        target, final = await self._describe(model)
        connection = known.connection if known and (known.target == target or not final) else self._open(target)
        if final and answered:
            lasts = LOCAL_FACTS_SECONDS if target.dialect in (LLAMA_CPP, LM_STUDIO, VLLM) else math.inf
            self._known[model] = _Known(connection, target, time.monotonic() + lasts)
        return connection

    def _fresh(self, model: str) -> Connection | None:
        known = self._known.get(model)
        return known.connection if known and time.monotonic() < known.until else None

    def _open(self, target: Target) -> Connection:
        if not self.generates:
            return SystemOneConnection(self.endpoint, target)
        return ApiConnection("ollama" if target.dialect is OLLAMA else self._api, self.endpoint, target)

    def _lacks(self, model: str) -> bool:
        """Whether a new listing could tell more of it. An empty one stands for a server that keeps none."""
        wire_id = self.settings.models.get(model, ModelSettings()).id or model
        return self._listing is None or (bool(self._listing) and not discovery.entry_of(self._listing, wire_id))

    async def _list(self, check: bool) -> bool:
        """Renew the listing. False if the server gave none, but may another time."""
        try:
            await self.chat_models()
        except ModelFailure as failure:
            if failure.code == "missing_key" or (check and failure.code in discovery.UNUSABLE):
                raise
            if discovery.may_pass(failure):
                return False
            self._listing = {}
        return True

    async def _describe(self, model: str) -> tuple[Target, bool]:
        """All that is known of a model, and whether the server had its whole say."""
        stated = self.settings.models.get(model, ModelSettings())
        info = ModelInfo(provider=self.name, id=model, supported_parameters=BASIC_PARAMETERS)
        if not self.generates:
            info = structs.replace(info, generates=False, tools="no", supported_parameters=(), tool_choice=())
            return Target(with_settings(info, stated), stated, GENERIC), True
        told, final, wire_id = ModelSettings(), False, stated.id or model
        if self._listing is not None:
            entry = discovery.entry_of(self._listing, wire_id)
            told, final = await discovery.describe(self.endpoint, self._dialect, wire_id, entry)
        usual = ModelSettings(context=discovery.OLLAMA_CONTEXT) if self._dialect is OLLAMA else self.preset.facts
        published = {} if stated.price and stated.context else await self._published([wire_id])
        settings = told.over(published.get(wire_id, ModelSettings()).over(usual))
        settings = stated.over(structs.replace(settings, long_price=None) if stated.price else settings)
        return Target(self._sendable(with_settings(info, settings)), settings, self._dialect), final

    async def _published(self, models: list[str]) -> dict[str, ModelSettings]:
        address = self.preset.base_url
        hosted = self._dialect is GENERIC and re.match(r"https://[\w.-]+\.[a-z]+(/|$)", address)
        seller = self.preset.seller or (address if hosted else "")
        return await self._prices.of(seller, models) if seller else {}

    def _sendable(self, info: ModelInfo) -> ModelInfo:
        """Without what is claimed for the model, but has no form in its API."""
        lacking = {"anthropic": ("temperature", "allowed_tools")}.get(self._api, ())
        return structs.replace(
            info,
            input_modalities=tuple(kind for kind in info.input_modalities if kind in ("text", "image")),
            supported_parameters=tuple(name for name in info.supported_parameters if name not in lacking),
            tool_choice=tuple(name for name in info.tool_choice if name not in lacking),
        )

    def _check_listed(self, model: str) -> None:
        # llama.cpp answers with its one model under any name.
        if not self.generates or model in self.settings.models or self._dialect is LLAMA_CPP:
            return
        if (listing := self._listing) and not discovery.entry_of(listing, model):
            example = one_line(nearest(model, listing) or next(iter(listing)))
            raise Failure(
                "unknown_model",
                f"{self.preset.title} lists no model {one_line(model)}. "
                f"Choose one that it has, such as {self.name}/{example}.",
            )
