"""The theme and keys to start with. What is wrong with them is told, and the default is used."""

import os

from berry_tui.base.config import load_config
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.tui.keys import Keymap
from berry_tui.tui.themes import COLORLESS_THEME, DEFAULT_THEME, load_theme, remembered_theme, shipped_theme


class Preferences:
    def __init__(self, home: Home) -> None:
        self.problems: list[str] = []
        self.colorless = bool(os.environ.get("NO_COLOR"))
        self.keymap = Keymap({})
        configured = ""
        try:
            ui = load_config(home).ui
        except Failure:
            pass  # The host reports a broken configuration.
        else:
            configured = ui.theme
            try:
                self.keymap = Keymap(ui.keys)
            except Failure as failure:
                self.problems.append(f"{home.config_file}: {failure.message}")
        self.theme_name = COLORLESS_THEME if self.colorless else remembered_theme(home) or configured or DEFAULT_THEME
        try:
            self.theme = load_theme(home, self.theme_name)
        except Failure as failure:
            self.problems.append(failure.message)
            self.theme_name, self.theme = DEFAULT_THEME, shipped_theme(DEFAULT_THEME)
