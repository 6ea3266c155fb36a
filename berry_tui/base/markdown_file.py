"""A Markdown file's frontmatter and body."""

import re
from typing import NamedTuple

_OPENING = re.compile(r"[\ufeff\s]*+---[^\S\n]*+\n")
_CLOSING = re.compile(r"^---[^\S\n]*+$", re.MULTILINE)


class MarkdownFile(NamedTuple):
    """Each part comes with the line on which it starts."""

    head: str
    head_line: int
    body: str
    """Without the blank lines around it."""
    body_line: int


def split_frontmatter(text: str) -> MarkdownFile | None:
    """None unless `text` starts with frontmatter between two lines of `---`."""
    if not (opening := _OPENING.match(text)) or not (closing := _CLOSING.search(text, opening.end())):
        return None
    rest = text[closing.end() :].rstrip()
    start = rest.rfind("\n", 0, len(rest) - len(rest.lstrip())) + 1
    return MarkdownFile(
        text[opening.end() : closing.start()],
        text.count("\n", 0, opening.end()) + 1,
        rest[start:],
        text.count("\n", 0, closing.end() + start) + 1,
    )
