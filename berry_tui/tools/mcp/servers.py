"""A host's servers. Each starts when it is first needed, and again after it has died or been stopped as idle."""

import asyncio
import importlib
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit
from weakref import WeakSet

import msgspec
from msgspec.structs import replace

from berry_tui.base.environment import Environment
from berry_tui.base.failure import Failure
from berry_tui.base.files import replace_file
from berry_tui.base.home import Home
from berry_tui.base.key_variables import USUAL_VARIABLES
from berry_tui.base.masking import masked
from berry_tui.base.network import NETWORK_VARIABLES
from berry_tui.base.patterns import lazy_pattern
from berry_tui.base.values import to_json
from berry_tui.tools.mcp.entries import EditorEntry, Entry, expanded
from berry_tui.tools.mcp.listing import SIGN_IN, Listing
from berry_tui.tools.plugins import make_data_folder, plugin_variables

if TYPE_CHECKING:
    from berry_tui.tools.mcp.account import Account
    from berry_tui.tools.mcp.client import McpClient
    from berry_tui.tools.mcp.program import Program

PATIENCE_SECONDS = 10
"""How long after its first start a turn waits for the tools of a server that it did not ask for by name."""
RETRY_SECONDS = 60
IDLE_SECONDS = 3600
"""Long, since a server may hold something for its sessions, such as a browser's open pages."""
UNUSED_SECONDS = 60
"""The same, for a server that no loaded session has. Runs that follow each other need not each start it."""
MOST_SPARE = 8
"""How many servers of Python tools a process keeps running between their calls."""
KEPT_LISTINGS = 8
"""For how many environments an entry's listing is kept on disk."""

GetVariables = Callable[[], Mapping[str, str]]
"""Gives the variables for a child process. It is called only when a server starts."""

_OF_ONE_TERMINAL = lazy_pattern(
    r"_|PWD|OLDPWD|SHLVL|COLUMNS|LINES|TTY|GPG_TTY|SSH_(?:TTY|CLIENT|CONNECTION)|WINDOW(?:ID)?|STY|TMUX_PANE|PS\d"
    r"|XDG_(?:SESSION_ID|ACTIVATION_TOKEN|VTNR)|DESKTOP_STARTUP_ID|INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_EXEC_PID"
    r"|(?:TERM|ITERM|LC_TERMINAL|SHELL)_SESSION_ID|WT_SESSION|WSL_INTEROP|SECURITYSESSIONID|VSCODE_IPC_HOOK_CLI"
    r"|(?:KITTY|WEZTERM|ALACRITTY|KONSOLE|GNOME_TERMINAL|TILIX|TERMINATOR|ZELLIJ|GHOSTTY|STARSHIP|ATUIN|_?P9K)_\w+"
    r"|DIRENV_(?:DIFF|WATCHES)|__MISE_\w+|BERRY_PROCESS"
)
"""Variables that differ between two windows of one set-up. A server gets none, so those windows can share it."""


def _visible(entry: Entry, variables: Mapping[str, str]) -> dict[str, str]:
    """The part of an environment that can make a difference to a server."""
    if entry.url:
        return {name: variables[name] for name in NETWORK_VARIABLES if name in variables}
    return {name: value for name, value in variables.items() if not _OF_ONE_TERMINAL.fullmatch(name)}


def _digest(value: object) -> str:
    return sha256(ascii(msgspec.to_builtins(value, order="sorted")).encode()).hexdigest()[:32]


class Server:
    """One entry in one folder, for sessions with one environment. `variant` is a digest of that environment."""

    def __init__(self, name: str, declared: Entry, entry: Entry, folder: Path, home: Home, variant: str) -> None:
        self.name = name
        self.title = f"The MCP server {name}"
        self.declared = declared
        """Its entry before any variable was filled in."""
        self.folder = folder
        self._entry = entry
        self._home = home
        self._cache = home.data / "mcp" / f"{_digest(entry)}-{variant}.json"
        self.listing: Listing | None = None
        """What it offered when it last ran, in this process or another."""
        with suppress(OSError, msgspec.DecodeError):
            self.listing = msgspec.json.decode(self._cache.read_bytes(), type=Listing)
        self._client: McpClient | None = None
        self._starting: asyncio.Event | None = None
        self._lives: set[asyncio.Task[None]] = set()
        self.problem = ""
        """Why its last start failed."""
        self._patient_until = 0.0
        self._retry_at = 0.0
        self._mute_until = 0.0
        """Until then, a start that timed out stands for the next, so that one turn does not wait for it twice."""
        self._users: WeakSet[object] = WeakSet()
        self._idle_timer: asyncio.TimerHandle | None = None
        self._account: Account | None = None
        self._turned_away = False
        """Its last start failed for want of a sign-in."""
        self.sign_in_put_off = False
        """The person has said "Not now", so only a call or an agent that names it asks again."""

    @property
    def url(self) -> str:
        return self._entry.url

    @property
    def site(self) -> str:
        """Its host and port. The rest of an address may hold a key."""
        return urlsplit(self._entry.url).netloc.rpartition("@")[2]

    @property
    def may_sign_in(self) -> bool:
        return self._entry.may_sign_in

    @property
    def wants_sign_in(self) -> bool:
        return bool(self._account and self._account.wants_sign_in)

    async def account(self, variables: Mapping[str, str]) -> "Account":
        module = await asyncio.to_thread(importlib.import_module, f"{__package__}.account")
        if not self._account:
            self._account = module.Account(self.name, self._entry, self._home, _visible(self._entry, variables))
        assert self._account
        return self._account

    @property
    def running(self) -> bool:
        return bool(self._client and self._client.alive)

    @property
    def busy(self) -> bool:
        return bool(self._starting or (self._client and self._client.busy))

    @property
    def unused(self) -> bool:
        """No session has it, and it does not run."""
        return not (self._users or self._lives)

    def hold(self, user: object) -> None:
        self._users.add(user)
        self._put_off_stop()

    def let_go(self, user: object) -> None:
        self._users.discard(user)
        self._put_off_stop()

    def _put_off_stop(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
        if self._client and self._client.alive:
            self._idle_timer = asyncio.get_running_loop().call_later(self._idle_seconds(), self._stop_if_idle)

    def _idle_seconds(self) -> float:
        return IDLE_SECONDS if self._users else UNUSED_SECONDS

    def _program(self) -> "Program":
        from berry_tui.tools.mcp.program import Program

        return Program(self._home, f"mcp-{self.name}")

    def _stop_if_idle(self) -> None:
        """A server that is busy is left running. It sets the timer again when it has started or answered."""
        if self._client and not self.busy:
            self._client.end()

    def look(self, environment: GetVariables) -> None:
        """Start the server to learn what it offers, unless that is known."""
        if self._turned_away and not self.wants_sign_in:
            self._turned_away, self.problem, self._retry_at, self._patient_until = False, "", 0, 0
        if self.listing is None and time.monotonic() >= self._retry_at:
            self._start(environment)

    async def listed(self, environment: GetVariables, *, wanted: bool) -> Listing:
        """What the server offers.

        If an agent has `wanted` it by name, it is waited for to the end, and tried again at once after a quick failure.
        """
        if self.listing is None and wanted:
            await self.connected(environment)
        self.look(environment)
        if self.listing is None and self._starting:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._starting.wait(), self._patient_until - time.monotonic())
        if self.listing is None:
            slow = f"{self.title} is slow to start. Its tools are offered once it has."
            raise self._failure(slow)
        return self.listing

    async def connected(self, environment: GetVariables) -> "McpClient":
        if time.monotonic() >= self._mute_until:
            self._start(environment)
        if self._starting:
            await self._starting.wait()
        if not (self._client and self._client.alive):
            raise self._failure(f"{self.title} ended as soon as it started.")
        self._put_off_stop()
        return self._client

    def _failure(self, otherwise: str) -> Failure:
        return Failure(SIGN_IN if self._turned_away else "mcp_error", self.problem or otherwise)

    def _start(self, environment: GetVariables) -> None:
        if not (self._starting or (self._client and self._client.alive)):
            self._patient_until = self._patient_until or time.monotonic() + PATIENCE_SECONDS
            self._starting = asyncio.Event()
            life = asyncio.create_task(self._live(_visible(self._entry, environment()), self._starting))
            self._lives.add(life)
            life.add_done_callback(self._lives.discard)

    async def _live(self, environment: Mapping[str, str], starting: asyncio.Event) -> None:
        def started(problem: str = "", *, turned_away: bool = False) -> None:
            if not starting.is_set():
                self._starting, self.problem, self._turned_away = None, problem, turned_away
                if self._account and not problem:
                    self._account.wish, self.sign_in_put_off = "", False
                self._retry_at = time.monotonic() + RETRY_SECONDS
                starting.set()
                self._put_off_stop()

        try:
            module = await asyncio.to_thread(importlib.import_module, f"{__package__}.client")
            account = await self.account(environment) if self.may_sign_in else None
            client = self._client = module.McpClient(
                self.title, self._entry, self._program(), self._home, account, self._keep, self._put_off_stop
            )
            await client.live(self.folder, environment, started)
        except Failure as failure:
            if failure.code == "timeout" and not starting.is_set():
                self._mute_until = time.monotonic() + RETRY_SECONDS
            if failure.code == SIGN_IN:
                started(masked(failure.message), turned_away=True)
            started(masked(f"{self.title} did not start: {failure.message}"))
        finally:
            started(f"{self.title} was stopped.")

    def _keep(self, listing: Listing) -> None:
        if listing != self.listing:
            self.listing = listing
            with suppress(OSError):  # Without it, the server is started to be asked again.
                replace_file(self._home.folder("mcp") / self._cache.name, masked(to_json(listing)).encode())
                kept = self._cache.parent.glob(f"{_digest(self._entry)}*.json")
                for old in sorted(kept, key=lambda file: file.stat().st_mtime)[:-KEPT_LISTINGS]:
                    old.unlink()

    def stop(self) -> list[asyncio.Task[None]]:
        """Begin to stop the server. Gives the tasks that end once it has stopped."""
        if self._idle_timer:
            self._idle_timer.cancel()
        if self._client and self._client.alive and not self._starting:
            self._client.end()
        else:
            for life in self._lives:
                life.cancel()
        return list(self._lives)


class Servers:
    """Sessions share a server if they have the same folder, and it could not tell their environments apart."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._servers: dict[tuple[Path, str, str, str], Server] = {}
        self._declared: dict[Path, dict[str, Entry]] = {}
        """The entries asked for since the last `keep_only`, even those that their environment could not fill in."""
        self._spare: list[tuple[object, Server]] = []
        """Servers that take one call at a time and have none now, each with its purpose. The newest is last."""
        self._stopping: list[asyncio.Task[None]] = []
        self.from_editors: dict[str, Entry] = {}
        """The entries that editors have brought to this process and that may not be stored, by their digests."""

    def get(self, folder: Path, name: str, entry: Entry, variables: Mapping[str, str], plugin: Path | None) -> Server:
        declared = self._declared.setdefault(folder, {})[name] = entry
        if plugin:
            make_data_folder(self._home, plugin.name)
            own = plugin_variables(self._home, plugin)
            entry = expanded(entry, {**variables, **own})
            entry = replace(entry, env=entry.env | own, cwd=str(plugin / entry.cwd))
        else:
            entry = expanded(entry, variables)
        keys = {name for names in USUAL_VARIABLES.values() for name in names}
        variant = _digest(_visible(entry, Environment(variables, frozenset(keys)).for_children))
        if (key := (folder, name, _digest(entry), variant)) not in self._servers:
            self._servers[key] = Server(name, declared, entry, folder, self._home, variant)
        return self._servers[key]

    def keep_only(self, folder: Path, wanted: Collection[Server]) -> None:
        """Stop a folder's servers whose entries have changed, gone or lost the person's trust.

        Call it after a `get` for each entry of one session. Other environments' servers for those entries stay.
        """
        declared = self._declared.pop(folder, {})
        for key, server in list(self._servers.items()):
            # An editor's server is in no file, so only its own sessions can tell whether it is still wanted.
            changed = declared.get(server.name) != server.declared and not isinstance(server.declared, EditorEntry)
            outdated = changed or server.unused
            if server.folder == folder and server not in wanted and outdated and not server.busy:
                self.stop(self._servers.pop(key))

    def take_spare(self, purpose: object) -> Server | None:
        """The caller has it alone, and must pass it to `keep_spare` or `stop`."""
        places = [place for place, (its, _) in enumerate(self._spare) if its == purpose]
        return self._spare.pop(places[-1])[1] if places else None

    def keep_spare(self, purpose: object, server: Server) -> None:
        self._spare.append((purpose, server))
        if len(self._spare) > MOST_SPARE:
            self.stop(self._spare.pop(0)[1])

    def stop(self, server: Server) -> list[asyncio.Task[None]]:
        """As `Server.stop`, and `close` waits for it."""
        lives = server.stop()
        self._stopping = [life for life in self._stopping if not life.done()] + lives
        return lives

    async def close(self) -> None:
        servers = *self._servers.values(), *(server for _, server in self._spare)
        lives = [life for server in servers for life in server.stop()]
        await asyncio.gather(*lives, *self._stopping, return_exceptions=True)
