"""The MCP servers that a scope can reach: those of its folder, its person, their plugins and their editor."""

from collections.abc import Awaitable, Callable, Container, Iterable
from contextlib import suppress
from functools import partial
from operator import is_
from pathlib import Path

from msgspec.structs import replace

from berry_tui.base.environment import MISSING_SECRET
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.problem import Problem
from berry_tui.base.text import nearest
from berry_tui.base.values import JsonObject
from berry_tui.protocol.values import EditorServers
from berry_tui.runtime.access.trust import Workspace
from berry_tui.runtime.editor_servers import editor_entries
from berry_tui.runtime.linking import MCP_PREFIX, matches
from berry_tui.runtime.setup import Setup
from berry_tui.tools.mcp.entries import Entry, declared_in, expanded, require_secrets
from berry_tui.tools.mcp.listing import Listing
from berry_tui.tools.mcp.servers import Server, Servers
from berry_tui.tools.plugins import plugins
from berry_tui.tools.rules import denied_outright
from berry_tui.tools.scope import Scope

EVERY_SERVER = "mcp.*"
TOLD_REASONS = 10

_NOT_BROUGHT = (
    "The MCP server {} comes from an editor. Berry stores none of its secrets, and has been restarted since. "
    "Load the session in that editor again."
)


Attempt = Callable[[Server, bool, Callable[[], Awaitable[Listing]]], Awaitable[Listing]]
"""Gets a server's listing, and may have the person sign in for it. The flag says that an agent names the server."""


def _plainly(server: Server, wanted: bool, listing: Callable[[], Awaitable[Listing]]) -> Awaitable[Listing]:
    return listing()


def split_name(name: str) -> tuple[str, str]:
    """The server and the tool in `mcp.SERVER.TOOL`."""
    server, _, tool = name.removeprefix(MCP_PREFIX).partition(".")
    return server, tool


def _left_out(server: str, listing: Listing, patterns: list[str]) -> str:
    """A notice of what a server has that cannot be offered. It is empty if the patterns ask for none of that."""
    reasons = [
        f"the {kind.removesuffix('s')} {one.name} ({one.reason})" if one.name else f"further {kind} ({one.reason})"
        for kind, left_out in sorted(listing.left_out.items(), reverse=True)
        for one in left_out
        if any(matches(pattern, f"{MCP_PREFIX}{server}.{one.name}") for pattern in patterns)
    ]
    more = f"; and {len(reasons) - TOLD_REASONS:,} more" * (len(reasons) > TOLD_REASONS)
    return f"Left out of the MCP server {server}: {'; '.join(reasons[:TOLD_REASONS])}{more}." if reasons else ""


def declared_servers(
    home: Home, workspace: Workspace, folder: Path
) -> tuple[dict[str, tuple[Entry, Path | None]], list[str]]:
    """Each entry in the files, with the plugin that brings it, and what is wrong in them."""
    own, problems = declared_in(home.settings / "mcp.json")
    # The same words start another program in another workspace.
    brought = {name: replace(entry, cwd=entry.cwd or str(folder)) for name, entry in workspace.servers.items()}
    entries = workspace.adopted_servers | own | brought
    found: dict[str, tuple[Entry, Path | None]] = {name: (entry, None) for name, entry in entries.items()}
    if plugins(home):
        from berry_tui.tools.foreign.servers import plugins_servers

        of_plugins = plugins_servers(home, folder, entries, problems.append)
        found |= {name: (one.entry, one.plugin) for name, one in of_plugins.items()}
    return found, problems + workspace.problems


class McpServers:
    def __init__(self, pool: Servers, setup: Setup, notice: Callable[[str], None]) -> None:
        self.pool = pool
        self._setup = setup
        self._notice = notice
        self._servers: dict[str, Server] = {}
        self._found_for: tuple[object, ...] = (None,)
        self.problems: list[str] = []
        self.unusable: dict[str, Problem] = {}
        self._awaited: set[str] = set()
        """The digests of the editor's entries that a restart has lost."""

    def servers(self, scope: Scope) -> dict[str, Server]:
        """Of two with one name, the workspace's wins, then the person's, then a plugin's, then the editor's."""
        scope = self._setup.scope() if scope.origin else scope  # A task's copy of the folder starts no servers.
        given = self._setup.workspace, scope.environment, self._setup.settings.editor_servers
        brought = not self._awaited.isdisjoint(self.pool.from_editors)
        if brought or not all(map(is_, given, self._found_for)):
            found = self._find(scope)
            self.let_go()
            self._servers, self._found_for = found, given
            for server in found.values():
                server.hold(self)
        return self._servers

    def let_go(self) -> None:
        for server in self._servers.values():
            server.let_go(self)

    def _declared(self, scope: Scope) -> dict[str, tuple[Entry, Path | None]]:
        found, self.problems = declared_servers(self._setup.home, self._setup.workspace, scope.folder)
        return found

    def _from_editor(self, scope: Scope, taken: Container[str]) -> dict[str, tuple[Entry, Path | None]]:
        """An editor's server cannot take a name, and so the grants, from one that the person has declared."""
        servers = self._setup.settings.editor_servers or EditorServers()
        found: dict[str, tuple[Entry, Path | None]] = {}
        self.problems += servers.problems
        for name, entry in editor_entries(servers, self.pool.from_editors).items():
            if name in taken:
                self.problems.append(
                    f"The editor's MCP server {name} is left out, since mcp.json has one of that name."
                )
            elif entry:
                found[name] = replace(entry, cwd=str(scope.folder)), None
            else:
                self._awaited.add(servers.entries[name])
                self.unusable[name] = Problem(MISSING_SECRET, _NOT_BROUGHT.format(name))
        return found

    def learn_keys(self, scope: Scope) -> None:
        """Have the keys in the entries masked, whether or not their servers are ever used."""
        for entry, _ in self._declared(scope).values():
            with suppress(Failure):
                entry = expanded(entry, {**scope.environment.variables, "PLUGIN_ROOT": "/", "PLUGIN_DATA": "/"})
                if entry.may_sign_in:
                    from berry_tui.tools.mcp.tokens import TokenStore

                    TokenStore(self._setup.home, entry.url).mask()

    def _find(self, scope: Scope) -> dict[str, Server]:
        servers, folder, self.unusable, self._awaited = {}, scope.folder, {}, set()
        declared = self._declared(scope)
        for name, (entry, plugin) in sorted((declared | self._from_editor(scope, declared)).items()):
            try:
                require_secrets(entry, scope.environment)
                servers[name] = self.pool.get(folder, name, entry, scope.environment.variables, plugin)
            except Failure as failure:
                code = MISSING_SECRET if failure.code == MISSING_SECRET else "mcp_error"
                self.unusable[name] = Problem(code, f"The MCP server {name} is left out: {failure.message}")
        self.pool.keep_only(folder, servers.values())
        return servers

    def server(self, scope: Scope, name: str) -> Server:
        if server := self.servers(scope).get(name):
            return server
        raise Failure.of(self.unusable.get(name) or Problem("mcp_error", self._no_server(scope, name)))

    def _no_server(self, scope: Scope, name: str) -> str:
        if near := nearest(name, self.servers(scope)):
            fix = f"Did you mean {near}?"
        elif name in self._setup.workspace.waiting_servers:
            fix = "It waits for you to trust this workspace: run 'berry trust'."
        else:
            fix = " ".join(self.problems) or f"Add it to {self._setup.home.settings / 'mcp.json'}."
        return f"There is no MCP server {name}. {fix}"

    def check_secrets(self, scope: Scope, patterns: Iterable[str]) -> None:
        """Fail if a server that the patterns name outright lacks a secret. `mcp.*` does without such a server."""
        self.servers(scope)
        for pattern in patterns:
            if self._waits(name := split_name(pattern)[0]):
                raise Failure.of(self.unusable[name])

    def reached_by(self, scope: Scope, patterns: list[str]) -> set[str]:
        """The names of the servers that the patterns reach. One that they name counts even if it waits for a secret."""
        reached, named = self._reached(scope, patterns), {split_name(pattern)[0] for pattern in patterns}
        return reached.keys() | set(filter(self._waits, named))

    def _waits(self, name: str) -> bool:
        return name in self.unusable and self.unusable[name].code == MISSING_SECRET

    def _reached(self, scope: Scope, patterns: Iterable[str]) -> dict[str, Server]:
        named, deny = {split_name(pattern)[0] for pattern in patterns}, scope.policy.deny
        return {
            name: server
            for name, server in self.servers(scope).items()
            if named & {name, "*"} and not denied_outright(deny, f"{MCP_PREFIX}{name}.*")
        }

    async def listings(self, scope: Scope, patterns: list[str], attempt: Attempt = _plainly) -> dict[str, Listing]:
        """Of the servers that work. The person is told of each other one, once."""
        listings = {}
        servers = self._reached(scope, patterns)
        self.look(scope, patterns)
        for name, server in servers.items():
            try:
                wanted = any(split_name(pattern)[0] == name for pattern in patterns)
                listings[name] = await attempt(
                    server, wanted, partial(server.listed, lambda: scope.environment.for_children, wanted=wanted)
                )
            except Failure as failure:
                self._notice(failure.message)
            else:
                if notice := _left_out(name, listings[name], patterns):
                    self._notice(notice)
        return listings

    def look(self, scope: Scope, patterns: list[str]) -> None:
        """Have the servers whose tools are not known yet start side by side."""
        for server in self._reached(scope, patterns).values():
            server.look(lambda: scope.environment.for_children)

    def report(self, scope: Scope, *, chat: bool) -> None:
        """Tell the person what is wrong in the files."""
        self.servers(scope)
        for problem in (*self.problems, *(one.message for one in self.unusable.values())):
            self._notice(problem)
        # A chat shows all that waits when it opens.
        if not chat and (names := ", ".join(self._setup.workspace.waiting_servers)):
            self._notice(f"This folder's MCP servers are left out ({names}). See 'berry trust --show'.")

    async def tools(self, scope: Scope, patterns: list[str], attempt: Attempt = _plainly) -> JsonObject:
        """The description and input of each tool that the patterns match and no rule denies."""
        deny = scope.policy.deny
        listings = await self.listings(scope, patterns, attempt)
        tools = {
            f"{MCP_PREFIX}{server}.{name}": one for server in listings for name, one in listings[server].tools.items()
        }
        return {
            name: {"description": tool.description, "input": tool.input}
            for name, tool in tools.items()
            if any(matches(pattern, name) for pattern in patterns) and not denied_outright(deny, name)
        }

    async def missing(self, scope: Scope, name: str) -> str:
        """Why a declared name can match nothing. A server that is there but broken is no such reason."""
        server_name, tool = split_name(name)
        if name == EVERY_SERVER:
            return ""
        if not tool or "*" in name.removesuffix(".*"):
            return f"{name} names no tool; write mcp.SERVER.TOOL, mcp.SERVER.* or mcp.*."
        if not (server := self.servers(scope).get(server_name)):
            return "" if server_name in self.unusable else f"it needs {name}. {self._no_server(scope, server_name)}"
        if tool == "*" or (server.listing and tool in server.listing.tools):
            return ""
        try:
            await server.connected(lambda: scope.environment.for_children)  # The list on disk may be out of date.
        except Failure:
            return ""
        if reason := server.listing and server.listing.why_not(tool):
            return f"the tool {tool} of the MCP server {server_name} cannot be used: {reason}."
        tools = server.listing.tools if server.listing else {}
        fix = f"did you mean {near}?" if (near := nearest(tool, tools)) else f"it has {', '.join(tools) or 'none'}."
        return "" if tool in tools else f"the MCP server {server_name} has no tool {tool}; {fix}"
