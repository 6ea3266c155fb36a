"""A file's bytes as text or as an image, and text saved the way its file was."""

import re
from base64 import b64encode

from berry_tui.base.failure import Failure
from berry_tui.base.saved_text import exact_text
from berry_tui.base.values import JsonObject

MOST_IMAGE_BYTES = 5 << 20

_IMAGE = re.compile(
    rb"(?P<png>\x89PNG\r\n\x1a\n)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF.{4}WEBP)", re.S
)
_STRAY_BYTE = re.compile(r"[\udc80-\udcff]")


def as_image(content: bytes, name: str) -> JsonObject | None:
    """Native content, if these are the bytes of an image that models take."""
    if not (found := _IMAGE.match(content)):
        return None
    if len(content) > MOST_IMAGE_BYTES:
        raise Failure("too_large", f"{name} is an image of more than {MOST_IMAGE_BYTES >> 20} MiB. Scale it down.")
    return {"parts": [{"mediaType": f"image/{found.lastgroup}", "raw": b64encode(content).decode()}]}


def text_of(content: bytes) -> str | None:
    """None for a binary file. What is not valid stays in the text as surrogates, so that it is saved as it was."""
    try:
        text = exact_text(content)
    except UnicodeDecodeError:
        return None
    return None if "\0" in text[:8192] else text


def check_fits(old_text: str, added: str, name: str) -> None:
    """Which encoding such a file has cannot be known, and only ASCII is the same in all of them."""
    if not added.isascii() and _STRAY_BYTE.search(old_text):
        raise Failure(
            "not_utf8", f"{name} is not UTF-8, so only ASCII can be written to it. Convert it first, as with iconv."
        )
