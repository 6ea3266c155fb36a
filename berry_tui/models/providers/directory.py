"""The providers that a session can reach: configured, known by a key in its environment, or running locally."""

import asyncio
import re
from collections import OrderedDict
from collections.abc import Callable
from urllib.parse import urlsplit

from msgspec import structs

from berry_tui.base.config import Config, ProviderSettings
from berry_tui.base.environment import Environment
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.network import require_proxy
from berry_tui.base.text import nearest, one_line
from berry_tui.models.apis.dialects import ANTHROPIC, GENERIC, dialect_at
from berry_tui.models.http.curl import Clients
from berry_tui.models.http.endpoint import Endpoint
from berry_tui.models.http.headers import KEY_HEADERS, headers_of
from berry_tui.models.http.keys import CommandKey, Key, key_from_variable
from berry_tui.models.listed import Listed
from berry_tui.models.providers.local_servers import LocalServers, local_places
from berry_tui.models.providers.presets import HOSTED, LOCAL, Preset, address_in
from berry_tui.models.providers.prices import Prices
from berry_tui.models.providers.provider import Provider

Warn = Callable[[Failure], None]

_NO_TABLE = ProviderSettings()
_KEPT_PROVIDERS = 256


class Providers:
    """Two sessions share a `Provider` only if they agree on every variable that it depends on."""

    def __init__(self, home: Home) -> None:
        self.clients = Clients(home)
        self._home = home
        self._prices = Prices(home)
        self._providers: OrderedDict[tuple[object, ...], Provider] = OrderedDict()
        self._local: dict[tuple[object, ...], LocalServers] = {}

    async def named(self, name: str, config: Config, environment: Environment) -> Provider:
        settings, values = config.providers.get(name, _NO_TABLE), environment.variables
        preset = await self._preset(name, settings, config, environment)
        require_proxy(preset.base_url, environment)
        client = self.clients.of(values)
        headers = headers_of(name, dict(preset.headers) | settings.headers, preset.headers_variable, environment)
        if settings.api_key_cmd:
            environment.require(re.findall(r"\w+", settings.api_key_cmd))
            key: Key = CommandKey(name, settings.api_key_cmd, values, self._home.settings)
        elif not settings.api_key_env and KEY_HEADERS & headers.keys():
            key = Key("", "Check the key in its headers")
        elif variables := (settings.api_key_env,) if settings.api_key_env else preset.key_variables:
            key = key_from_variable(preset.title, variables, environment)
        else:
            key = Key("", f"It needs one: set api_key_env under [providers.{name}] in {self._home.config_file}")
        identity = (name, preset, client, key.identity, *headers.items())
        known = self._providers.get(identity)
        if known is None or known.settings != settings:
            anthropic = preset.dialect is ANTHROPIC or settings.api == "anthropic"
            key_header = "x-api-key" if anthropic else dialect_at(preset.base_url).key_header
            endpoint = Endpoint(
                client,
                preset.title,
                preset.base_url,
                key,
                anthropic=anthropic,
                key_header="" if key.variable in preset.token_variables else key_header,
                headers=headers,
            )
            known = self._providers[identity] = Provider(name, preset, settings, endpoint, self._prices)
            if len(self._providers) > _KEPT_PROVIDERS:
                self._providers.popitem(last=False)
        self._providers.move_to_end(identity)
        return known

    async def first_model(self, config: Config, environment: Environment) -> str:
        """The model to use when none was chosen, or "" if there is none."""
        for name in [*config.providers, *_with_keys(environment)]:
            if model := await self._likeliest(name, config, environment):
                return model
        for name in await self._local_servers(environment).probe():
            if model := await self._likeliest(name, config, environment):
                return model
        return ""

    async def names(self, config: Config, environment: Environment) -> list[str]:
        running = await self._local_servers(environment).probe()
        return list(dict.fromkeys([*config.providers, *_with_keys(environment), *running]))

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
            return structs.replace(preset, base_url=settings.base_url) if preset else _unnamed(name, settings.base_url)
        if name in HOSTED:
            return _hosted(HOSTED[name], environment)
        local = self._local_servers(environment)
        if found := await local.named(name):
            return found
        if preset:
            raise Failure("unreachable", f"No {preset.title} is running at BERRY_LOCAL_SERVERS. Start it there.")
        table = f"[providers.{one_line(name, 60)}] in {self._home.config_file}"
        if name in config.providers:
            raise Failure("config", f"{table} has no address. Add its base_url.")
        if local.has_address(name):
            raise Failure("unreachable", f"No model server answers at {name}. Start it, or choose another model.")
        if any(known.name == name for known in self._providers.values()):
            raise Failure("config", f"{table} is gone. Put it back, or choose another model.")
        guess = nearest(name, [*config.providers, *HOSTED, *LOCAL, "local"])
        fix = f"Change it to {guess}, or add" if guess else "Choose another model, or add"
        raise Failure("unknown_model", f'There is no provider "{one_line(name, 60)}". {fix} {table}.')

    def _local_servers(self, environment: Environment) -> LocalServers:
        places, client = local_places(environment.variables), self.clients.of(environment.variables)
        if (places, client) not in self._local:
            self._local[places, client] = LocalServers(places, client)
        return self._local[places, client]


def _with_keys(environment: Environment) -> list[str]:
    def is_set(variable: str) -> bool:
        return variable in environment.missing or bool(environment.variables.get(variable, "").strip())

    # Not every variable counts: GOOGLE_API_KEY is often set for something else.
    return [name for name, one in HOSTED.items() if any(map(is_set, (one.key_variables[0], *one.token_variables)))]


def _unnamed(title: str, base_url: str) -> Preset:
    """A provider that is known only by its address."""
    dialect = dialect_at(base_url)
    # Anthropic's address also serves Chat Completions, so only `api` says which is meant.
    return Preset(title, base_url, GENERIC if dialect is ANTHROPIC else dialect)


def _hosted(preset: Preset, environment: Environment) -> Preset:
    environment.require([preset.url_variable])
    if not (text := environment.variables.get(preset.url_variable)):
        return preset
    url = address_in(text, preset.url_variable)
    if preset.dialect is ANTHROPIC:
        address, mark, query = url.partition("?")
        return structs.replace(preset, base_url=f"{address.removesuffix('/v1')}/v1{mark}{query}")
    if url == preset.base_url:
        return preset
    kept = {"key_variables": preset.key_variables, "favourites": preset.favourites, "headers": preset.headers}
    return structs.replace(_unnamed(urlsplit(url).netloc, url), **kept)
