"""The two streams that line mode writes to. They are looked up each time, since a prompt may stand in for them."""

import os
import sys


def to_stdout(text: str) -> None:
    print(text, flush=True)


def to_stderr(text: str) -> None:
    try:
        print(text, file=sys.stderr, flush=True)
    except BrokenPipeError:
        # The work goes on when nobody reads its progress any more.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
