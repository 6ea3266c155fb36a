"""The two streams that line mode writes to. They are looked up each time, since a prompt may stand in for them."""

import sys


def to_stdout(text: str) -> None:
    print(text, flush=True)


def to_stderr(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
