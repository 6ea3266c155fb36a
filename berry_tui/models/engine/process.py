"""The child processes that download and serve models. They end with Berry, even on kill -9.

Each reads its orders as one JSON line, so that no key is in its arguments. It reports in JSON lines, and exits when
its input closes.
"""

import asyncio
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE

from berry_tui.base.failure import Failure
from berry_tui.base.values import JsonObject
from berry_tui.models.http import wire_json

_STOP_SECONDS = 2
HARDWARE_VARIABLES = ("LD_LIBRARY_PATH", "DYLD_", "CUDA_", "GGML_")
"""The starts of the names of the variables that decide how a model runs."""
_SESSION_VARIABLES = ("HOME", "PATH", "TMPDIR", "XDG_CACHE_HOME", *HARDWARE_VARIABLES)
# These tell the interpreter where its packages are, so they are this process's own.
_INTERPRETER_VARIABLES = ("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "PYTHONDONTWRITEBYTECODE")


def interpreter_variables() -> dict[str, str]:
    return {name: os.environ[name] for name in _INTERPRETER_VARIABLES if name in os.environ}


class EngineProcess:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self._process = process

    @classmethod
    async def start(
        cls, task: str, orders: JsonObject, log: Path, environment: Mapping[str, str], also: tuple[str, ...] = ()
    ) -> "EngineProcess":
        """`also` holds the starts of the names of further variables that the child needs."""
        passed = {name: value for name, value in environment.items() if name.startswith(_SESSION_VARIABLES + also)}
        passed |= interpreter_variables()
        try:
            with log.open("ab" if log.exists() and log.stat().st_size < 1 << 20 else "wb") as errors:
                process = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-P", "-m", f"{__package__}.worker", task),
                    stdin=PIPE,
                    stdout=PIPE,
                    stderr=errors,
                    cwd=log.parent,
                    env=passed,
                    start_new_session=True,
                )
        except OSError as error:
            raise Failure("unavailable", f"Cannot start the local model's process: {error}.") from error
        assert process.stdin
        process.stdin.write(wire_json.encode(orders) + b"\n")
        return cls(process)

    @property
    def running(self) -> bool:
        return self._process.returncode is None

    async def report(self) -> JsonObject | None:
        """The child's next report, or None when it has ended."""
        assert self._process.stdout
        line = await self._process.stdout.readline()
        return wire_json.decode(line) if line else None

    def dismiss(self) -> None:
        """Tell it to end, without waiting for that."""
        assert self._process.stdin
        self._process.stdin.close()

    async def stop(self) -> None:
        self.dismiss()
        try:
            await asyncio.wait_for(self._process.wait(), _STOP_SECONDS)
        except TimeoutError:
            with suppress(ProcessLookupError):
                self._process.kill()
            await self._process.wait()
