"""Running the person's own editor in the terminal."""

import os
import signal
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

LendTerminal = Callable[[], AbstractContextManager[None]]


def editor_line() -> str:
    return os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"


def run_editor(file: Path, lend_terminal: LendTerminal) -> int:
    """Gives the editor's exit status."""
    import subprocess

    # The terminal sends ctrl+c and ctrl+\ to both programs. They are for the editor, which would inherit SIG_IGN.
    usual = {number: signal.signal(number, lambda *_: None) for number in (signal.SIGINT, signal.SIGQUIT)}
    try:
        with lend_terminal():
            # As with git, the variable is a shell line, so that it can hold options.
            return subprocess.run(["/bin/sh", "-c", f'{editor_line()} "$1"', "sh", file], check=False).returncode
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
