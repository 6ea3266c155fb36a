"""Putting untrusted Markdown into an export, so that it cannot change the rest of the document."""

import re
from functools import cache
from typing import TYPE_CHECKING

from berry_tui.base.text import fenced, printable

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

PERSON = "You"
_LONGEST_PARSED_CHARACTERS = 50_000
_CLOSED_FENCE = re.compile(r"^```[^`\n]*\n(?:(?!.*```).*\n|(?!))*+```$", re.MULTILINE)
_NAMES_PERSON = re.compile(rf"^[^A-Za-z\n]*+{PERSON}[^A-Za-z\n]*$", re.MULTILINE)


def contained(markdown: str) -> str:
    """The text unchanged or, if it has HTML, an image, an open code block or the person's heading, fenced as code."""
    markdown = printable(markdown)
    # Parsing every reply would be most of an export's time.
    prose = _CLOSED_FENCE.sub("", markdown) if "```" in markdown else markdown
    marked = "<" in prose or "![" in prose or "```" in prose or "~~~" in prose
    if not (marked or (PERSON in prose and _NAMES_PERSON.search(prose))):
        return markdown
    if len(markdown) <= _LONGEST_PARSED_CHARACTERS and _keeps_to_itself(markdown):
        return markdown
    return fenced(markdown)


def _keeps_to_itself(markdown: str) -> bool:
    tokens = _parser().parse(f"{markdown}\n\n---")
    kinds = {one.type for token in tokens for one in (token, *(token.children or ()))}
    headings = (tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open")
    return (
        tokens[-1].type == "hr"
        and kinds.isdisjoint(("html_block", "html_inline", "image"))
        and not any(map(_NAMES_PERSON.search, headings))
    )


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").enable("table")
