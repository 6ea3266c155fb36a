"""Where a provider's key comes from. No message ever quotes a key."""

import asyncio
import os
import signal
from collections.abc import Hashable, Mapping
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE

from berry_tui.base.environment import Environment
from berry_tui.base.failure import Failure
from berry_tui.base.masking import remember_key
from berry_tui.base.saved_text import decoded
from berry_tui.base.text import well_formed

COMMAND_SECONDS = 60
REOPEN = "and open the session again from that shell"


class Key:
    def __init__(self, value: str, fix: str, variable: str = "") -> None:
        self._value = value
        self.variable = variable
        self.fix = fix
        """What to do when the server refuses it."""
        self.identity: Hashable = (value, fix)
        """Equal for two keys only if one session may use the other's."""

    async def get(self) -> str:
        return self._value

    async def learn(self) -> None:
        """Make sure that the key is masked from now on."""

    def refused(self, sent: str) -> bool:
        """Note that the server refused the key `sent`, and say whether another try could bring a better one."""
        return False


def key_from_variable(provider: str, names: tuple[str, ...], environment: Environment) -> Key:
    for name in names:
        environment.require([name])
        if value := environment.variables.get(name, "").strip():
            return Key(checked_key(value, name), f"Put a valid key in {name} {REOPEN}", name)
    raise Failure(
        "missing_key", f"{names[0]} is not set, and {provider} needs its key. Set it {REOPEN}, or choose another model."
    )


class CommandKey(Key):
    """Runs `api_key_cmd` in one environment: once, and again after a refusal, since such keys often expire."""

    def __init__(self, provider: str, command: str, environment: Mapping[str, str], folder: Path) -> None:
        self._source = f"providers.{provider}.api_key_cmd"
        super().__init__("", f"Check that {self._source} prints a valid key")
        self._command = command
        self._folder = folder
        self._environment = dict(environment)
        self.identity = (command, frozenset(self._environment.items()))
        self._running = asyncio.Lock()
        self._has_run = False
        self._uses = 0

    async def get(self) -> str:
        async with self._running:
            if not self._value:
                self._value, self._uses = await self._run(), 0
            self._uses += 1
            return self._value

    async def learn(self) -> None:
        async with self._running:
            if not self._has_run:
                self._value = await self._run()

    def refused(self, sent: str) -> bool:
        if sent != self._value:
            return True
        self._value = ""
        return self._uses > 1

    async def _run(self) -> str:
        self._has_run = True
        return await printed_key(self._source, self._command, self._environment, self._folder)


async def printed_key(source: str, command: str, environment: Mapping[str, str], folder: Path) -> str:
    """The first line that a command prints. `source` is the place of the command in the configuration.

    `folder` must not be a workspace, where an agent could put a file that the command runs.
    """

    def failure(what: str) -> Failure:
        return Failure("missing_key", f"{source} {what}. Run it in a shell, and see that it prints the key.")

    try:
        process = await asyncio.create_subprocess_shell(
            command, stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL, env=environment, cwd=folder, start_new_session=True
        )
    except OSError as error:
        raise failure(f"could not be started: {error.strerror}") from error
    try:
        output, _ = await asyncio.wait_for(process.communicate(), COMMAND_SECONDS)
    except TimeoutError:
        raise failure(f"did not end within {COMMAND_SECONDS} seconds") from None
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
    if process.returncode:
        raise failure(f"ended with status {process.returncode}")
    if not (lines := decoded(output, "replace").strip().splitlines()):
        raise failure("printed nothing")
    return checked_key(lines[0].strip(), f"The output of {source}")


def checked_key(key: str, source: str) -> str:
    if well_formed(key) != key or "\ufffd" in key:
        raise Failure("bad_key", f"{source} is set, but is not valid Unicode. Set it again.")
    if not (key.isascii() and key.isprintable()):
        raise Failure("missing_key", f"{source} holds characters that no key has. Copy the key again.")
    remember_key(key)
    return key
