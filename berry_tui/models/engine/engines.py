"""The models named `local/…`, downloaded when they are first wanted."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Mapping

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.network import NETWORK_VARIABLES
from berry_tui.models.engine.engine import Engine
from berry_tui.models.engine.process import HARDWARE_VARIABLES, EngineProcess
from berry_tui.models.engine.weights import KNOWN, Progress, Weights, own_file, own_path
from berry_tui.models.http.curl import Clients


class Engines:
    def __init__(self, home: Home, clients: Clients) -> None:
        self._home = home
        self._clients = clients
        self._engines: dict[tuple[str, frozenset[tuple[str, str]]], Engine] = {}
        """By model, and by the values of the variables that decide how it runs."""
        self._downloading: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._downloads: set[EngineProcess] = set()

    async def connect(self, name: str, environment: Mapping[str, str], progress: Progress, *, start: bool) -> Engine:
        weights = KNOWN.get(name)
        path = weights.path(self._home) if weights else own_path(name, environment)
        name = name if weights else f"local/{path}"
        hardware = frozenset((key, environment[key]) for key in environment if key.startswith(HARDWARE_VARIABLES))
        if start or (name, hardware) not in self._engines:
            if weights:
                async with self._downloading[name]:
                    if not weights.present(self._home):
                        await self._download(weights, environment, progress)
            else:
                own_file(name, environment)
        if (name, hardware) not in self._engines:
            self._engines[name, hardware] = Engine(name, path, self._home, self._clients, environment)
        engine = self._engines[name, hardware]
        # What a person's own file can do is known only once it is loaded.
        if start or not (weights or engine.has_served):
            await engine.start()
        return engine

    async def check(self, environment: Mapping[str, str]) -> None:
        """Fail if the engine cannot run on this computer."""
        child = await EngineProcess.start("check", {}, self._home.folder("logs") / "engine.log", environment)
        try:
            report = await child.report()
        finally:
            await child.stop()
        if report != {}:
            reason = report["error"] if report else "the engine crashes here. Use a local server such as Ollama instead"
            raise Failure("engine", f"Cannot run local models: {reason}.")

    async def close(self) -> None:
        await asyncio.gather(*(child.stop() for child in self._downloads))
        await asyncio.gather(*(engine.stop() for engine in self._engines.values()))

    async def _download(self, weights: Weights, environment: Mapping[str, str], progress: Progress) -> None:
        log = self._home.folder("logs") / "download.log"
        orders = {"name": weights.name, "path": str(self._home.folder("models") / weights.file)}
        environment = {"HF_HUB_DISABLE_TELEMETRY": "1", **environment}
        child = await EngineProcess.start("download", orders, log, environment, ("HF_", "HUGGING", *NETWORK_VARIABLES))
        self._downloads.add(child)
        try:
            progress(f"Downloading {weights.name}", 0, weights.download_bytes)
            while (report := await child.report()) and "error" not in report:
                progress(report["label"], min(report["done"], weights.download_bytes), weights.download_bytes)
        finally:
            self._downloads.discard(child)
            progress("", 0, 0)
            await child.stop()
        if report and report.get("engine"):
            raise Failure("engine", f"Cannot run {weights.name}: {report['error']}.")
        if not weights.present(self._home):
            reason = report["error"] if report else f"the download stopped (see {log})"
            other = next(other for other in KNOWN.values() if other is not weights)
            size = "downloaded" if other.present(self._home) else other.size
            raise Failure(
                "download" if re.search(r"answered 40[134]", reason) else "unavailable",
                f"Cannot download {weights.name} from {weights.repository}: {reason}. "
                f"If this lasts, choose {other.name} ({size}).",
            )
