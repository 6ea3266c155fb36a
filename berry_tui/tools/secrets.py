"""The secrets that `config.toml` names. Only Berry's own code gets a value, and no message quotes one."""

import asyncio
import math
import time
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import lru_cache

from berry_tui.base.config import Config, SecretSettings
from berry_tui.base.environment import Environment
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.secrets import remember_value
from berry_tui.base.text import one_line
from berry_tui.models.http.keys import checked_key, printed_key

NO_SECRET = "no_secret"
_REMEMBERED_COMMANDS = 256


@dataclass
class _Printed:
    """What one command last printed in one environment."""

    value: str = ""
    failure: Failure | None = None
    ran: float = -math.inf
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)


@lru_cache(_REMEMBERED_COMMANDS)
def _printed(identity: Hashable) -> _Printed:
    return _Printed()


class Secret:
    """One `[secrets.NAME]`, as a session with this environment has it."""

    def __init__(self, name: str, config: Config, environment: Environment, home: Home, pause: float = 0) -> None:
        """Its command is not run again within `pause` seconds."""
        if name not in config.secrets:
            known = ", ".join(config.secrets) or "none"
            raise Failure(
                NO_SECRET,
                f"There is no secret of that name. Give the name of a [secrets.NAME] table in {home.config_file}, "
                f"and never its value. There are: {known}.",
            )
        self.name = name
        self.settings: SecretSettings = config.secrets[name]
        self._where = f"secrets.{one_line(name, 60)}"
        self._environment = environment
        self._home = home
        self._pause = pause

    def require(self) -> None:
        """Fail if its variable is not set, or is missing since a restart. This runs no command."""
        if variable := self.settings.env:
            self._environment.require([variable])
            if not self._environment.variables.get(variable, "").strip():
                fix = "Set it, and open the session again from that shell"
                raise Failure(NO_SECRET, f"{self._where} reads {variable}, which is not set. {fix}.")

    async def value(self, *, afresh: bool = False) -> str:
        """A command is run once. It is run again only for `afresh`, which is for a value that seems out of date."""
        self.require()
        try:
            if variable := self.settings.env:
                value = checked_key(self._environment.variables[variable].strip(), variable)
            else:
                value = await self._from_command(afresh)
        except Failure as failure:
            raise Failure(NO_SECRET, failure.message) from failure
        remember_value(value)
        return value

    async def _from_command(self, afresh: bool) -> str:
        command, variables = self.settings.cmd, self._environment.for_children
        printed = _printed((asyncio.get_running_loop(), self._home, command, frozenset(variables.items())))
        if printed.value and not afresh:
            return printed.value
        asked = time.monotonic()
        async with printed.turn:
            if asked - printed.ran >= self._pause:  # Those who waited for one run share it.
                try:
                    printed.value = await printed_key(f"{self._where}.cmd", command, variables, self._home.settings)
                except Failure as failure:
                    printed.failure = failure
                printed.ran = time.monotonic()
        if printed.failure and not printed.value:
            raise Failure.of(printed.failure.problem)
        return printed.value
