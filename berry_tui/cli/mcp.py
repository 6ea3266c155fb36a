"""Add, list and remove MCP servers, and sign in to those that want it.

examples:
  berry mcp add tickets https://example.com/mcp
  berry mcp add disk -- npx -y @modelcontextprotocol/server-filesystem .
  berry mcp login tickets
  berry mcp list
  berry mcp logout tickets
  berry mcp remove tickets
"""

import asyncio
import os
import re
import shlex
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from urllib.parse import urlsplit

from berry_tui.base.failure import Failure
from berry_tui.base.hints import say
from berry_tui.base.home import Home
from berry_tui.base.masking import masked
from berry_tui.base.text import nearest, one_line, printable
from berry_tui.base.values import JsonObject
from berry_tui.cli import mcp_login
from berry_tui.cli.options import workspace
from berry_tui.cli.tables import print_json, print_table
from berry_tui.host.checking import require_person
from berry_tui.runtime.access.trust import Workspace
from berry_tui.runtime.mcp import declared_servers
from berry_tui.tools.mcp.editing import add_server, remove_server
from berry_tui.tools.mcp.entries import entries_of, server_name
from berry_tui.tools.mcp.servers import Server, Servers
from berry_tui.tools.mcp.tokens import TokenStore


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", default="list", choices=["list", "add", "remove", "login", "logout"])
    parser.add_argument("mcp_server", nargs="?", default="", metavar="NAME", help="the server's")
    parser.add_argument("target", nargs="*", metavar="URL|COMMAND", help="for add; put -- before a command")
    parser.add_argument("--json", action="store_true", help="for list: print JSON")
    parser.add_argument("--scopes", default="", help="for add and login: the access to ask for, separated by spaces")
    adding = parser.add_argument_group("for add")
    adding.add_argument("-s", "--scope", choices=["user", "project"], help="project: in this folder's .mcp.json")
    adding.add_argument("-t", "--transport", choices=["stdio", "http", "sse"], help="sse: the older HTTP+SSE")
    adding.add_argument("-H", "--header", action="append", default=[], metavar="'NAME: VALUE'", help="for a URL")
    adding.add_argument("-e", "--env", action="append", default=[], metavar="NAME=VALUE", help="for a command")
    adding.add_argument("--client-id", default="", metavar="ID", help="of a client that you have registered by hand")
    adding.add_argument("--client-secret", default="", metavar="'${NAME}'", help="the variable that holds its secret")
    adding.add_argument("--callback-port", type=int, default=0, metavar="PORT", help="the port that it was given")


def run(options: Namespace) -> int:
    home, folder = Home.find(), Path(workspace())
    if options.action == "list":
        asyncio.run(_list(home, folder, options.json))
        return 0
    if not options.mcp_server:
        raise Failure("usage", f"Name the server: berry mcp {options.action} NAME. 'berry mcp list' shows them.")
    if options.target and options.action != "add":
        raise Failure("usage", f"'berry mcp {options.action}' takes one name.")
    require_person(home)
    match options.action:
        case "add":
            _add(home, folder, options)
        case "remove":
            _remove(home, folder, options.mcp_server, options.scope)
        case "login":
            server = _server(home, folder, options.mcp_server)
            return asyncio.run(mcp_login.log_in(server, options.scopes.split()))
        case "logout":
            asyncio.run(mcp_login.log_out(_server(home, folder, options.mcp_server)))
    return 0


def _servers(home: Home, here: Workspace, folder: Path) -> tuple[dict[str, Server], dict[str, str], list[str]]:
    """The servers, why each other one cannot be used, and what is wrong in the files."""
    declared, problems = declared_servers(home, here, folder)
    pool, servers = Servers(home), {}
    unusable = dict.fromkeys(here.waiting_servers, "it waits for you to trust this folder. Run 'berry trust'.")
    for name, (entry, plugin) in sorted(declared.items()):
        try:
            servers[name] = pool.get(folder, name, entry, os.environ, plugin)
        except Failure as failure:
            unusable[name] = failure.message
    return servers, {name: why for name, why in unusable.items() if name not in servers}, problems


def _server(home: Home, folder: Path, written: str) -> Server:
    servers, unusable, problems = _servers(home, Workspace(home, folder), folder)
    if (name := server_name(written)) in servers:
        return servers[name]
    if name in unusable:
        raise Failure("usage", f"The MCP server {name} is left out: {unusable[name]}")
    fix = f"Did you mean {near}?" if (near := nearest(name, servers)) else f"Add it: berry mcp add {name} URL"
    raise Failure("usage", " ".join([f"There is no MCP server {name}.", *problems, fix]))


async def _list(home: Home, folder: Path, as_json: bool) -> None:
    """It starts no server, and asks none."""
    servers, unusable, problems = _servers(home, Workspace(home, folder), folder)
    rows = [await _row(home, server) for server in servers.values()]
    rows += [
        {"name": name, "server": "", "status": f"left out: {why}", "tools": None} for name, why in unusable.items()
    ]
    for problem in problems:
        print(printable(f"warning: {problem}"), file=sys.stderr)
    if as_json:
        print_json(masked(rows))
    elif rows:
        cells = ([row["name"], row["status"], str(row["tools"] or ""), row["server"]] for row in masked(rows))
        print_table(["NAME", "STATUS", "TOOLS", "SERVER"], cells)
    else:
        say("There are no MCP servers. Add one: berry mcp add NAME URL")


async def _row(home: Home, server: Server) -> JsonObject:
    entry, status = server.declared, "ready" if server.listing else "not tried yet"
    if server.may_sign_in:
        status = "not signed in"
        if TokenStore(home, server.url).file.exists():
            status = await (await server.account(os.environ)).status() or status
    where = re.sub(r"(?<=//)[^/]*@|[?#].*", "", entry.url) or shlex.join(map(str, (entry.command, *entry.args)))
    tools = len(server.listing.tools) if server.listing else None
    return {"name": server.name, "server": where, "status": status, "tools": tools}


def _add(home: Home, folder: Path, options: Namespace) -> None:
    if (name := options.mcp_server) != server_name(name):
        usage = "Write: berry mcp add NAME URL"
        raise Failure("usage", f"A server's name has up to 64 letters, digits, - and _, unlike {name[:80]!r}. {usage}")
    entry = _entry(options)
    if problems := entries_of([(name, entry)]).problems:
        raise Failure("usage", f"Nothing was added: {problems[0].partition('left out: ')[2]}")
    file = _file(home, folder, options.scope)
    add_server(file, name, entry)
    print(printable(f"Added {name} to {file}."))
    if options.scope == "project":
        say("It takes effect once you have run: berry trust")
    if "url" in entry and not options.header:
        say(f"If it wants a sign-in, the chat will ask. To sign in now: berry mcp login {name}")


def _file(home: Home, folder: Path, scope: str | None) -> Path:
    return folder / ".mcp.json" if scope == "project" else home.settings / "mcp.json"


def _entry(options: Namespace) -> JsonObject:
    if not (words := options.target):
        name = options.mcp_server
        raise Failure("usage", f"Say where it is: berry mcp add {name} URL, or berry mcp add {name} -- COMMAND")
    client = {"clientId": options.client_id, "clientSecret": options.client_secret}
    client |= {"callbackPort": options.callback_port, "scopes": options.scopes}
    client = {key: value for key, value in client.items() if value}
    if not (options.transport in ("http", "sse") or "://" in words[0]):
        if options.header or client:
            raise Failure("usage", "Headers and sign-ins are for a server at a URL. Start its address with https://.")
        entry = {"command": words[0], "args": words[1:], "env": _pairs(options.env, "=", "--env NAME=VALUE")}
    elif len(words) > 1 or options.env or options.transport == "stdio":
        raise Failure("usage", "A server at a URL takes no command and no --env. Give a key with --header.")
    elif not _is_address(words[0]):
        raise Failure("usage", f"{one_line(words[0], 80)!r} is not an address such as https://example.com/mcp.")
    elif options.client_secret and not re.fullmatch(r"\$\{\w+\}", options.client_secret):
        raise Failure("usage", "Put the secret in a variable, and name that: --client-secret '${NAME}'")
    else:
        headers = _pairs(options.header, ":", "--header 'NAME: VALUE'")
        entry = {"type": options.transport or "http", "url": words[0], "headers": headers, "oauth": client}
    return {key: value for key, value in entry.items() if value}


def _is_address(text: str) -> bool:
    try:
        parts = urlsplit(text)
        return "${" in text or (parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0)
    except ValueError:
        return "${" in text


def _pairs(given: list[str], mark: str, usage: str) -> dict[str, str]:
    parts = [one.partition(mark) for one in given]
    if not all(name.strip() and found for name, found, _ in parts):
        raise Failure("usage", f"Write {usage}.")
    return {name.strip(): value.strip() if mark == ":" else value for name, _, value in parts}


def _remove(home: Home, folder: Path, written: str, scope: str | None) -> None:
    name = server_name(written)
    before = _servers(home, Workspace(home, folder), folder)[0].get(name)
    project = [folder / ".berry/mcp.json", _file(home, folder, "project")] * (scope != "user")
    files = project + [_file(home, folder, "user")] * (scope != "project")
    if not (file := next((one for one in files if remove_server(one, name)), None)):
        places = " or ".join(map(str, files))
        raise Failure("usage", f"There is no MCP server {name} in {places}. 'berry mcp list' shows them.")
    print(printable(f"Removed {name} from {file}."))
    left = {server.url for server in _servers(home, Workspace(home, folder), folder)[0].values()}
    if before and before.url not in left and TokenStore(home, before.url).file.exists():
        asyncio.run(mcp_login.log_out(before))
