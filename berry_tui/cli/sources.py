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


def sources_for(paths: Sequence[Path], *, reviewing: bool = False) -> Sources:
    """With `reviewing`, a build also reports the mistakes that a run would meet."""
    home = Home.find()
    folders = routine_folders(home, Settings(workspace(), paths=tuple(map(str, paths))))
    if reviewing:
        from berry_tui.authoring.review import reviewing_sources

        return reviewing_sources(home, Path(workspace()), folders)
    return open_sources(home, folders, ALL_TOOLS)
