"""Emphasis, code and links within a block of Markdown."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING

from berry_tui.base.text import printable
from berry_tui.tui.transcript.rows import Span, Spans

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_inline import StateInline
    from markdown_it.token import Token

_MARKS = re.compile(r"[*_`~\[<&\\]")
_OPENERS = re.compile(r"[*_`~\[<]")
_SENTENCE = re.compile(r"[.!?] (?=\w)")
_ADDRESS = re.compile(r"(?:https?://|mailto:)[!-~]{1,2000}", re.IGNORECASE)
_BARE_ADDRESS = re.compile(r"(https?://(?:[\w\-.~:/?#@!$&*+,;=%]|\([\w\-.%]*\))+(?<![.,;:!?*]))", re.ASCII)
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
_ROLES = {"strong_open": "strong", "em_open": "emphasis", "s_open": "struck"}


def new_parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    made = MarkdownIt("commonmark", {"html": False}).enable("strikethrough")
    made.inline.ruler.push("address", partial(_keep_as_text, re.compile(_AFTER_SCHEME)))
    made.inline.ruler.before("emphasis", "name", partial(_keep_as_text, re.compile(_PART_OF_A_NAME)))
    made.inline.ruler.push("line_break", _line_break)
    return made


parser = cache(new_parser)


def inline(text: str) -> Spans:
    """A paragraph as spans. Finished sentences are cached, so only the last is parsed again while it streams."""
    spans: Spans = ()
    start = 0
    for sentence in _SENTENCE.finditer(text):
        settled = _settled(text[start : sentence.end()])
        if settled is None:
            break
        spans, start = spans + settled, sentence.end()
    return spans + _read(text[start:])


def address_in(roles: str) -> str | None:
    return next((role[1:] for role in roles.split() if role.startswith("@")), None)


@lru_cache(256)
def _settled(text: str) -> Spans | None:
    spans = _read(text)
    return None if any(_OPENERS.search(piece) for piece, roles in spans if not roles.startswith("code")) else spans


@lru_cache(256)
def _read(text: str) -> Spans:
    if not _MARKS.search(text):
        return tuple(_linked(text, ""))
    return tuple(_spans(parser().parseInline(text)[0].children or []))


def _spans(tokens: list["Token"]) -> Iterator[Span]:
    roles: list[str] = []
    target = ""
    for token in tokens:
        # An entity or a percent escape can spell a control character that the source did not hold.
        text = printable(token.content)
        if token.type == "text":
            yield from _linked(text, " ".join(roles))
        elif token.type == "code_inline":
            yield text, " ".join(["code", *roles])
        elif token.type == "image":
            yield f"[image: {text}]" if text else "[image]", " ".join([*roles, _link_role(str(token.attrs["src"]))])
        elif token.type == "link_open":
            target = str(token.attrs["href"])
            roles.append(_link_role(target))
        elif token.nesting > 0:
            roles.append(_ROLES[token.type])
        elif token.nesting < 0:
            roles.pop()
            if token.type == "link_close" and target and not _ADDRESS.fullmatch(target):
                yield f" ({target})", "muted"
        else:
            yield "\n", ""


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


def _link_role(address: str) -> str:
    return f"link @{address}" if _ADDRESS.fullmatch(address) else "secondary"


def _linked(text: str, roles: str) -> Iterator[Span]:
    pieces = _BARE_ADDRESS.split(text) if "://" in text and "@" not in roles else [text]
    for index, piece in enumerate(pieces):
        if piece:
            yield piece, f"{roles} {_link_role(piece)}" if index % 2 else roles
