"""Whether the models can be used. Each check returns a sentence, or fails with the fix. None downloads or generates."""

from berry_tui.base.config import Config
from berry_tui.base.environment import Environment
from berry_tui.base.failure import Failure
from berry_tui.models.backends import Backends
from berry_tui.models.engine.weights import KNOWN, own_file
from berry_tui.models.remembered import usual_model


class ModelChecks:
    def __init__(self, backends: Backends, config: Config, environment: Environment) -> None:
        self._backends = backends
        self._config = config
        self._environment = environment

    async def providers(self) -> list[str]:
        return await self._backends.providers.names(self._config, self._environment)

    async def provider(self, name: str) -> str:
        provider = await self._backends.providers.named(name, self._config, self._environment)
        return await provider.check()

    async def model(self) -> str:
        home, providers = self._backends.home, self._backends.providers
        name = usual_model(home, self._config.models.default) or await providers.first_model(
            self._config, self._environment
        )
        if not name:
            raise Failure("no_model", "None is set up. Set a key, start a local server, or see 'berry models'.")
        provider, _, model = name.partition("/")
        if provider == "local":
            if name not in KNOWN:
                own_file(name, self._environment.variables)
            elif not KNOWN[name].present(home):
                raise Failure("warning", f"{name} is not downloaded yet. Run 'berry models use {name}'.")
        else:
            await (await providers.named(provider, self._config, self._environment)).connect(model, check=True)
        return f"New sessions use {name}."

    async def engine(self) -> str:
        await self._backends.engines.check(self._environment.variables)
        return "This computer can run the local models."
