"""The MCP servers that plugins bring, and those that a person has given to Claude Code or Codex."""

import re
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from berry_tui.base.config import parse_toml
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.kept import read_kept
from berry_tui.base.values import Json, JsonObject, as_text
from berry_tui.tools.mcp.entries import Declared, Entry, declared_in, entries_of, server_name
from berry_tui.tools.plugins import json_object, manifest_of, parts_of, plugins

_PLACE = re.compile(r"\$\{(?:CLAUDE_(PLUGIN_ROOT|PLUGIN_DATA|PROJECT_DIR)(?::-[^}]*)?|user_config\.([\w-]+))\}")
PROJECT_VARIABLE = "CLAUDE_PROJECT_DIR"


class PluginServer(NamedTuple):
    entry: Entry
    plugin: Path
    written: str
    """Its name in the plugin."""


def plugins_servers(
    home: Home, folder: Path, taken: Container[str], report: Callable[[str], None]
) -> dict[str, PluginServer]:
    """By name. One whose name is `taken`, or is that of a later plugin's server, is called PLUGIN_NAME."""
    found: dict[str, PluginServer] = {}
    for plugin in reversed(plugins(home)):
        entries, problems = servers_of(plugin, folder)
        for problem in problems:
            report(problem)
        for written, entry in entries.items():
            name = server_name(f"{plugin.name}_{written}") if written in taken or written in found else written
            if name not in taken:
                found.setdefault(name, PluginServer(entry, plugin, written))
    return found


def servers_of(plugin: Path, folder: Path) -> Declared:
    """`folder` is the workspace, in which a server that was written for Claude Code runs."""
    found = Declared({}, [])
    for part in parts_of(plugin, "mcpServers"):
        if is_berrys := part == plugin / "mcp.json" and not (plugin / ".claude-plugin").exists():
            entries, problems = declared_in(plugin / "mcp.json")
        else:
            entries, problems = _claudes(part, plugin)
        found.entries.update({name: _in_plugin(one, plugin, folder, is_berrys) for name, one in entries.items()})
        found.problems.extend(problems)
    return found


def _claudes(part: Path | JsonObject, plugin: Path) -> Declared:
    """The key `mcpServers` around the servers is optional."""
    try:
        written = (read_kept(part, json_object) or {}) if isinstance(part, Path) else part
    except Failure:
        assert isinstance(part, Path)
        return declared_in(part)  # It may only have comments. If not, this says what is wrong.
    servers = written.get("mcpServers", written.get("mcp_servers", written))
    where = part if isinstance(part, Path) else plugin
    if not isinstance(servers, dict):
        return Declared({}, [f"{where}: its mcpServers is not an object, and is left out."])
    entries, problems = entries_of(pair for pair in servers.items() if not pair[0].startswith("$"))
    return Declared(entries, [f"{where}: {problem}" for problem in problems])


def _in_plugin(entry: Entry, plugin: Path, folder: Path, is_berrys: bool) -> Entry:
    def place(found: re.Match[str]) -> str:
        if found[1]:
            return str(folder) if found[1] == "PROJECT_DIR" else f"${{{found[1]}}}"
        default = ""
        with suppress(Failure, KeyError, TypeError):
            default = f":-{as_text(manifest_of(plugin)['userConfig'][found[2]]['default'])}"
        return f"${{CLAUDE_PLUGIN_OPTION_{found[2].upper().replace('-', '_')}{default}}}"

    def fill(value: Json) -> str:
        return _PLACE.sub(place, as_text(value))

    own = {PROJECT_VARIABLE: str(folder)} if entry.command and not is_berrys else {}
    relative = any(word.startswith("./") for word in map(as_text, (entry.command, *entry.args)))
    return replace(
        entry,
        command=fill(entry.command),
        args=tuple(map(fill, entry.args)),
        env={**{name: fill(value) for name, value in entry.env.items()}, **own},
        cwd=fill(entry.cwd) or ("" if is_berrys or relative or entry.url else str(folder)),
        url=fill(entry.url),
        headers={name: fill(value) for name, value in entry.headers.items()},
    )


def codex_servers(file: Path) -> Declared:
    """Those of a config.toml."""
    return declared_in(file, _parse_codex)


def _parse_codex(text: str) -> Declared:
    return entries_of(_from_codex(_table(parse_toml(text).get("mcp_servers"))))


def _from_codex(servers: JsonObject) -> Iterator[tuple[str, Json]]:
    """The tables under `mcp_servers` in Codex's config.toml, as entries of an mcp.json."""
    for name, table in servers.items():
        if not isinstance(table, dict):
            yield name, table
            continue
        headers, variables = (_table(table.get(key)) for key in ("http_headers", "env_http_headers"))
        headers |= {header: f"${{{variable}}}" for header, variable in variables.items()}
        if token := table.get("bearer_token_env_var"):
            headers["Authorization"] = f"Bearer ${{{token}}}"
        yield name, table | {"headers": headers, "disabled": table.get("enabled") is False}


def _table(value: Json) -> JsonObject:
    return dict(value) if isinstance(value, dict) else {}
