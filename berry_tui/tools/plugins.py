"""The plugins that the person has installed."""

import os
from pathlib import Path

from berry_tui.base.home import Home


def plugins(home: Home) -> list[Path]:
    return [home.settings / "plugins" / name for name in names_in(home.settings / "plugins")]


def names_in(folder: str | Path) -> list[str]:
    """Sorted, without the hidden ones. A folder that is not there holds none."""
    try:
        return sorted(name for name in os.listdir(folder) if name[0] != ".")  # noqa: PTH208
    except OSError:
        return []
