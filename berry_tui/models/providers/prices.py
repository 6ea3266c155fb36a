"""Published prices and context sizes, from genai-prices.

That library takes 100 MiB and half a second to load, so a child process reads it, and its answers are kept for the day.
"""

import asyncio
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from subprocess import DEVNULL, PIPE

import msgspec
from msgspec import Struct

from berry_tui.base.config import ModelSettings
from berry_tui.base.failure import Failure
from berry_tui.base.files import replace_file
from berry_tui.base.home import Home
from berry_tui.models.engine.process import interpreter_variables

_SECONDS = 30


class _Known(Struct):
    edition: str = ""
    sellers: dict[str, dict[str, ModelSettings]] = {}


class Prices:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._known = _Known()
        self._asking = asyncio.Lock()

    async def of(self, seller: str, models: Sequence[str]) -> dict[str, ModelSettings]:
        """`seller` is a provider's id in genai-prices, or the address of its API."""
        async with self._asking:
            if self._known.edition != (edition := _edition()):
                saved = self._load()
                self._known = saved if saved.edition == edition else _Known(edition)
            known = self._known.sellers.setdefault(seller, {})
            if missing := [model for model in models if model not in known]:
                known |= await _look_up(seller, missing)
                self._save()
            return known

    def _path(self) -> Path:
        return self._home.folder("cache") / "prices.json"

    def _load(self) -> _Known:
        try:
            return msgspec.json.decode(self._path().read_bytes(), type=_Known)
        except (OSError, ValueError):
            return _Known()

    def _save(self) -> None:
        with suppress(OSError):
            replace_file(self._path(), msgspec.json.encode(self._known))


def _edition() -> str:
    """A stamp for the kept prices. It changes each day, and when the library is upgraded."""
    library = find_spec("genai_prices")
    installed_at = Path(library.origin).stat().st_mtime_ns if library and library.origin else 0
    return f"{time.strftime('%Y-%m-%d', time.gmtime())} {installed_at}"


async def _look_up(seller: str, models: list[str]) -> dict[str, ModelSettings]:
    process = None
    try:
        command = (sys.executable, "-P", str(Path(__file__).with_name("price_list.py")))
        process = await asyncio.create_subprocess_exec(
            *command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=interpreter_variables()
        )
        output, _ = await asyncio.wait_for(process.communicate(msgspec.json.encode([seller, models])), _SECONDS)
        return msgspec.json.decode(output, type=dict[str, ModelSettings])
    except (OSError, ValueError) as error:
        # Going on without them would leave `limits.cost` without effect.
        raise Failure(
            "unavailable", "Cannot read the prices of hosted models. If this lasts, reinstall Berry."
        ) from error
    finally:
        if process and process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
