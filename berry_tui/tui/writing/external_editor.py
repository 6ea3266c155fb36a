"""The draft in the person's own editor."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from textual.app import SuspendNotSupported

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home


def edited_outside(draft: str, home: Home, lend_terminal: Callable[[], AbstractContextManager[None]]) -> str:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    # The terminal sends ctrl+c and ctrl+\ to both programs. They are for the editor, which would inherit SIG_IGN.
    usual = {number: signal.signal(number, lambda *_: None) for number in (signal.SIGINT, signal.SIGQUIT)}
    try:
        with tempfile.TemporaryDirectory(dir=home.folder("drafts")) as folder:
            file = Path(folder, "message.md")
            file.write_text(draft, "utf-8")
            with lend_terminal():
                # As with git, the variable is a shell line, so that it can hold options.
                status = subprocess.run(["/bin/sh", "-c", f'{editor} "$1"', "sh", file], check=False).returncode
            text = file.read_text("utf-8-sig", "replace")
    except (OSError, SuspendNotSupported) as error:
        raise Failure("editor", f"Cannot edit the draft with {editor}: {error}") from error
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
    if status == -signal.SIGINT:
        return draft
    if status:
        raise Failure("editor", f"{editor} ended with status {status}, so the draft is as it was. Check $EDITOR.")
    return text.rstrip("\n")
