"""The two streams that line mode writes to. They are looked up each time, since a prompt may stand in for them."""

import os
import sys

from berry_tui.base.hints import aimed
from berry_tui.base.text import printable


def to_stdout(text: str) -> None:
    print(text, flush=True)


def to_stderr(text: str) -> None:
    try:
        print(text, file=sys.stderr, flush=True)
    except BrokenPipeError:
        # The work goes on when nobody reads its progress any more.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def say_aside(text: str) -> None:
    """Berry's own words, on standard error."""
    to_stderr(printable(aimed(text)))
