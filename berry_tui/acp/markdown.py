"""Editors draw every text as Markdown, so what is not Markdown is fenced or escaped."""

import re

from berry_tui.base.text import fenced, printable, spelled_out

_MARKUP = re.compile(r"[\\`*_\[\]<>&~|#]")


def verbatim(text: str, language: str = "") -> str:
    return fenced(printable(text), language)


def in_full(text: str, language: str = "") -> str:
    return fenced(spelled_out(text.replace("\r\n", "\n")), language)


def escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text)).replace("\n", "  \n")
