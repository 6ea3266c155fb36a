"""What bash makes of one word: braces, `~`, variables, globs and quotes, in that order."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice, product
from pathlib import Path

MOST_WORDS = 5000
"""How many words one word may expand to, and still be known."""
_MOST_GLOBBED_NAMES = 50_000
_NAMES_IN_A_GUESS = 500
_LONGEST_GLOB = 4096

_DOLLAR = r"""\$\{\w++\}|\$(?![({\[])"""
_QUOTED = rf"""\\[^\n]|'[^']*+'|\$'(?:[^'\\]|\\[^\n]|(?!))*+'|"(?:[^"`$\\]|\\[^\n]|{_DOLLAR}|(?!))*+\""""
WORD = re.compile(rf"""(?:{_QUOTED}|(?!\$['"])(?:{_DOLLAR})|[^ \t\r\n\v\f\0;&|<>()`$\\'"]|(?!))++""")
"""A word that runs no command when it is expanded."""

_VARIABLE = r"\$(?:\{\w++\}|[A-Za-z_][A-Za-z0-9_]*+|[0-9@*#?$!-])"
_PIECE = re.compile(rf"{_QUOTED}|{_VARIABLE}|[^\\'\"$]++|\$")
_IN_DOUBLE_QUOTES = re.compile(rf"""\\([$`"\\])|{_VARIABLE}""")
_SHIELDED = re.compile(rf"{_QUOTED}|\$\{{\w++\}}")
_BRACES = re.compile(r"\{([^{}]*+)\}")
_SEQUENCE = re.compile(r"(0|[1-9][0-9]{0,5})\.\.(0|[1-9][0-9]{0,5})|([a-z])\.\.([a-z])")
_TILDE = re.compile(r"(\w+\+?=(?:.*?:)??)?~(?P<user>[^/]*)", re.DOTALL)
_C_ESCAPE = re.compile(r"""\\(x[0-7][0-9a-fA-F]|[01][0-7]{2}|[abfnrtv\\'"]|(.))""")
_WILDCARDS = re.compile(r"(?:[*?]|\[.*\])+", re.DOTALL)


class Unknown(Exception):
    """What a word stands for cannot be told before the line runs."""


def expand(word: str, variables: Mapping[str, str], folder: Path) -> list[str]:
    """The arguments that a word becomes. For a glob they are the glob itself and at least all that it matches."""
    arguments: list[str] = []
    for alternative in _alternatives(word):
        for text, pattern in _fields(alternative, variables):
            arguments += [text, *matches(pattern, folder)]
            if len(arguments) > MOST_WORDS:
                raise Unknown
    return arguments


def unquoted(word: str) -> str:
    """The word without its quotes and escapes, and with nothing expanded."""
    with suppress(Unknown):
        return "".join(_piece_text(piece, None) for piece in _PIECE.findall(word))
    return word


def _alternatives(word: str) -> Iterator[str]:
    """Expands braces. Nested or unbalanced ones, for which bash has rules of its own, are unknown."""
    bare = _SHIELDED.sub(lambda found: "_" * len(found[0]), word)
    choices, position = [], 0
    for found in _BRACES.finditer(bare):
        if options := _options(word[found.start(1) : found.end(1)], found[1]):
            choices += [[word[position : found.start()]], options]
            position = found.end()
    if choices and re.search(r"\$[,}]", bare):
        raise Unknown
    if re.search("[{}]", _BRACES.sub("", bare)) and "{" in bare and ("," in bare or ".." in bare):
        raise Unknown
    return map("".join, islice(product(*choices, [word[position:]]), MOST_WORDS + 1))


def _options(text: str, bare: str) -> list[str]:
    """The options between two braces. `bare` is `text` with what is quoted blanked out."""
    if commas := [at for at, letter in enumerate(bare) if letter == ","]:
        return [text[start + 1 : end] for start, end in zip([-1, *commas], [*commas, len(text)], strict=True)]
    if ".." not in bare:
        return []
    if not (found := _SEQUENCE.fullmatch(text)):
        raise Unknown
    first, last = (int(found[1]), int(found[2])) if found[1] else (ord(found[3]), ord(found[4]))
    step = 1 if first <= last else -1
    return [str(one) if found[1] else chr(one) for one in range(first, last + step, step)[: MOST_WORDS + 1]]


def _fields(word: str, variables: Mapping[str, str]) -> list[tuple[str, str]]:
    """Each argument's text, and the same text with a NUL before each wildcard that is quoted."""
    pieces = _PIECE.findall(word)
    if tilde := _TILDE.match(word):
        if tilde["user"] or ":" in (tilde[1] or "") or (tilde[1] and not re.fullmatch(r"\w+=", tilde[1])):
            raise Unknown
        pieces = [tilde[1] or "", '"$HOME"', *_PIECE.findall(word[tilde.end() :])]
    fields: list[tuple[str, str] | None] = [None]
    for piece in filter(None, pieces):
        text, quoted = _piece_text(piece, variables), piece.startswith(("\\", "'", '"', "$'"))
        # Bash has quirks for a backslash in an unquoted variable, and for a lone `$` beside one.
        if not quoted and ("\\" in text or (text != piece and "$" in pieces)):
            raise Unknown
        for number, part in enumerate([text] if quoted else re.split(r"[ \t\n]+", text)):
            fields += [None] * bool(number)
            if part or quoted:
                so_far, pattern = fields[-1] or ("", "")
                fields[-1] = so_far + part, pattern + (re.sub(r"(?=[*?\[])", "\0", part) if quoted else part)
    return [field for field in fields if field]


def _piece_text(piece: str, variables: Mapping[str, str] | None) -> str:
    def value(reference: str) -> str:
        if variables is None:
            return reference
        if (name := reference[1:].strip("{}")) not in variables:
            raise Unknown
        return variables[name]

    if piece.startswith("$'"):
        return _C_ESCAPE.sub(_c_character, piece[2:-1])
    match piece[0]:
        case "\\":
            return piece[1]
        case "'":
            return piece[1:-1]
        case '"':
            return _IN_DOUBLE_QUOTES.sub(lambda found: found[1] or value(found[0]), piece[1:-1])
        case "$" if piece != "$":
            return value(piece)
    return piece


def _c_character(escape: re.Match[str]) -> str:
    if escape[2] or (character := escape[0].encode().decode("unicode_escape")) == "\0":
        raise Unknown
    return character


def matches(pattern: str, folder: Path, most_names: int = _MOST_GLOBBED_NAMES) -> list[str]:
    """The paths that a glob matches, and perhaps more: `?` and `[…]` depend on the locale, so they are read as `*`."""
    if not re.search(r"(?<!\0)[*?\[]", pattern):
        return []
    if len(pattern) > _LONGEST_GLOB:
        raise Unknown
    paths, looked_at = [""], 0
    for number, segment in enumerate(pattern.split("/")):
        paths = [f"{path}/" for path in paths] if number else paths
        if not _WILDCARDS.search(segment := segment.replace("\0", "")):
            paths = [path + segment for path in paths]
            continue
        glob, hidden_too, found = _WILDCARDS.sub("*", segment), segment.startswith("."), []
        if hidden_too and fnmatchcase("..", glob):  # It matches the folder above, before bash 5.2.
            raise Unknown
        for path in paths:
            names = _names_in(folder / path)
            if (looked_at := looked_at + len(names) + 1) > most_names:
                raise Unknown
            found += [path + name for name in names if (hidden_too or name[0] != ".") and fnmatchcase(name, glob)]
        paths = found
    return sorted(path for path in paths if looked_at and os.path.lexists(folder / path))


def _names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)  # noqa: PTH208
    except (OSError, ValueError):
        return []


def best_guess(words: Iterable[str], variables: Mapping[str, str], folder: Path) -> list[str]:
    """The arguments that the words become. An unknown word, or a glob without one sole match, stays as it is."""
    arguments: list[str] = []
    for word in words:
        try:
            if len(arguments) > MOST_WORDS:
                raise Unknown
            for alternative in _alternatives(word):
                for text, pattern in _fields(alternative, variables):
                    found = matches(pattern, folder, _NAMES_IN_A_GUESS)
                    arguments.append(found[0] if len(found) == 1 else text)
        except Unknown:
            arguments.append(unquoted(word))
    return arguments
