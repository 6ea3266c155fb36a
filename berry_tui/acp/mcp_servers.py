"""The MCP servers that an editor gives a session."""

from collections.abc import Iterable

from acp import schema

from berry_tui.base.text import well_formed
from berry_tui.base.values import JsonObject
from berry_tui.protocol.commands import Command, Open, Result
from berry_tui.protocol.follower import Follower

McpServer = schema.McpServerStdio | schema.HttpMcpServer | schema.SseMcpServer | schema.AcpMcpServer


def as_entries(servers: Iterable[McpServer]) -> tuple[tuple[str, JsonObject], ...]:
    """Each server's name, and its entry as mcp.json would have it."""
    return tuple((well_formed(server.name), _entry(server)) for server in servers)


def _entry(server: McpServer) -> JsonObject:
    if isinstance(server, schema.AcpMcpServer):
        return {}  # Berry does not advertise this kind, and the host says that it is left out.
    if isinstance(server, schema.McpServerStdio):
        arguments = list(map(well_formed, server.args))
        return {"command": well_formed(server.command), "args": arguments, "env": _table(server.env)}
    return {"type": server.type, "url": well_formed(server.url), "headers": _table(server.headers)}


def _table(pairs: Iterable[schema.EnvVariable | schema.HttpHeader]) -> dict[str, str]:
    return {well_formed(pair.name): well_formed(pair.value) for pair in pairs}


class FollowerWithServers(Follower):
    """Gives the servers of its first session to each that it goes on in, as after /fork."""

    async def request(self, command: Command[Result], *, mends: bool = False) -> Result:
        if isinstance(command, Open):
            command.servers = self.opening.servers
        return await super().request(command, mends=mends)
