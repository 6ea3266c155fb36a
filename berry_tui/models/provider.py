"""One server and the connections to its models."""

import asyncio
import re
from urllib.parse import urlsplit

from msgspec import structs

from berry_tui.base.config import ModelSettings, ProviderSettings
from berry_tui.base.failure import Failure
from berry_tui.base.text import nearest, one_line
from berry_tui.base.values import JsonObject
from berry_tui.models import discovery
from berry_tui.models.apis.exchange import ApiConnection
from berry_tui.models.apis.system_one import SystemOneConnection
from berry_tui.models.capabilities import with_settings
from berry_tui.models.connection import Connection, ModelFailure, ModelInfo
from berry_tui.models.endpoint import Endpoint
from berry_tui.models.listed import Listed
from berry_tui.models.presets import BASIC_PARAMETERS, BY_OWNER, GENERIC, LLAMA_CPP, OLLAMA, Dialect, Preset
from berry_tui.models.prices import Prices
from berry_tui.models.target import Target


def dialect_of(listing: dict[str, JsonObject], presumed: Dialect) -> Dialect:
    owners = (str(entry.get("owned_by")) for entry in listing.values())
    return next((BY_OWNER[owner] for owner in owners if owner in BY_OWNER), presumed)


def _entry(listing: dict[str, JsonObject], model: str) -> JsonObject:
    """An alias leaves off a listed name's date, and a variant adds a tag."""
    dated = (entry for name, entry in listing.items() if re.sub(r"-\d{8}$", "", name) == model)
    return listing.get(model) or listing.get(model.rpartition(":")[0]) or next(dated, {})


class Provider:
    def __init__(
        self, name: str, preset: Preset, settings: ProviderSettings, endpoint: Endpoint, prices: Prices
    ) -> None:
        self.name = name
        self.preset = preset
        self.settings = settings
        self._endpoint = endpoint
        self._prices = prices
        self._api = settings.api or preset.api
        self._dialect = preset.dialect
        self._listing: dict[str, JsonObject] | None = None
        self._connections: dict[str, Connection] = {}
        self._discovering = asyncio.Lock()

    @property
    def generates(self) -> bool:
        return self._api != "system-one"

    async def chat_models(self) -> list[str]:
        """The models that the server lists now, the likeliest choice first."""
        self._listing = await discovery.list_models(self._endpoint)
        if self._dialect is GENERIC:
            self._dialect = dialect_of(self._listing, GENERIC)
        if self._dialect is GENERIC and await discovery.is_ollama(self._endpoint, self._listing):
            self._dialect = OLLAMA
        if self._dialect is OLLAMA:
            try:
                await discovery.check_ollama(self._endpoint)
            except Failure:
                self._listing = None
                raise
        return discovery.chat_models(self._listing, self.preset.favourite)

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
            if failure.code in discovery.PASSING or (self.generates and not self.settings.models):
                raise
            self._listing = {}
            return []

    async def listed(self) -> list[Listed]:
        """Its configured models and those that the server lists now, with what is known of each."""
        found = await self._listed_if_it_lists()
        models = list(dict.fromkeys([*self.settings.models, *found]))
        await self._published(models)
        place = f"{self.preset.title}, at {urlsplit(self.preset.base_url).netloc}"
        described = await asyncio.gather(*(self._discover(model, False) for model in models))
        return [Listed.of(target.info, place, target.settings.price) for target, _ in described]

    async def connect(self, model: str, *, check: bool = False) -> Connection:
        """With `check`, a server that is down or refuses the key fails now instead of at the first request."""
        if model in self._connections and not check:
            return self._connections[model]
        async with self._discovering:
            if model in self._connections and not check:
                return self._connections[model]
            target, final = await self._discover(model, check)
            api = "ollama" if target.dialect is OLLAMA else self._api
            endpoint = self._endpoint
            connection = (
                ApiConnection(api, endpoint, target) if self.generates else SystemOneConnection(endpoint, target)
            )
            if final:
                self._connections[model] = connection
            return connection

    async def _discover(self, model: str, check: bool) -> tuple[Target, bool]:
        stated = self.settings.models.get(model, ModelSettings())
        info = ModelInfo(provider=self.name, id=model, supported_parameters=BASIC_PARAMETERS)
        if not self.generates:
            info = structs.replace(info, generates=False, tools="no", supported_parameters=(), tool_choice=())
            return Target(with_settings(info, stated), stated, GENERIC), True
        told, final, wire_id = ModelSettings(), False, stated.id or model
        try:
            if self._listing is None or check:
                await self.chat_models()
        except ModelFailure as failure:
            if failure.code not in discovery.PASSING:
                self._listing = {}
            elif check or failure.code == "missing_key":
                raise
        if self._listing is not None:
            if check and model not in self.settings.models and self._dialect is not LLAMA_CPP:
                self._check_listed(model, self._listing)
            told, final = await discovery.describe(
                self._endpoint, self._dialect, wire_id, _entry(self._listing, wire_id)
            )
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

    def _check_listed(self, model: str, listing: dict[str, JsonObject]) -> None:
        # An alias leaves off a listed name's date or tag, and a variant adds a tag.
        aliased = any(name.startswith((f"{model}-", f"{model}:")) for name in listing)
        if listing and not (aliased or model in listing or model.rpartition(":")[0] in listing):
            example = one_line(nearest(model, listing) or next(iter(listing)))
            raise Failure(
                "unknown_model",
                f"{self.preset.title} lists no model {one_line(model)}. "
                f"Choose one that it has, such as {self.name}/{example}.",
            )
