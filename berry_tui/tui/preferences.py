"""The theme and keys to start with. What is wrong with them is told, and the default is used."""

import os

from berry_tui.base.config import Config, load_config
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.key_variables import remember_keys
from berry_tui.tui.keys import Keymap
from berry_tui.tui.themes import COLORLESS_THEME, DEFAULT_THEME, load_theme, remembered_theme, shipped_theme


class Preferences:
    def __init__(self, home: Home) -> None:
        self.problems: list[str] = []
        self.colorless = bool(os.environ.get("NO_COLOR"))
        try:
            config = load_config(home)
        except Failure:
            config = Config()  # The host reports a broken configuration.
        # Drafts and history are written by this process, so it has to know what to mask.
        remember_keys(config, os.environ)
        try:
            self.keymap = Keymap(config.ui.keys)
        except Failure as failure:
            self.keymap = Keymap({})
            self.problems.append(f"{home.config_file}: {failure.message}")
        configured = config.ui.theme
        self.theme_name = COLORLESS_THEME if self.colorless else remembered_theme(home) or configured or DEFAULT_THEME
        try:
            self.theme = load_theme(home, self.theme_name)
        except Failure as failure:
            self.problems.append(failure.message)
            self.theme_name, self.theme = DEFAULT_THEME, shipped_theme(DEFAULT_THEME)
