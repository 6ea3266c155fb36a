"""The themes that come with Berry."""

import msgspec


class ThemeSource(msgspec.Struct, forbid_unknown_fields=True):
    """A theme, as the person's file describes one."""

    description: str = ""
    dark: bool = True
    colors: dict[str, str | None] = {}
    """A colour that is left out comes from the shipped `dark` or `light` theme."""


SHIPPED = {
    "dark": ThemeSource(
        "Blackberry, for a dark room",
        dark=True,
        colors={
            "background": "#17141c",
            "surface": "#211c29",
            "panel": "#30283c",
            "foreground": "#e6e0ec",
            "muted": "#978da6",
            "border": "#453b54",
            "primary": "#e87fb0",
            "secondary": "#b49cf0",
            "accent": "#86bdf0",
            "success": "#8fd0a0",
            "warning": "#ecc074",
            "error": "#f47f7f",
        },
    ),
    "high-contrast": ThemeSource(
        "White and bright colours on black",
        dark=True,
        colors={
            "background": "#000000",
            "surface": "#141414",
            "panel": "#333333",
            "foreground": "#ffffff",
            "muted": "#d0d0d0",
            "border": "#b0b0b0",
            "primary": "#ff9ad0",
            "secondary": "#d0bcff",
            "accent": "#7fdbff",
            "success": "#7dff9b",
            "warning": "#ffe14d",
            "error": "#ff8c8c",
        },
    ),
    "light": ThemeSource(
        "Berries and cream",
        dark=False,
        colors={
            "background": "#fcf9f8",
            "surface": "#f4edf0",
            "panel": "#eadde6",
            "foreground": "#2e2433",
            "muted": "#72657b",
            "border": "#d3c4d1",
            "primary": "#b02468",
            "secondary": "#6b46b8",
            "accent": "#1f66ad",
            "success": "#24753f",
            "warning": "#935d00",
            "error": "#bd2c2c",
        },
    ),
    "terminal": ThemeSource(
        "The terminal's own colours",
        dark=True,
        colors={
            "background": "ansi_default",
            "surface": "ansi_default",
            "panel": "ansi_default",
            "foreground": "ansi_default",
            "muted": "ansi_default",
            "border": "ansi_bright_black",
            "primary": "ansi_magenta",
            "secondary": "ansi_blue",
            "accent": "ansi_cyan",
            "success": "ansi_green",
            "warning": "ansi_yellow",
            "error": "ansi_red",
        },
    ),
}
