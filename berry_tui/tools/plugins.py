"""The plugins that the person has installed, and where each keeps its parts. A plugin's name is its folder's."""

import os
from pathlib import Path
from typing import Literal

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.json_files import parse_settings
from berry_tui.base.kept import read_kept
from berry_tui.base.values import JsonObject

MANIFESTS = (".claude-plugin/plugin.json", ".codex-plugin/plugin.json", "plugin.json")

PartKind = Literal["skills", "commands", "agents", "hooks", "mcpServers"]

_USUAL: dict[PartKind, tuple[str, ...]] = {
    "skills": ("skills",),
    "commands": ("commands",),
    "agents": ("agents",),
    "hooks": ("hooks/hooks.json",),
    "mcpServers": (".mcp.json", "mcp.json"),
}


def plugins(home: Home) -> list[Path]:
    folders = (home.plugins / name for name in names_in(home.plugins))
    return list(filter(os.path.isdir, folders))


def names_in(folder: str | Path) -> list[str]:
    """Sorted, without the hidden ones. A folder that is not there holds none."""
    try:
        return sorted(name for name in os.listdir(folder) if name[0] != ".")  # noqa: PTH208
    except (OSError, ValueError):
        return []


def manifest_of(plugin: Path) -> JsonObject:
    """Empty if the plugin has none. One that cannot be read is a Failure."""
    return next(filter(None, (read_kept(plugin / name, json_object) for name in MANIFESTS)), {})


def json_object(text: str) -> JsonObject:
    value = parse_settings(text)
    if not isinstance(value, dict):
        raise ValueError("it is not a JSON object. Put its keys between { and }")
    return value


def parts_of(plugin: Path, kind: PartKind) -> list[Path | JsonObject]:
    """The files and folders that hold one kind of part, and what the manifest itself holds of that kind.

    A path that does not exist, or that leads out of the plugin, is passed over. So is a broken manifest.
    """
    try:
        named = manifest_of(plugin).get(kind) or []
    except Failure:
        named = []
    given = named if isinstance(named, list) else [named]
    paths = (Path(os.path.normpath(plugin / one)) for one in (*_USUAL[kind], *given) if isinstance(one, str))
    inside = [path for path in dict.fromkeys(paths) if path.is_relative_to(plugin) and os.path.exists(path)]  # noqa: PTH110
    return [*inside, *(one for one in given if isinstance(one, dict))]


def data_folder(home: Home, plugin: str) -> Path:
    return home.data / "plugin-data" / plugin


def make_data_folder(home: Home, plugin: str) -> None:
    folder = data_folder(home, plugin).relative_to(home.data)
    home.folder(str(folder.parent))
    home.folder(str(folder))


def plugin_variables(home: Home, plugin: Path) -> dict[str, str]:
    """What a plugin's files and programs know its folders by. The folder for its data may not exist yet."""
    own = {"PLUGIN_ROOT": str(plugin), "PLUGIN_DATA": str(data_folder(home, plugin.name))}
    return own | {f"CLAUDE_{name}": value for name, value in own.items()}
