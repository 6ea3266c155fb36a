"""Where Berry keeps things."""

import os
import stat
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from berry_tui.base.failure import Failure

_PACKAGE = Path(__file__).parent.parent


@cache
def shipped_agents() -> Path:
    """The agents that come with Berry: inside the package in a wheel, beside it in a checkout."""
    packed = _PACKAGE / "shipped" / "agents"
    return packed if packed.is_dir() else _PACKAGE.parent / "agents"


class Home(NamedTuple):
    settings: Path
    """What the person writes: configuration, agents and themes."""
    data: Path
    """What Berry writes: the database, logs, locks and downloaded models."""

    @classmethod
    def at(cls, folder: Path | str) -> "Home":
        try:
            root = Path(folder).expanduser().absolute()
        except (OSError, RuntimeError) as error:
            raise Failure("home", f"Cannot tell where {folder} is. Set BERRY_HOME to a whole path.") from error
        return cls(root, root)

    @classmethod
    def find(cls, environment: Mapping[str, str] = os.environ) -> "Home":
        if folder := environment.get("BERRY_HOME"):
            return cls.at(folder)
        import platformdirs

        return cls(platformdirs.user_config_path("berry"), platformdirs.user_data_path("berry"))

    @property
    def config_file(self) -> Path:
        return self.settings / "config.toml"

    @property
    def agents(self) -> Path:
        return self.settings / "agents"

    @property
    def themes(self) -> Path:
        return self.settings / "themes"

    @property
    def plugins(self) -> Path:
        return self.settings / "plugins"

    @property
    def database(self) -> Path:
        return self.data / "berry.db"

    def folder(self, name: str = "") -> Path:
        """A folder under `data`, made if need be. Only its owner can enter it."""
        path = self.data / name
        try:
            self.data.mkdir(mode=0o700, parents=True, exist_ok=True)
            mode = self.data.stat().st_mode
            if mode & stat.S_ISVTX and mode & stat.S_IWOTH:
                raise Failure("home", f"All users share {self.data}. Set BERRY_HOME to a folder of its own.")
            if mode & 0o077:
                self.data.chmod(0o700)
            path.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise Failure(
                "home", f"Cannot use {path}: {error.strerror}. Fix that, or set BERRY_HOME to a folder you can write."
            ) from error
        return path
