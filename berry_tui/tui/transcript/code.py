"""Syntax highlighting, in the palette's roles."""

import re
from functools import cache, lru_cache
from itertools import groupby, pairwise
from typing import TYPE_CHECKING

from berry_tui.tui.transcript.rows import Spans, marked, split_lines, text_of

if TYPE_CHECKING:
    from pygments.lexer import Lexer

DIFF_LANGUAGES = ("diff", "patch")

# Some lexers take quadratic time on a long line.
_LONG_LINE = re.compile(r"^.{1000}", re.MULTILINE)
_SPANS_LINES = re.compile(r"/\*(?!.*\*/)|<!--(?!.*-->)|^(?!.*([\"'])\1\1.*\1{3}).*([\"'])\2\2", re.MULTILINE)
_DIFF_ROLES = {"@": "secondary", "+": "added", "-": "removed"}
_SHARED_ENDINGS = {"*.h": "cpp", "*.sql": "sql", "*.html": "html", "*.pl": "perl", "*.r": "r", "*.m": "objc"}
"""Several lexers claim each of these."""
_TOKEN_ROLES = {
    "Comment": "comment",
    "Comment.Preproc": "keyword",
    "Keyword": "keyword",
    "Keyword.Constant": "constant",
    "Keyword.Type": "type",
    "Operator.Word": "keyword",
    "Name.Attribute": "function",
    "Name.Builtin": "function",
    "Name.Class": "type",
    "Name.Constant": "constant",
    "Name.Decorator": "type",
    "Name.Exception": "type",
    "Name.Function": "function",
    "Name.Tag": "function",
    "Name.Variable": "constant",
    "Literal.Number": "constant",
    "Literal.String": "string",
    "Literal.String.Escape": "constant",
    "Literal.String.Interpol": "constant",
    "Generic.Heading": "heading2",
    "Generic.Subheading": "heading2",
    "Generic.Prompt": "muted",
}


def highlight(code: str, language: str, *, growing: bool) -> list[Spans]:
    """The highlighted lines of `code`. While it streams, each is read alone, unless a token spans lines."""
    if language in DIFF_LANGUAGES:
        lines = code.split("\n")
        coloured: list[Spans] = [(span,) for span in zip(lines, _diff_roles(lines), strict=True)]
        return coloured if growing else _with_changed_words(coloured)
    if language not in languages() or _LONG_LINE.search(code):
        return split_lines([(code, "")])
    if growing and not _SPANS_LINES.search(code):
        return [_lex(line, language)[0] for line in code.split("\n")]
    return _lex(code, language)


def _with_changed_words(lines: list[Spans]) -> list[Spans]:
    """A diff in a code fence keeps its own text, which may be copied, so it gets no line numbers."""
    from berry_tui.tui.diffs.words import changed_words

    for is_change, group in groupby(range(len(lines)), lambda index: lines[index][0][1] in ("added", "removed")):
        run = list(group) if is_change else []
        old, new = ([index for index in run if lines[index][0][1] == role] for role in ("removed", "added"))
        ranges = changed_words(*([lines[index][0][0][1:] for index in side] for side in (old, new)))
        for index, changes in zip(old + new, ranges[0] + ranges[1], strict=True):
            for start, end in changes:
                lines[index] = marked(lines[index], start + 1, end + 1, f"{lines[index][0][1]}-word")
    return lines


def _diff_roles(lines: list[str]) -> list[str]:
    """The role of each line of a diff. `---` and `+++` name a file only as a pair; alone, each is a changed line."""
    roles = [_DIFF_ROLES.get(line[:1], "") for line in lines]
    for index, (line, following) in enumerate(pairwise(lines)):
        if line.startswith("--- ") and following.startswith("+++ "):
            roles[index] = roles[index + 1] = "muted"
    return roles


@cache
def languages() -> frozenset[str]:
    """The names that Pygments knows. Asking it for another would search every installed package for plug-ins."""
    from pygments.lexers import get_all_lexers

    return frozenset(alias for _, aliases, _, _ in get_all_lexers(plugins=False) for alias in aliases)


def language_of(path: str) -> str:
    """The language of a file, by its name, or "" if none is known."""
    name, patterns = path.rpartition("/")[2], _file_patterns()
    return patterns.get(name) or patterns.get(f"*.{name.rpartition('.')[2].lower()}", "")


@cache
def _file_patterns() -> dict[str, str]:
    """Pygments' own search by file name loads every lexer that fits, and looks for plug-ins."""
    from pygments.lexers import get_all_lexers

    lexers = [(aliases[0], patterns) for _, aliases, patterns, _ in get_all_lexers(plugins=False) if aliases]
    return {pattern: name for name, patterns in reversed(lexers) for pattern in patterns} | _SHARED_ENDINGS


@cache
def _lexer(language: str) -> "Lexer":
    from pygments.lexers import get_lexer_by_name

    return get_lexer_by_name(language, stripnl=False, startinline=True)


@lru_cache(256)
def _lex(code: str, language: str) -> list[Spans]:
    tokens = _lexer(language).get_tokens(code + "\n")
    runs = groupby(tokens, key=lambda token: _role(token[0]))
    spans = [("".join([text for _, text in run]), role) for role, run in runs]
    # A few lexers drop or rewrite text, and the text matters more than its colours.
    return split_lines(spans)[:-1] if text_of(spans) == code + "\n" else split_lines([(code, "")])


@cache
def _role(token_type: tuple[str, ...]) -> str:
    names = (".".join(token_type[:length]) for length in range(len(token_type), 0, -1))
    return next((_TOKEN_ROLES[name] for name in names if name in _TOKEN_ROLES), "")
