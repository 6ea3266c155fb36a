"""What /mcp tells of the session's MCP servers."""

from berry_tui.base.failure import Failure
from berry_tui.protocol.commands import ServerInfo, ServerList
from berry_tui.runtime.linking import MCP_PREFIX
from berry_tui.runtime.mcp import EVERY_SERVER
from berry_tui.runtime.session import Session
from berry_tui.tools.mcp.listing import SIGN_IN
from berry_tui.tools.mcp.servers import Server
from berry_tui.tools.rules import denied_outright, deny_rule
from berry_tui.tools.scope import Scope


async def list_servers(session: Session) -> ServerList:
    session.setup.refresh()
    scope, mcp = session.setup.scope(), session.mcp
    mcp.look(scope, [EVERY_SERVER])
    found = [await _info(server, scope) for server in mcp.servers(scope).values()]
    found += [ServerInfo(name, "left out", problem.message) for name, problem in mcp.unusable.items()]
    waiting = session.setup.workspace.waiting_servers
    found += [ServerInfo(name, "not trusted", "This folder brings it. See /trust.") for name in waiting]
    return ServerList(found, list(mcp.problems), str(session.setup.home.settings / "mcp.json"))


async def _info(server: Server, scope: Scope) -> ServerInfo:
    prefix, deny = f"{MCP_PREFIX}{server.name}.", scope.policy.deny
    if rule := denied_outright(deny, f"{prefix}*"):
        return ServerInfo(server.name, "denied", f"By {deny_rule(rule)}.")
    try:
        listing = await server.listed(lambda: scope.environment.for_children, wanted=False)
    except Failure as failure:
        if failure.code == SIGN_IN:
            return ServerInfo(server.name, "needs a sign-in", failure.message)
        return ServerInfo(server.name, "starting" if server.busy else "failed", failure.message)
    tools = {name: one.description for name, one in listing.tools.items() if not denied_outright(deny, prefix + name)}
    resources = len(listing.resources) + len(listing.templates)
    info = ServerInfo(server.name, "ready", server.problem, tools, len(listing.prompts), resources)
    info.status = "running" if server.running else "failed" if server.problem else "ready"
    if server.wants_sign_in:
        info.status = "needs a sign-in"
    return info
