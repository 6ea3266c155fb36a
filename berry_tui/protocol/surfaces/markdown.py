"""A Text component's Markdown as paragraphs of styled phrases, without its marks. Nothing here depends on a width."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Literal, NamedTuple

from berry_tui.base.markdown import new_parser
from berry_tui.base.patterns import lazy_pattern
from berry_tui.base.text import printable

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_MARKS = lazy_pattern(r"[*`]|~~|\]\(|<http|\b_|\\[#>+-]|^ *(?:[#>+-]|\d+\. )", re.MULTILINE)
_EMPTY_HEADING = lazy_pattern(r" *#{1,6} +")
_EMPHASIS = {"strong": "bold", "em": "italic", "s": "strike"}
_SHORT = 300


class Phrase(NamedTuple):
    text: str
    roles: str = ""
    """Names from the board's style sheet, separated by spaces."""
    url: str = ""
    """Where it links to, which may not be a web address."""


class Paragraph(NamedTuple):
    phrases: Sequence[Phrase] = ()
    kind: Literal["words", "rule"] = "words"
    lead: str = ""
    """The bullets, numbers and quote bars before its first line."""
    hang: str = ""
    """What is before its other lines."""

    @property
    def text(self) -> str:
        return "".join([phrase.text for phrase in self.phrases])


def paragraphs(text: str) -> Sequence[Paragraph]:
    """A blank line is a paragraph without phrases."""
    text = text.expandtabs(4).strip("\n")
    if not _MARKS.search(text):
        return [Paragraph([Phrase(text)])] if text else []
    return (_read_short if len(text) <= _SHORT else _read_long)(text)


def unmarked(text: str) -> str:
    return " ".join(paragraph.lead + paragraph.text for paragraph in paragraphs(text))


def _read(text: str) -> Sequence[Paragraph]:
    if _EMPTY_HEADING.fullmatch(text):  # Its words are bound to data that has not come yet.
        return []
    found = list(_Reader(text).blocks("", spaced=True))
    # Marks with nothing to mark, such as a lone "-", "#" or "***", are a value.
    return found if any(paragraph.text.strip() for paragraph in found) else [Paragraph([Phrase(text)])]


# A list has thousands of short texts. A long one that streams must not leave thousands of copies.
_read_short, _read_long = lru_cache(4096)(_read), lru_cache(64)(_read)


@cache
def _parser() -> "MarkdownIt":
    # Link definitions would hide their line, and the others misread plain output.
    return new_parser().disable(["reference", "code", "lheading", "entity"])


class _Reader:
    def __init__(self, text: str) -> None:
        self.tokens = iter(_parser().parse(text))
        self.is_one_line = "\n" not in text

    def blocks(self, roles: str, *, spaced: bool) -> Iterator[Paragraph]:
        """Reads up to the token that closes the container."""
        for index, token in enumerate(self.tokens):
            if token.nesting < 0:
                return
            if index and spaced:
                yield Paragraph()
            match token.type:
                case "inline":
                    yield Paragraph(list(_phrases(token.children or [], roles)))
                case "fence":
                    yield Paragraph([Phrase(token.content.rstrip("\n"), "code")], lead="  ", hang="  ")
                case "hr":
                    yield Paragraph(kind="rule")
                case "blockquote_open":
                    yield from _after("│ ", "│ ", list(self.blocks("muted", spaced=True)))
                case "list_item_open":
                    # On a line of its own, a - or + is as likely a sign or a dash, so it stays as it was written.
                    is_kept = token.info or (self.is_one_line and token.markup != "*")
                    marker = f"{token.info}{token.markup} " if is_kept else "• "
                    yield from _after(marker, " " * len(marker), list(self.blocks(roles, spaced=False)))
                case "heading_open":
                    yield from self.blocks("bold accent" if token.tag in ("h1", "h2") else "bold", spaced=False)
                case _:
                    yield from self.blocks(roles, spaced=False)


def _after(lead: str, hang: str, inside: list[Paragraph]) -> Iterator[Paragraph]:
    for index, paragraph in enumerate(inside or [Paragraph()]):
        yield paragraph._replace(lead=(hang if index else lead) + paragraph.lead, hang=hang + paragraph.hang)


def _phrases(tokens: "Sequence[Token]", outer: str) -> Iterator[Phrase]:
    roles, url = [outer], ""
    for token in tokens:
        if token.tag in _EMPHASIS:
            roles = [*roles, _EMPHASIS[token.tag]] if token.nesting > 0 else roles[:-1]
        elif token.tag == "a":
            url = str(token.attrs.get("href", ""))
        elif token.type == "image":
            yield Phrase(token.content or "Image", "", str(token.attrs["src"]))
        elif text := "\n" if token.type.endswith("break") else printable(token.content):
            yield Phrase(text, " ".join((*roles, "code") if token.type == "code_inline" else roles), url)
