"""Themes: the shipped ones, and the person's YAML files of named colours."""

from pathlib import Path

import msgspec
from rich.style import Style
from textual.color import Color, ColorParseError
from textual.theme import Theme

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.tui.shipped_themes import SHIPPED, ThemeSource

DEFAULT_THEME = "dark"
COLORLESS_THEME = "terminal"


class Palette:
    """A theme as the styles that lines are drawn with."""

    def __init__(self, theme: Theme) -> None:
        def color(value: str | None) -> Style:
            return Style(color=Color.parse(value or "ansi_default").rich_color)

        self.text = color(theme.foreground)
        self.strong = self.text + Style(bold=True)
        self.muted = color(theme.variables["muted"]) + Style(dim=theme.ansi)
        self.border = color(theme.variables["border-blurred"])
        self.primary = color(theme.primary)
        self.heading = self.primary + Style(bold=True)
        self.secondary = color(theme.secondary)
        self.accent = color(theme.accent)
        self.success = color(theme.success)
        self.warning = color(theme.warning)
        self.error = color(theme.error)
        self.selected = Style(bgcolor=color(theme.panel).color)


def theme_names(home: Home) -> list[str]:
    return list(dict.fromkeys([*SHIPPED, *sorted(_files(home))]))


def read_theme(home: Home, name: str) -> ThemeSource:
    return _find(home, name)[0]


def load_theme(home: Home, name: str) -> Theme:
    return _build(*_find(home, name))


def shipped_theme(name: str) -> Theme:
    return _build(SHIPPED[name], name)


def remembered_theme(home: Home) -> str:
    """The last choice made with /theme."""
    try:
        return (home.data / "theme").read_text("utf-8", "replace").strip()
    except OSError:
        return ""


def remember_theme(home: Home, name: str) -> None:
    try:
        (home.folder() / "theme").write_text(name, "utf-8")
    except OSError as error:
        raise Failure("theme", f"Cannot remember the theme in {home.data}: {error.strerror}.") from error


def _find(home: Home, name: str) -> tuple[ThemeSource, str]:
    """Also the path of the person's file, or the name of a shipped theme."""
    if file := _files(home).get(name):
        return _read(file), str(file)
    if name not in SHIPPED:
        raise Failure("theme", f"There is no theme named {name!r}. The themes are {', '.join(theme_names(home))}.")
    return SHIPPED[name], name


def _files(home: Home) -> dict[str, Path]:
    files = sorted(home.themes.glob("*.*"), reverse=True)  # So that of two with one name, .yaml wins.
    return {file.stem: file for file in files if file.suffix.lower() in (".yaml", ".yml")}


def _read(file: Path) -> ThemeSource:
    from berry_tui.base.yaml_values import load_yaml, read_yaml_text

    try:
        return msgspec.convert(load_yaml(read_yaml_text(file), str(file)), ThemeSource)
    except UnicodeError as error:
        raise Failure("theme", f"The theme {file} is not UTF-8 text. Save it as UTF-8.") from error
    except (OSError, msgspec.ValidationError) as error:
        raise Failure("theme", f"Cannot use the theme {file}: {error}. Fix it, or pick another with /theme.") from error


def _color(file: str, role: str, value: str | None) -> str:
    try:
        return Color.parse(value or "").hex
    except (ColorParseError, ValueError) as error:
        # Without quotes, YAML takes `#e87fb0` for a comment.
        fault = f"is {value!r}" if value else "is empty"
        raise Failure("theme", f'In the theme {file}, {role} {fault}. Write it in quotes, like "#e87fb0".') from error


def _build(source: ThemeSource, file: str) -> Theme:
    """`file` is the name of a shipped theme, or the path of the person's."""
    usual = SHIPPED["dark" if source.dark else "light"].colors
    if unknown := [role for role in source.colors if role not in usual]:
        raise Failure("theme", f"The theme {file} sets {unknown[0]!r}. The colours are {', '.join(usual)}.")
    colors = {role: _color(file, role, value) for role, value in (usual | source.colors).items()}
    ansi = colors["background"].startswith("ansi_")
    selection = (
        "ansi_magenta" if ansi else Color.parse(colors["background"]).blend(Color.parse(colors["primary"]), 0.35).hex
    )
    variables = {
        "muted": colors["muted"],
        "border": colors["primary"],
        "border-blurred": colors["border"],
        "scrollbar": colors["border"],
        "scrollbar-hover": colors["muted"],
        "scrollbar-active": colors["primary"],
        "scrollbar-background": colors["background"],
        "scrollbar-background-hover": colors["background"],
        "scrollbar-background-active": colors["background"],
        "input-cursor-foreground": colors["foreground"],
        "input-cursor-background": colors["background"],
        "input-cursor-text-style": "reverse",
        "input-selection-background": selection,
        "screen-selection-background": selection,
    }
    if ansi:
        variables |= {
            "ansi-background": "ansi_black",
            "ansi-foreground": "ansi_white",
            "input-selection-foreground": "ansi_bright_white",
            "screen-selection-foreground": "ansi_bright_white",
        }
    else:
        variables |= {"text-muted": colors["muted"], "foreground-muted": colors["muted"]}
    return Theme(
        # Textual makes a CSS class of the name, so a file's name cannot be it.
        name="berry-" + file.encode().hex(),
        primary=colors["primary"],
        secondary=colors["secondary"],
        accent=colors["accent"],
        success=colors["success"],
        warning=colors["warning"],
        error=colors["error"],
        foreground=colors["foreground"],
        background=colors["background"],
        surface=colors["surface"],
        panel=colors["panel"],
        dark=source.dark,
        ansi=ansi,
        variables=variables,
    )
