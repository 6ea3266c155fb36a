"""One server and the connections to its models."""

import asyncio
from collections.abc import Callable

from msgspec import structs

from berry_tui.base.config import ModelSettings, ProviderSettings
from berry_tui.base.failure import Failure
from berry_tui.base.text import nearest, one_line
from berry_tui.base.values import JsonObject
from berry_tui.models import discovery
from berry_tui.models.capabilities import with_settings
from berry_tui.models.chat import ChatConnection
from berry_tui.models.connection import Connection, ModelFailure, ModelInfo
from berry_tui.models.endpoint import Endpoint
from berry_tui.models.presets import BASIC_PARAMETERS, BY_OWNER, GENERIC, LLAMA_CPP, Dialect, Preset
from berry_tui.models.system_one import SystemOneConnection
from berry_tui.models.target import Target

_BACK_ENDS: dict[str, Callable[[Endpoint, Target], Connection]] = {
    "openai-chat": ChatConnection,
    "system-one": SystemOneConnection,
}


def dialect_of(listing: dict[str, JsonObject], presumed: Dialect) -> Dialect:
    owners = (str(entry.get("owned_by")) for entry in listing.values())
    return next((BY_OWNER[owner] for owner in owners if owner in BY_OWNER), presumed)


class Provider:
    def __init__(self, name: str, preset: Preset, settings: ProviderSettings, endpoint: Endpoint) -> None:
        self.name = name
        self.preset = preset
        self.settings = settings
        self._endpoint = endpoint
        self._api = settings.api or preset.api
        self._listing: dict[str, JsonObject] | None = None
        self._connections: dict[str, Connection] = {}
        self._discovering = asyncio.Lock()
        if self._api not in _BACK_ENDS:
            raise Failure(
                "unsupported_api",
                f'Berry does not speak the "{self._api}" API yet. Set providers.{name}.api to "openai-chat", '
                "which OpenAI and Anthropic also serve.",
            )

    @property
    def generates(self) -> bool:
        return self._api != "system-one"

    async def chat_models(self) -> list[str]:
        """The models that the server lists now, the likeliest choice first."""
        self._listing = await discovery.list_models(self._endpoint)
        return discovery.chat_models(self._listing, self.preset.favourite)

    async def connect(self, model: str, *, check: bool = False) -> Connection:
        """With `check`, a server that is down or refuses the key fails now instead of at the first request."""
        if model in self._connections and not check:
            return self._connections[model]
        async with self._discovering:
            if model in self._connections and not check:
                return self._connections[model]
            target, final = await self._discover(model, check)
            connection = _BACK_ENDS[self._api](self._endpoint, target)
            if final:
                self._connections[model] = connection
            return connection

    async def _discover(self, model: str, check: bool) -> tuple[Target, bool]:
        stated = self.settings.models.get(model, ModelSettings())
        info = ModelInfo(provider=self.name, id=model, supported_parameters=BASIC_PARAMETERS)
        if not self.generates:
            info = structs.replace(info, generates=False, tools="no", supported_parameters=(), tool_choice=())
            return Target(with_settings(info, stated), stated, GENERIC), True
        told, final, dialect = ModelSettings(), False, self.preset.dialect
        try:
            if self._listing is None or check:
                await self.chat_models()
        except ModelFailure as failure:
            if failure.code not in discovery.PASSING:
                self._listing = {}
            elif check or failure.code == "missing_key":
                raise
        if self._listing is not None:
            wire_id = stated.id or model
            dialect = dialect_of(self._listing, dialect) if dialect is GENERIC else dialect
            if check and model not in self.settings.models and dialect is not LLAMA_CPP:
                self._check_listed(model, self._listing)
            told, final = await discovery.describe(self._endpoint, dialect, wire_id, self._listing.get(wire_id, {}))
        settings = stated.over(told.over(self.preset.facts))
        info = with_settings(info, settings)
        sendable = tuple(kind for kind in info.input_modalities if kind in ("text", "image"))
        return Target(structs.replace(info, input_modalities=sendable), settings, dialect), final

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
