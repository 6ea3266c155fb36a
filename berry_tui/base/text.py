"""Text for people. Outside text reaches a terminal or the store only through the filters here."""

import re
from collections.abc import Iterable, Sequence

# An unfinished sequence at the very end is dropped too, so text filtered while it streams never shows half of one.
_SEQUENCE = re.compile(
    r"\x1b\[[0-?]*[ -/]*(?:[@-~]|\Z)"
    r"|\x1b[\]PX^_][^\x07\x1b\n]{0,4096}(?:\x07|\x1b\\|\x1b?\Z)"
    r"|\x1b[ -/]*(?:[0-~]|\Z)"
)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_BREAK = re.compile(r"\r\n?|[\u2028\u2029]")
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def printable(text: str) -> str:
    """`text` without escape sequences, control characters or direction overrides. Tabs and newlines stay."""
    if not _CONTROL.search(text):
        return text
    return _CONTROL.sub("", _BREAK.sub("\n", _SEQUENCE.sub("", text)))


def spelled_out(text: str) -> str:
    """What is being allowed must be seen whole, so a character that would be filtered is shown as its escape."""
    if text.replace("\n", "").isprintable():
        return text
    return "".join(c if c.isprintable() or c in "\n\t" else c.encode("unicode_escape").decode() for c in text)


def one_line(text: str, limit: int = 200) -> str:
    """The printable start of `text` on one line, at most `limit` characters long."""
    line = " ".join(printable(text[: limit * 4]).split())
    return line if len(line) <= limit and len(text) <= limit * 4 else line[: limit - 1] + "…"


def count(number: float, noun: str) -> str:
    """Such as "1 file" or "1,200 files"."""
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def fenced(text: str, language: str = "") -> str:
    """A Markdown code block that nothing in `text` can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    body = text.removesuffix("\n")
    return f"{fence}{language}\n{body}\n{fence}"


def well_formed(text: str) -> str:
    """`text` with lone surrogates replaced, since UTF-8 cannot hold them."""
    return _SURROGATE.sub("\ufffd", text)


def shared_start(old: Sequence[str], new: Sequence[str]) -> int:
    """How many words, or characters, at the start are the same."""
    pairs = enumerate(zip(old, new, strict=False))
    return next((index for index, (left, right) in pairs if left != right), min(len(old), len(new)))


def nearest(word: str, candidates: Iterable[str]) -> str | None:
    """The candidate that `word` is most likely a slip for. Only the start of a very long word is compared."""
    from difflib import get_close_matches

    return next(iter(get_close_matches(word[:200], list(candidates), n=1)), None)


def fence_fix(text: str) -> str:
    """What to do about a file that was copied from a chat or a README with its code fence. Empty for any other."""
    return "remove the ``` lines around it" * text.lstrip().startswith("```")
