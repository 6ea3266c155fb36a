"""The MCP servers as one session sees them."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from operator import is_
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from berry_tui.base.failure import Failure
from berry_tui.base.text import nearest
from berry_tui.base.values import JsonObject
from berry_tui.runtime.services import Services
from berry_tui.runtime.setup import Setup
from berry_tui.tools.mcp.entries import Entry, declared_in, expanded
from berry_tui.tools.plugins import plugins
from berry_tui.tools.rules import denied_outright

if TYPE_CHECKING:
    from berry_tui.tools.mcp.listing import Listing
    from berry_tui.tools.mcp.servers import Server

PREFIX = "mcp."
EVERY_SERVER = "mcp.*"


def split_name(name: str) -> tuple[str, str]:
    """The server and the tool in `mcp.SERVER.TOOL`."""
    server, _, tool = name.removeprefix(PREFIX).partition(".")
    return server, tool


class McpServers:
    def __init__(self, services: Services, setup: Setup, notice: Callable[[str], None]) -> None:
        self._services = services
        self._setup = setup
        self._notice = notice
        self._servers: dict[str, Server] = {}
        self._found_for: tuple[object, object] = None, None
        self._problems: list[str] = []
        self._unusable: dict[str, str] = {}

    def servers(self) -> dict[str, "Server"]:
        """Of two with one name, the workspace's wins, then the person's, then a plugin's."""
        given = self._setup.workspace, self._setup.environment
        if not all(map(is_, given, self._found_for)):
            found = self._find()
            self.let_go()
            self._servers, self._found_for = found, given
            for server in found.values():
                server.hold(self)
        return self._servers

    def let_go(self) -> None:
        for server in self._servers.values():
            server.let_go(self)

    def _declared(self) -> dict[str, tuple[Entry, Path | None]]:
        """Each entry, with the plugin that brings it."""
        setup, home = self._setup, self._services.home
        found: dict[str, tuple[Entry, Path | None]] = {}
        self._problems = []
        for plugin in (*plugins(home), None):
            entries, problems = declared_in((plugin or home.settings) / "mcp.json")
            found |= {name: (entry, plugin) for name, entry in entries.items()}
            self._problems += problems
        self._problems += setup.workspace.problems
        for name, entry in setup.workspace.servers.items():
            # The same words start another program in another workspace.
            found[name] = replace(entry, cwd=entry.cwd or str(setup.folder)), None
        return found

    def learn_keys(self) -> None:
        """Have the keys in the entries masked, whether or not their servers are ever used."""
        for entry, _ in self._declared().values():
            with suppress(Failure):
                expanded(entry, {**self._setup.environment, "PLUGIN_ROOT": "/", "PLUGIN_DATA": "/"})

    def _find(self) -> dict[str, "Server"]:
        servers, folder, self._unusable = {}, self._setup.folder, {}
        for name, (entry, plugin) in sorted(self._declared().items()):
            try:
                servers[name] = self._services.mcp.get(folder, name, entry, self._setup.environment, plugin)
            except Failure as failure:
                self._unusable[name] = f"The MCP server {name} is left out: {failure.message}"
        self._services.mcp.keep_only(folder, servers.values())
        return servers

    def server(self, name: str) -> "Server":
        if server := self.servers().get(name):
            return server
        raise Failure("mcp_error", self._unusable.get(name) or self._no_server(name))

    def _no_server(self, name: str) -> str:
        if near := nearest(name, self.servers()):
            fix = f"Did you mean {near}?"
        elif name in self._setup.workspace.waiting_servers:
            fix = "It waits for you to trust this workspace: run 'berry trust'."
        else:
            fix = " ".join(self._problems) or f"Add it to {self._services.home.settings / 'mcp.json'}."
        return f"There is no MCP server {name}. {fix}"

    def reached_by(self, patterns: Iterable[str]) -> dict[str, "Server"]:
        named, deny = {split_name(pattern)[0] for pattern in patterns}, self._setup.permissions.deny
        return {
            name: server
            for name, server in self.servers().items()
            if named & {name, "*"} and not denied_outright(deny, f"{PREFIX}{name}.*")
        }

    async def listings(self, patterns: list[str]) -> dict[str, "Listing"]:
        """Of the servers that work. The person is told of each other one, once."""
        listings = {}
        servers = self.reached_by(patterns)
        self.look(patterns)
        for name, server in servers.items():
            try:
                wanted = any(split_name(pattern)[0] == name for pattern in patterns)
                listings[name] = await server.listed(self._setup.child_environment, wanted=wanted)
            except Failure as failure:
                self._notice(failure.message)
        return listings

    def look(self, patterns: list[str]) -> None:
        """Have the servers whose tools are not known yet start side by side."""
        for server in self.reached_by(patterns).values():
            server.look(self._setup.child_environment)

    def report(self, *, chat: bool) -> None:
        """Tell the person what is wrong in the files."""
        self.servers()
        for problem in (*self._problems, *self._unusable.values()):
            self._notice(problem)
        # A chat shows all that waits when it opens.
        if not chat and (names := ", ".join(self._setup.workspace.waiting_servers)):
            self._notice(f"This folder's MCP servers are left out ({names}). See 'berry trust --show'.")

    async def tools(self, patterns: list[str]) -> JsonObject:
        """The description and input of each tool that the patterns match and no rule denies."""
        deny = self._setup.permissions.deny
        listings = await self.listings(patterns)
        tools = {f"{PREFIX}{server}.{name}": one for server in listings for name, one in listings[server].tools.items()}
        return {
            name: {"description": tool.description, "input": tool.input}
            for name, tool in tools.items()
            if any(matches(pattern, name) for pattern in patterns) and not denied_outright(deny, name)
        }

    async def missing(self, name: str) -> str:
        """Why a declared name can match nothing. A server that is there but broken is no such reason."""
        server_name, tool = split_name(name)
        if name == EVERY_SERVER:
            return ""
        if not tool or "*" in name.removesuffix(".*"):
            return f"{name} names no tool; write mcp.SERVER.TOOL, mcp.SERVER.* or mcp.*."
        if not (server := self.servers().get(server_name)):
            return "" if server_name in self._unusable else f"it needs {name}. {self._no_server(server_name)}"
        if tool == "*" or (server.listing and tool in server.listing.tools):
            return ""
        try:
            await server.connected(self._setup.child_environment)  # The list on disk may be out of date.
        except Failure:
            return ""
        tools = server.listing.tools if server.listing else {}
        fix = f"did you mean {near}?" if (near := nearest(tool, tools)) else f"it has {', '.join(tools) or 'none'}."
        return "" if tool in tools else f"the MCP server {server_name} has no tool {tool}; {fix}"


def matches(pattern: str, name: str) -> bool:
    return name == pattern or (pattern.endswith(".*") and name.startswith(pattern[:-1]))
