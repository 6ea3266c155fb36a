"""Emphasis, code and links within a block of Markdown."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from berry_tui.base.markdown import new_parser
from berry_tui.base.text import one_line, printable
from berry_tui.tui.transcript.rows import Span, Spans, text_of

if TYPE_CHECKING:
    from markdown_it.token import Token

_MARKS = re.compile(r"[*_`~\[<&\\]")
_OPENERS = re.compile(r"[*_`~\[<]")
_SENTENCE = re.compile(r"[.!?] (?=\w)")
_ADDRESS = re.compile(r"(?:https?://|mailto:)[!-~]{1,2000}", re.IGNORECASE)
_BARE_ADDRESS = re.compile(r"(https?://(?:[\w\-.~:/?#@!$&*+,;=%]|\([\w\-.%]*\))+(?<![.,;:!?*]))", re.ASCII)
_ROLES = {"strong_open": "strong", "em_open": "emphasis", "s_open": "struck"}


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


def plain_line(markdown: str, limit: int = 400) -> str:
    """The start of some Markdown on one line, without its marks."""
    return text_of(inline(one_line(markdown, limit).lstrip("# ")))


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


def _link_role(address: str) -> str:
    return f"link @{address}" if _ADDRESS.fullmatch(address) else "secondary"


def _linked(text: str, roles: str) -> Iterator[Span]:
    pieces = _BARE_ADDRESS.split(text) if "://" in text and "@" not in roles else [text]
    for index, piece in enumerate(pieces):
        if piece:
            yield piece, f"{roles} {_link_role(piece)}" if index % 2 else roles
