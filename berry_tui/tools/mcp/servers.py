"""A host's servers. Each starts when it is first needed, and again after it has died or been stopped as idle."""

import asyncio
import importlib
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakSet

import msgspec
from msgspec.structs import replace

from berry_tui.base.failure import Failure
from berry_tui.base.files import replace_file
from berry_tui.base.home import Home
from berry_tui.base.masking import masked
from berry_tui.base.values import to_json
from berry_tui.tools.mcp.entries import Entry, expanded
from berry_tui.tools.mcp.listing import Listing

if TYPE_CHECKING:
    from berry_tui.tools.mcp.connection import Connection

PATIENCE_SECONDS = 10
"""How long after its first start a turn waits for the tools of a server that it did not ask for by name."""
RETRY_SECONDS = 60
IDLE_SECONDS = 3600
"""Long, since a server may hold something for its sessions, such as a browser's open pages."""
UNUSED_SECONDS = 60
"""For one that no loaded session has. Runs that follow each other need not each start it."""

Environment = Callable[[], Mapping[str, str]]
"""Asked for only when a server starts."""


def _digest(entry: Entry) -> str:
    return sha256(msgspec.json.encode(entry, order="sorted")).hexdigest()[:32]


class Server:
    def __init__(self, name: str, entry: Entry, folder: Path, home: Home) -> None:
        self.name = name
        self.folder = folder
        self._entry = entry
        self._home = home
        self._cache = home.data / "mcp" / f"{_digest(entry)}.json"
        self.listing: Listing | None = None
        """What it offered when it last ran, in this process or another."""
        with suppress(OSError, msgspec.DecodeError):
            self.listing = msgspec.json.decode(self._cache.read_bytes(), type=Listing)
        self._connection: Connection | None = None
        self._starting: asyncio.Event | None = None
        self._lives: set[asyncio.Task[None]] = set()
        self._problem = ""
        self._patient_until = 0.0
        self._retry_at = 0.0
        self._mute_until = 0.0
        """Until then, a start that timed out stands for the next, so that one turn does not wait for it twice."""
        self._users: WeakSet[object] = WeakSet()
        self._idle_timer: asyncio.TimerHandle | None = None

    @property
    def busy(self) -> bool:
        return bool(self._starting or (self._connection and self._connection.busy))

    def hold(self, user: object) -> None:
        self._users.add(user)
        self._put_off_stop()

    def let_go(self, user: object) -> None:
        self._users.discard(user)
        self._put_off_stop()

    def _put_off_stop(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
        if self._connection and self._connection.alive:
            seconds = IDLE_SECONDS if self._users else UNUSED_SECONDS
            self._idle_timer = asyncio.get_running_loop().call_later(seconds, self._stop_if_idle)

    def _stop_if_idle(self) -> None:
        """One that is busy sets the timer again when it has started or answered."""
        if self._connection and not self.busy:
            self._connection.end()

    def look(self, environment: Environment) -> None:
        """Begin to learn what it offers, unless that is known."""
        if self.listing is None and time.monotonic() >= self._retry_at:
            self._start(environment)

    async def listed(self, environment: Environment, *, wanted: bool) -> Listing:
        """Only a server that is `wanted` is waited for to the end, and tried again at once after a quick failure."""
        if self.listing is None and wanted:
            await self.connected(environment)
        self.look(environment)
        if self.listing is None and self._starting:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._starting.wait(), self._patient_until - time.monotonic())
        if self.listing is None:
            slow = f"The MCP server {self.name} is slow to start. Its tools are offered once it has."
            raise Failure("mcp_error", self._problem or slow)
        return self.listing

    async def connected(self, environment: Environment) -> "Connection":
        if time.monotonic() >= self._mute_until:
            self._start(environment)
        if self._starting:
            await self._starting.wait()
        if not (self._connection and self._connection.alive):
            raise Failure("mcp_error", self._problem or f"The MCP server {self.name} ended as soon as it started.")
        self._put_off_stop()
        return self._connection

    def _start(self, environment: Environment) -> None:
        if not (self._starting or (self._connection and self._connection.alive)):
            self._patient_until = self._patient_until or time.monotonic() + PATIENCE_SECONDS
            self._starting = asyncio.Event()
            life = asyncio.create_task(self._live(environment(), self._starting))
            self._lives.add(life)
            life.add_done_callback(self._lives.discard)

    async def _live(self, environment: Mapping[str, str], starting: asyncio.Event) -> None:
        def started(problem: str = "") -> None:
            if not starting.is_set():
                self._starting, self._problem = None, problem
                self._retry_at = time.monotonic() + RETRY_SECONDS
                starting.set()
                self._put_off_stop()

        try:
            module = await asyncio.to_thread(importlib.import_module, f"{__package__}.connection")
            self._connection = connection = module.Connection(self.name, self._entry, self._keep, self._put_off_stop)
            await connection.live(self.folder, environment, self._home.folder("logs") / f"mcp-{self.name}.log", started)
        except Failure as failure:
            if failure.code == "timeout" and not starting.is_set():
                self._mute_until = time.monotonic() + RETRY_SECONDS
            started(masked(f"The MCP server {self.name} did not start: {failure.message}"))
        finally:
            started(f"The MCP server {self.name} was stopped.")

    def _keep(self, listing: Listing) -> None:
        if listing != self.listing:
            self.listing = listing
            with suppress(OSError):  # Without it, the server is started to be asked again.
                replace_file(self._home.folder("mcp") / self._cache.name, masked(to_json(listing)).encode())

    def stop(self) -> list[asyncio.Task[None]]:
        """The tasks returned have yet to unwind."""
        if self._idle_timer:
            self._idle_timer.cancel()
        if self._connection and self._connection.alive and not self._starting:
            self._connection.end()
        else:
            for life in self._lives:
                life.cancel()
        return list(self._lives)


class Servers:
    """Sessions in one folder share a server."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._servers: dict[tuple[Path, str, str], Server] = {}
        self._stopping: list[asyncio.Task[None]] = []

    def get(self, folder: Path, name: str, entry: Entry, variables: Mapping[str, str], plugin: Path | None) -> Server:
        if plugin:
            self._home.folder("plugin-data")
            own = {"PLUGIN_ROOT": str(plugin), "PLUGIN_DATA": str(self._home.folder(f"plugin-data/{plugin.name}"))}
            entry = expanded(entry, {**variables, **own})
            entry = replace(entry, env=entry.env | own, cwd=str(plugin / entry.cwd))
        else:
            entry = expanded(entry, variables)
        if (key := (folder, name, _digest(entry))) not in self._servers:
            self._servers[key] = Server(name, entry, folder, self._home)
        return self._servers[key]

    def keep_only(self, folder: Path, wanted: Collection[Server]) -> None:
        """Stop a folder's servers whose entries have changed, gone or lost the person's trust."""
        for key, server in list(self._servers.items()):
            if server.folder == folder and server not in wanted and not server.busy:
                self._stopping = [life for life in self._stopping if not life.done()] + self._servers.pop(key).stop()

    async def close(self) -> None:
        lives = [life for server in self._servers.values() for life in server.stop()]
        await asyncio.gather(*lives, *self._stopping, return_exceptions=True)
