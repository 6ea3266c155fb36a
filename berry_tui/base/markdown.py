"""A Markdown parser for what models write. It reads no HTML, and finds no emphasis in names, paths or addresses."""

import re
from functools import partial
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_inline import StateInline

_AFTER_SCHEME = r"(?a)(?:(?<=http)|(?<=https))://[\w\-.~:/?#@!$&+,;=%]*[^\W_]"
"""The rest of an address, whose underscores are no emphasis."""
_PART_OF_A_NAME = r"""(?x)
        __(?:[a-z][a-z0-9_]*?|[A-Z][A-Z0-9_]*?)__(?!\w)  # __init__ and __FILE__, which models never mean as bold
      | (?<=[\w>)\]][/\\.])_+(?=[A-Za-z0-9])\w*  # pkg/_private_, obj._field_
      | _+[A-Za-z0-9]\w*?_+(?=[/(]|\.[a-z])  # _build_/, _name_.py
      | (?<=/)\*\*(?=/) | \*\*(?=/\*)  # src/**/, **/*.py
      | (?<=[/_.-])\*(?=/) | \*(?=[._][a-z])  # src/*/, test_*.py, *_test.go
      | (?:\*args|\*\*kwargs)(?=[,)])
      | (?<=[A-Za-z0-9)])\*(?=[A-Za-z0-9(]) | (?<=[A-Za-z0-9)])\*\*(?=[0-9])  # a*b*c, x**2
      | (?<=\b[A-Z]):\\(?!\\)[\w\\.-]*  # C:\work\.git"""
"""Underscores and stars that belong to a name, a path, a glob or a sum. CommonMark would take them for emphasis."""
_LINE_BREAK = re.compile(r"<br ?/?>")


def new_parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    made = MarkdownIt("commonmark", {"html": False}).enable("strikethrough")
    made.inline.ruler.push("address", partial(_keep_as_text, re.compile(_AFTER_SCHEME)))
    made.inline.ruler.before("emphasis", "name", partial(_keep_as_text, re.compile(_PART_OF_A_NAME)))
    made.inline.ruler.push("line_break", _line_break)
    return made


def _keep_as_text(pattern: re.Pattern[str], state: "StateInline", silent: bool) -> bool:
    """A rule for markdown-it, which passes over what `pattern` matches."""
    if found := pattern.match(state.src, state.pos, state.posMax):
        state.pos = found.end()
        if not silent:
            state.pending += found[0]
    return found is not None


def _line_break(state: "StateInline", silent: bool) -> bool:
    """Reads `<br>`, and no other tag, since a table's cell has no other way to break a line."""
    if found := _LINE_BREAK.match(state.src, state.pos, state.posMax):
        state.pos = found.end()
        if not silent:
            state.push("hardbreak", "br", 0)
    return found is not None
