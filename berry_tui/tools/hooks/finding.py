"""Finding the hooks of the person, of a plugin and of a workspace."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from msgspec.structs import replace

from berry_tui.base.config import Config, HookSettings
from berry_tui.base.home import Home
from berry_tui.tools.foreign.places import claude_folder
from berry_tui.tools.hooks.hook import Found, Hook
from berry_tui.tools.plugins import parts_of, plugins

WORKSPACE_FILES = (".claude/settings.json", ".claude/settings.local.json")


def of_person(home: Home, config: Config, variables: Mapping[str, str], workspace: Path) -> Found:
    """Those in `config.toml`, in their settings for Claude Code, and in their plugins."""

    def runs_the_project(command: str) -> bool:
        from berry_tui.tools.hooks import scripts

        return scripts.runs_the_project(command, workspace, variables)

    folder = claude_folder(variables)
    found = sum(map(of_plugin, plugins(home)), _of_settings([Path(folder, "settings.json")] if folder else []))
    found.hooks = [replace(one, confined=runs_the_project(one.command)) for one in found.hooks]
    own = [
        _of_table(one, home.config_file, confined=runs_the_project(one.command) if one.sandbox is None else one.sandbox)
        for one in config.hooks
    ]
    return Found(own) + found


def of_plugin(root: Path) -> Found:
    if not (parts := parts_of(root, "hooks")):
        return Found()
    from berry_tui.tools.hooks.declaring import in_plugin

    return in_plugin(root, parts)


def of_workspace(folder: Path, tables: Iterable[HookSettings], variables: Mapping[str, str]) -> Found:
    """`tables` are those of its `.berry/config.toml`."""
    found = Found([_of_table(one, folder / ".berry/config.toml") for one in tables])
    if os.path.realpath(folder / ".claude") != os.path.realpath(claude_folder(variables) or "/"):
        found += _of_settings([folder / file for file in WORKSPACE_FILES])
    if found.hooks:
        from berry_tui.tools.hooks.scripts import digests_of

        found.hooks = [replace(one, confined=True, scripts=digests_of(one.command, folder)) for one in found.hooks]
    return found


def _of_table(table: HookSettings, file: Path, *, confined: bool = True) -> Hook:
    assert table.on, "`check_hooks` refuses a table without it"
    return Hook(
        table.on, str(file), table.routine, table.command, table.tools, timeout=table.timeout, confined=confined
    )


def _of_settings(files: list[Path]) -> Found:
    if not any(map(os.path.lexists, files)):
        return Found()
    from berry_tui.tools.hooks.declaring import in_settings

    return in_settings(files)
