"""The commands that Berry suggests. After `berry --host ADDRESS`, each must name that machine too."""

import re

from berry_tui.base.text import printable

_program = ""


def aim_at(program: str) -> None:
    """From now on, this process suggests `program` in place of `berry`."""
    global _program
    _program = program


def aimed(text: str) -> str:
    """Only for Berry's own words, as they are shown. What is stored reads the same from every machine."""
    if not _program:
        return text
    return re.sub(r"(?<![^\s'])berry(?= (?!--host)[a-z-]|')", lambda _: _program, text)


def say(text: str) -> None:
    """Print Berry's own words."""
    print(printable(aimed(text)))
