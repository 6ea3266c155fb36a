"""Decides which model answers a request.

Data goes only to a model that the person picked. When that model fails, Berry never tries another.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from berry_tui.base.config import Config
from berry_tui.base.environment import Environment
from berry_tui.base.failure import Failure
from berry_tui.base.needs import ModelNeed
from berry_tui.base.text import one_line
from berry_tui.models.backends import Backends
from berry_tui.models.capabilities import shortfalls
from berry_tui.models.connection import Connection
from berry_tui.models.engine.weights import KNOWN, Progress
from berry_tui.models.listed import Listed
from berry_tui.models.remembered import remember, usual_model
from berry_tui.models.scripted import ReplyScript
from berry_tui.protocol.commands import ModelOffer

_CURRENT = ""


class Catalog:
    """The models as one session sees them. It keeps no connection: each provider decides how long its own hold."""

    def __init__(
        self,
        backends: Backends,
        config: Config,
        environment: Environment,
        model: str,
        script: ReplyScript | None,
        progress: Progress,
    ) -> None:
        self._backends = backends
        self._config = config
        self._environment = environment
        self._model = model
        self._script = script
        self._progress = progress
        self._current = model
        self._finding = asyncio.Lock()

    async def current(self) -> Connection:
        """The session's model, else the person's usual one, else the first that can be found."""
        return self._script or await self._connection(_CURRENT)

    async def select(self, need: ModelNeed) -> Connection:
        """The first of the person's models that meets `need`."""
        if self._script:
            if missed := shortfalls(need, self._script.info_for(need)):
                raise _unmet({self._script.info.name: missed}, "Change $model in the replies.")
            return self._script
        if need.prefer and (preferred := await self._preferred(need)):
            return preferred
        refused: dict[str, list[str]] = {}
        for name in self._candidates(need):
            try:
                connection = await self._connection(name)
            except Failure as failure:
                if failure.code == "no_model" and self._config.models.pool:
                    continue
                raise
            missed = shortfalls(need, connection.info)
            if not (need.provider and need.id):
                missed += _misnamed(need, connection)
            if not missed:
                return connection
            if connection.info.outage:
                raise connection.info.unmet("; ".join(missed))
            refused[connection.info.name] = missed
        raise _unmet(
            refused,
            "Choose another with /model or --model, add one to the pool under [models] in "
            f"{self._backends.home.config_file}, or declare there what this one can do.",
        )

    async def listed(self, warn: Callable[[Failure], None] = lambda failure: None) -> list[Listed]:
        """The models that are configured, those that can be found, and those that Berry can run itself.

        `warn` is told of each provider that could not be asked.
        """
        choices = self._config.models
        found = await self._backends.providers.listed(self._config, self._environment, warn)
        found += [weights.listed(self._backends.home) for weights in KNOWN.values()]
        chosen = [self._model, usual_model(self._backends.home, choices.default), choices.default, *choices.pool]
        models = {name: Listed(name, "Configured") for name in chosen if name}
        return list((models | {model.name: model for model in found}).values())

    async def offers(self) -> list[ModelOffer]:
        return [model.offer() for model in await self.listed()]

    async def choose(self, name: str) -> None:
        """Get a model ready, and make it the one that this catalog and new sessions use."""
        connection = await self._connect(name, start=True)
        if not connection.info.generates:
            raise Failure("unmet_requirement", f"{name} only classifies. Set it as the classifier under [models].")
        remember(self._backends.home, connection.info.name, self._config.models.default)
        self._current = connection.info.name

    async def learn_key(self) -> None:
        """Wait for the first run of the current provider's `api_key_cmd`, if it has one, so that its key is masked."""
        name = self._model or usual_model(self._backends.home, self._config.models.default)
        provider = name.partition("/")[0] or next(iter(self._config.providers), "")
        if not self._script and (settings := self._config.providers.get(provider)) and settings.api_key_cmd:
            found = await self._backends.providers.named(provider, self._config, self._environment)
            await found.endpoint.key.learn()

    async def _preferred(self, need: ModelNeed) -> Connection | None:
        choices = self._config.models
        for name in (self._current, choices.default, *choices.pool):
            if name and need.prefer in name.lower():
                with suppress(Failure):  # Nothing has been sent to it, and the person's current model is next.
                    if not shortfalls(need, (connection := await self._connect(name)).info):
                        return connection
        return None

    def _candidates(self, need: ModelNeed) -> list[str]:
        choices = self._config.models
        if need.provider and need.id:
            name = f"{need.provider}/{need.id}"
            picked = (self._current, choices.default, choices.classifier, *choices.pool)
            weights = KNOWN.get(name)
            if weights and name not in picked and not weights.present(self._backends.home):
                raise _unmet({name: ["is not downloaded"]}, f"Get it once, with /model or --model {name}.")
            return [name]
        first = [choices.classifier] if need.operation == "classification" and choices.classifier else []
        return [*first, _CURRENT, *choices.pool]

    async def _connection(self, name: str) -> Connection:
        if not (name or self._current):
            async with self._finding:
                self._current = self._current or await self._usual_name()
        return await self._connect(name or self._current)

    async def _usual_name(self) -> str:
        home, default = self._backends.home, self._config.models.default
        if name := usual_model(home, default):
            return name
        if name := await self._backends.providers.first_model(self._config, self._environment):
            with suppress(Failure):  # It can be found again, so a full disk need not stop the work.
                remember(home, name, default)
            return name
        raise Failure(
            "no_model",
            "No model is set up. Set a key such as ANTHROPIC_API_KEY or OPENAI_API_KEY, start a local server such as "
            "Ollama, or let Berry download a model with --model local/standard or --model local/tiny.",
        )

    async def _connect(self, name: str, *, start: bool = False) -> Connection:
        provider, _, model = name.partition("/")
        if not provider or not model:
            raise Failure(
                "unknown_model", f'"{one_line(name, 80)}" is no model name. Write PROVIDER/ID, as in local/tiny.'
            )
        if provider == "local":
            return await self._backends.engines.connect(name, self._environment.variables, self._progress, start=start)
        found = await self._backends.providers.named(provider, self._config, self._environment)
        return await found.connect(model, check=start)


def _misnamed(need: ModelNeed, connection: Connection) -> list[str]:
    pairs = (("provider", need.provider, connection.info.provider), ("id", need.id, connection.info.id))
    return [
        f"requires {key} {wanted}, but it has {actual}" for key, wanted, actual in pairs if wanted not in ("", actual)
    ]


def _unmet(refused: dict[str, list[str]], fix: str) -> Failure:
    reasons = " ".join(f"{name}: {'; '.join(missed)}." for name, missed in refused.items())
    return Failure("unmet_requirement", f"No model meets the requirements. {reasons} {fix}")
