"""Text that is piped into a command, whether as one input or as a chat's lines."""

import re
import sys

from berry_tui.base.failure import Failure
from berry_tui.base.limits import MAX_PAYLOAD_BYTES
from berry_tui.base.saved_text import decoded


def piped_text() -> str:
    """All of standard input, or nothing if that is a terminal."""
    data = b"" if sys.stdin.isatty() else sys.stdin.buffer.read(MAX_PAYLOAD_BYTES + 1)
    return checked_input(decoded(data, "replace"), len(data))


def checked_input(text: str, size: int) -> str:
    if size > MAX_PAYLOAD_BYTES:
        raise Failure(
            "too_large", f"The piped input is over {MAX_PAYLOAD_BYTES >> 20} MiB. Pass a part, or a file's path."
        )
    if re.match(r"\0?(?:[^\0]\0){4}", text):  # UTF-16 without its mark, or UTF-32.
        raise Failure("usage", "The piped input is not UTF-8 text. Convert it first, as with 'iconv -f UTF-16'.")
    return text.rstrip("\n")
