"""The entry to this package: the model servers and engines that all the sessions of one process share."""

from collections.abc import Mapping
from typing import Self

from berry_tui.base.config import Config
from berry_tui.base.environment import Environment
from berry_tui.base.home import Home
from berry_tui.models.backends import Backends
from berry_tui.models.catalog import Catalog
from berry_tui.models.checks import ModelChecks
from berry_tui.models.engine.weights import Progress
from berry_tui.models.scripted import ReplyScript


class Models:
    """Owns the HTTP clients, the embedded engines, and what servers have said about themselves."""

    def __init__(self, home: Home) -> None:
        self._backends = Backends(home)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *failure: object) -> None:
        await self.close()

    def catalog(
        self,
        config: Config,
        environment: Mapping[str, str],
        *,
        model: str = "",
        missing: frozenset[str] = frozenset(),
        script: ReplyScript | None = None,
        progress: Progress = lambda label, done, total: None,
    ) -> Catalog:
        """The models as one session sees them for one turn.

        `missing` names the session's secrets that no client has brought. A model that depends on one is not used.
        """
        return Catalog(self._backends, config, Environment(environment, missing=missing), model, script, progress)

    def checks(self, config: Config, environment: Mapping[str, str]) -> ModelChecks:
        return ModelChecks(self._backends, config, Environment(environment))

    async def close(self) -> None:
        await self._backends.close()
