"""The providers that a session can reach: configured, known by a key in its environment, or running locally."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from msgspec import structs

from berry_tui.base.config import BASE_URL, Config, ProviderSettings
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.text import nearest, one_line
from berry_tui.models.apis.dialects import ANTHROPIC, GENERIC
from berry_tui.models.http.curl import Clients
from berry_tui.models.http.endpoint import Endpoint
from berry_tui.models.http.keys import CommandKey, Key, key_from_variable
from berry_tui.models.listed import Listed
from berry_tui.models.providers import discovery
from berry_tui.models.providers.presets import HOSTED, LOCAL, Preset
from berry_tui.models.providers.prices import Prices
from berry_tui.models.providers.provider import Provider

Environment = Mapping[str, str]
Warn = Callable[[Failure], None]

_PROBE_SECONDS = 2
_NO_TABLE = ProviderSettings()


class Providers:
    def __init__(self, home: Home) -> None:
        self.clients = Clients(home)
        self._home = home
        self._prices = Prices(home)
        self._providers: dict[tuple[object, ...], Provider] = {}
        self._running: dict[tuple[Preset, ...], dict[str, Preset]] = {}

    async def named(self, name: str, config: Config, environment: Environment) -> Provider:
        settings = config.providers.get(name, _NO_TABLE)
        preset = await self._preset(name, settings, config, environment)
        variables = (settings.api_key_env,) if settings.api_key_env else preset.key_variables
        client = self.clients.of(environment)
        identity = (name, preset, client, *map(environment.get, variables))
        known = self._providers.get(identity)
        if known is None or known.settings != settings:
            if settings.api_key_cmd:
                key: Key = CommandKey(name, settings.api_key_cmd, environment)
            elif variables:
                key = key_from_variable(preset.title, variables, environment)
            else:
                key = Key("", f"It needs one: set api_key_env under [providers.{name}] in {self._home.config_file}")
            anthropic = preset.dialect is ANTHROPIC or settings.api == "anthropic"
            endpoint = Endpoint(client, preset.title, preset.base_url, key, anthropic=anthropic)
            known = self._providers[identity] = Provider(name, preset, settings, endpoint, self._prices)
        elif isinstance(known.endpoint.key, CommandKey):
            known.endpoint.key.environment = environment
        return known

    async def first_model(self, config: Config, environment: Environment) -> str:
        """The model to use when none was chosen, or "" if there is none."""
        for name in [*config.providers, *_with_keys(environment)]:
            if model := await self._likeliest(name, config, environment):
                return model
        for name in await self._probe(environment):
            if model := await self._likeliest(name, config, environment):
                return model
        return ""

    async def names(self, config: Config, environment: Environment) -> list[str]:
        return list(dict.fromkeys([*config.providers, *_with_keys(environment), *await self._probe(environment)]))

    async def listed(self, config: Config, environment: Environment, warn: Warn) -> list[Listed]:
        names = await self.names(config, environment)
        lists = await asyncio.gather(*(self._listed_by(name, config, environment, warn) for name in names))
        return [model for models in lists for model in models]

    async def _likeliest(self, name: str, config: Config, environment: Environment) -> str:
        provider = await self.named(name, config, environment)
        models = provider.generates and (list(provider.settings.models) or await provider.chat_models())
        return f"{name}/{models[0]}" if models else ""

    async def _listed_by(self, name: str, config: Config, environment: Environment, warn: Warn) -> list[Listed]:
        try:
            provider = await self.named(name, config, environment)
            return await provider.listed() if provider.generates else []
        except Failure as failure:
            warn(failure)
            return [
                Listed(f"{name}/{model}", failure.message) for model in config.providers.get(name, _NO_TABLE).models
            ]

    async def _preset(self, name: str, settings: ProviderSettings, config: Config, environment: Environment) -> Preset:
        preset = HOSTED.get(name) or LOCAL.get(name)
        if settings.base_url:
            return structs.replace(preset, base_url=settings.base_url) if preset else Preset(name, settings.base_url)
        if name in HOSTED:
            return _hosted(HOSTED[name], environment)
        places = _local_places(environment)
        if name not in self._running.get(places, ()):
            await self._probe(environment)
        if found := self._running[places].get(name):
            return found
        if preset:
            # One that needs a key, or has no model yet, does not show in a probe.
            if usual := next((place for place in places if place.dialect is preset.dialect), None):
                return usual
            raise Failure("unreachable", f"No {preset.title} is running at BERRY_LOCAL_SERVERS. Start it there.")
        table = f"[providers.{one_line(name, 60)}] in {self._home.config_file}"
        if name in config.providers:
            raise Failure("config", f"{table} has no address. Add its base_url.")
        if any(urlsplit(place.base_url).netloc == name for place in places):
            raise Failure("unreachable", f"No model server answers at {name}. Start it, or choose another model.")
        guess = nearest(name, [*config.providers, *HOSTED, *LOCAL, "local"])
        fix = f"Change it to {guess}, or add" if guess else "Choose another model, or add"
        raise Failure("unknown_model", f'There is no provider "{one_line(name, 60)}". {fix} {table}.')

    async def _probe(self, environment: Environment) -> dict[str, Preset]:
        """The local servers that answer now. One of no known kind, or the second of a kind, is named by address."""
        places = _local_places(environment)
        running: dict[str, Preset] = {}
        for found in await asyncio.gather(*(self._identify(place, environment) for place in places)):
            if found:
                kind = found.dialect.name
                running[kind if kind and kind not in running else urlsplit(found.base_url).netloc] = found
        self._running[places] = running
        return running

    async def _identify(self, place: Preset, environment: Environment) -> Preset | None:
        endpoint = Endpoint(self.clients.of(environment), place.title, place.base_url, Key("", ""))
        try:
            listing = await discovery.list_models(endpoint, seconds=_PROBE_SECONDS)
        except Failure:
            return None
        known = LOCAL.get(discovery.dialect_of(listing, place.dialect).name, place)
        return structs.replace(known, base_url=place.base_url) if listing else None


def _with_keys(environment: Environment) -> list[str]:
    # Only a preset's own variable counts: GOOGLE_API_KEY is often set for something else.
    return [name for name, preset in HOSTED.items() if environment.get(preset.key_variables[0], "").strip()]


def _hosted(preset: Preset, environment: Environment) -> Preset:
    if not environment.get(preset.url_variable):
        return preset
    url = _base_url(environment[preset.url_variable], preset.url_variable)
    if preset.dialect is ANTHROPIC:
        return structs.replace(preset, base_url=url.removesuffix("/v1") + "/v1")
    return preset if url == preset.base_url else Preset(urlsplit(url).netloc, url, GENERIC, preset.key_variables)


def _local_places(environment: Environment) -> tuple[Preset, ...]:
    if (listed := environment.get("BERRY_LOCAL_SERVERS")) is not None:
        urls = [_base_url(url, "BERRY_LOCAL_SERVERS") for url in listed.split(",") if url.strip()]
        return tuple(Preset("The local server", url) for url in urls)
    places = dict(LOCAL)
    if host := environment.get("OLLAMA_HOST", "").strip():
        address = host if "://" in host or ":" in host.rpartition("]")[2] else f"{host}:11434"
        address = f"127.0.0.1{address}" if address.startswith(":") else address
        places["ollama"] = structs.replace(places["ollama"], base_url=_base_url(address, "OLLAMA_HOST"))
    return tuple(places.values())


def _base_url(text: str, variable: str) -> str:
    url = text.strip().rstrip("/")
    url = url if "://" in url else f"http://{url}"
    with suppress(ValueError):
        if BASE_URL.fullmatch(url) and urlsplit(url).port != 0:
            return url if urlsplit(url).path else f"{url}/v1"
    raise Failure(
        "config", f"{variable} must hold an address like http://127.0.0.1:8080/v1, with no password or query in it."
    )
