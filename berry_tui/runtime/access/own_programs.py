"""The programs that Berry itself starts for a session. They run outside the sandbox, which must keep them unchanged."""

import shlex
from contextlib import suppress
from pathlib import Path

from berry_tui.base.config import Config
from berry_tui.base.home import Home
from berry_tui.protocol.values import Settings
from berry_tui.runtime.access.trust import Workspace
from berry_tui.tools.hooks.hook import Found
from berry_tui.tools.mcp.entries import declared_in, entries_of
from berry_tui.tools.plugins import plugins


def own_programs(
    home: Home, config: Config, workspace: Workspace, settings: Settings, hooks: Found
) -> tuple[tuple[str, ...], ...]:
    """For each MCP server, other agent, hook's script and key command: its folder, its program and its arguments."""
    entries = [*workspace.servers.values(), *workspace.adopted_servers.values()]
    entries += declared_in(home.settings / "mcp.json").entries.values()
    for plugin in plugins(home):
        from berry_tui.tools.foreign.servers import servers_of

        entries += servers_of(plugin, Path(settings.folder)).entries.values()
    if settings.editor_servers:
        entries += entries_of(settings.editor_servers.entries.items()).entries.values()
    found = [(entry.cwd, entry.command, *map(str, entry.args)) for entry in entries if entry.command]
    commands = [one.api_key_cmd for one in config.providers.values()] + [one.cmd for one in config.secrets.values()]
    for command in (*commands, *(one.command for one in config.agents.values())):
        with suppress(ValueError):
            found += [("", *words)] if (words := shlex.split(command)) else []
    for hook in hooks.hooks:
        from berry_tui.tools.hooks.scripts import scripts_of

        found += [("", f"./{script}", script) for script in scripts_of(hook.command, Path(settings.folder))]
    return tuple(words for words in found if "\0" not in "".join(words))
