"""Routines as the authors' commands find them."""

from collections.abc import Sequence
from pathlib import Path

from berry_tui.base.home import Home
from berry_tui.cli.options import workspace
from berry_tui.language.sources import Sources
from berry_tui.protocol.values import Settings
from berry_tui.runtime.builtin.registry import ALL_TOOLS
from berry_tui.runtime.services import open_sources, routine_folders


def authors_folder() -> Path:
    """The workspace's agents if it has any, and otherwise the workspace itself."""
    agents = Path(workspace(), ".berry", "agents")
    return agents if agents.is_dir() else Path(workspace())


def sources_for(paths: Sequence[Path]) -> Sources:
    home = Home.find()
    return open_sources(home, routine_folders(home, Settings(workspace(), paths=tuple(map(str, paths)))), ALL_TOOLS)
