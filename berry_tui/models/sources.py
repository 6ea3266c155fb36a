"""The two places that models come from. Each is imported on first use, so a scripted run loads no HTTP stack."""

import os
import sys
from functools import cached_property
from typing import TYPE_CHECKING

from berry_tui.base.home import Home

if TYPE_CHECKING:
    from berry_tui.models.engine.engines import Engines
    from berry_tui.models.providers import Providers

_EAGER_COMMIT = "MIMALLOC_ARENA_EAGER_COMMIT"


def _load_http_lightly() -> None:
    # httpx loads its command line whenever click, rich and pygments are installed: 40 ms and several MiB.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    if _EAGER_COMMIT not in os.environ:
        # pyreqwest's allocator reads this as it loads. Without it, it takes 7 MiB or more of huge pages.
        os.environ[_EAGER_COMMIT] = "0"
        try:
            import pyreqwest  # noqa: F401
        finally:
            del os.environ[_EAGER_COMMIT]


class Sources:
    def __init__(self, home: Home) -> None:
        self.home = home

    @cached_property
    def providers(self) -> "Providers":
        _load_http_lightly()
        from berry_tui.models.providers import Providers

        return Providers(self.home)

    @cached_property
    def engines(self) -> "Engines":
        clients = self.providers.clients
        from berry_tui.models.engine.engines import Engines

        return Engines(self.home, clients)

    async def close(self) -> None:
        if "engines" in vars(self):
            await self.engines.close()
        if "providers" in vars(self):
            await self.providers.clients.close()
