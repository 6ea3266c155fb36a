"""Which drafts are shell lines.

Only a `!` that was typed starts one. Pasted text can start with `!` too, as a Markdown image does, and must not run.
So a draft carries that fact with it, and the text alone never decides.
"""

import re
from typing import NamedTuple

_IMAGE = re.compile(r"!\[(?:[^\s\[]|[^\]\n]*\][(\[])")


class Written(NamedTuple):
    text: str = ""
    shell: bool = False
    """The text starts with a `!` that was typed."""


def joined(*pieces: Written) -> Written:
    """Several drafts as one. That is a message, or the lines of a message would run with a shell line before them."""
    filled = [piece for piece in pieces if piece.text]
    return filled[0] if len(filled) == 1 else Written("\n".join(piece.text for piece in filled))


def rewritten(before: Written, text: str) -> Written:
    """A draft after an editor or an undo has replaced its text. A shell line stays one if its first word is intact."""
    same_start = text.startswith("!") and text.split(maxsplit=1)[:1] == before.text.split(maxsplit=1)[:1]
    return Written(text, before.shell and same_start)


def starts_with_image(text: str) -> bool:
    """Whether a draft starts as a Markdown image, which no command does: a shell's `[` has a space after it.

    Such a draft is a message even if its `!` seemed typed, as it does where the terminal does not mark pastes.
    """
    return bool(_IMAGE.match(text))


def holds_several_lines(keys: str) -> bool:
    """Tells a paste from typing where the terminal does not mark pastes: nobody types two lines in one instant."""
    return len(keys.strip().splitlines()) > 1
