"""Text as editors save it: UTF-8 with or without a byte order mark, or UTF-16 with one, and with any line ends."""

import codecs
from io import BufferedReader, BytesIO, TextIOWrapper
from pathlib import Path

_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def marked(content: bytes) -> tuple[bytes, str]:
    """The byte order mark, if there is one, and the encoding of what follows it."""
    return next(((mark, name) for mark, name in _MARKS.items() if content.startswith(mark)), (b"", "utf-8"))


def text_stream(file: BufferedReader, errors: str = "strict") -> TextIOWrapper:
    """Its text has no mark, and each of its lines ends in `\\n`."""
    return TextIOWrapper(file, "utf-8-sig" if marked(file.peek(3))[1] == "utf-8" else "utf-16", errors)


def decoded(content: bytes, errors: str = "strict") -> str:
    return text_stream(BufferedReader(BytesIO(content)), errors).read()


def read_saved(path: Path, most_characters: int = -1, errors: str = "strict") -> str:
    with path.open("rb") as file, text_stream(file, errors) as text:
        return text.read(most_characters)


def _keeping_strays(encoding: str) -> str:
    """The way to handle errors that gives back, on saving, whatever was not valid."""
    return "surrogateescape" if encoding == "utf-8" else "surrogatepass"


def exact_text(content: bytes) -> str:
    """The text to change and give to `saved_like`. Its line ends stay, and what is not valid stays as surrogates."""
    mark, encoding = marked(content)
    return content[len(mark) :].decode(encoding, _keeping_strays(encoding))


def saved_like(before: bytes, text: str) -> bytes:
    mark, encoding = marked(before)
    return mark + text.removeprefix("\ufeff" if mark else "").encode(encoding, _keeping_strays(encoding))


def with_line_ends_of(old_text: str, text: str) -> str:
    if not (lines := old_text.count("\n")):
        return text
    return text.replace("\r\n", "\n").replace("\n", "\r\n" if 2 * old_text.count("\r\n") > lines else "\n")
