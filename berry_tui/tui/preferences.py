"""The person's theme and keys. A setting that is wrong is listed in `problems`, and its default is used."""

import os

from textual.theme import Theme

from berry_tui.base.config import Config, load_config
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.key_variables import remember_keys
from berry_tui.tui.keys import Keymap
from berry_tui.tui.themes import COLORLESS_THEME, DEFAULT_THEME, Palette, load_theme, remembered_theme, shipped_theme


class Preferences:
    def __init__(self, home: Home) -> None:
        self.home = home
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
            self.use(load_theme(home, self.theme_name))
        except Failure as failure:
            self.problems.append(failure.message)
            self.theme_name = DEFAULT_THEME
            self.use(shipped_theme(DEFAULT_THEME))

    def use(self, theme: Theme) -> None:
        self.theme, self.palette = theme, Palette(theme)
