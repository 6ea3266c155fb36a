"""The two kinds of back end: providers' servers, and the engines that Berry runs itself.

Each is imported on first use, so that a scripted run loads no HTTP stack.
"""

import sys
from functools import cached_property
from typing import TYPE_CHECKING

from berry_tui.base.home import Home

if TYPE_CHECKING:
    from berry_tui.models.engine.engines import Engines
    from berry_tui.models.providers.directory import Providers


class Backends:
    def __init__(self, home: Home) -> None:
        self.home = home

    @cached_property
    def providers(self) -> "Providers":
        # httpx loads its command line whenever click, rich and pygments are installed: 30 ms and several MiB.
        sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
        from berry_tui.models.providers.directory import Providers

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
