"""Choosing a theme."""

from collections.abc import Callable

from textual.theme import Theme

from berry_tui.base.failure import Failure
from berry_tui.front.front_end import Option
from berry_tui.tui import themes
from berry_tui.tui.sheets.picker import Picker
from berry_tui.tui.sheets.sheet import Sheets


def change_theme(sheets: Sheets, use: Callable[[Theme], None], name: str) -> None:
    """Use and remember the named theme. With no name, list them, and `use` each as the person moves to it."""
    preferences = sheets.shared.preferences
    home = preferences.home
    if preferences.colorless:
        raise Failure("theme", "NO_COLOR is set, so Berry draws without colours. Unset it to use a theme.")
    if name:
        use(themes.load_theme(home, name))
        preferences.theme_name = name
        themes.remember_theme(home, name)
        return
    before, options, usable = preferences.theme, [], {}
    for title in themes.theme_names(home):
        try:
            usable[title], current = themes.load_theme(home, title), title == preferences.theme_name
            options.append(
                Option(title, title, themes.read_theme(home, title).description, "in use" * current, False, current)
            )
        except Failure:
            options.append(Option(title, title, "Choose it to see what is wrong", "broken", urgent=True))
    picker = Picker(
        sheets,
        "Themes",
        lambda chosen: change_theme(sheets, use, chosen),
        preview=lambda title: use(usable.get(title, before)),
        cancel=lambda: use(before),
    )
    sheets.open(picker)
    picker.fill(options)
