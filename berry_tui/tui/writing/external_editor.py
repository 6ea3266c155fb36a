"""The draft in the person's own editor."""

import signal
import tempfile
from pathlib import Path

from textual.app import SuspendNotSupported

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.saved_text import read_saved
from berry_tui.front.editor import LendTerminal, editor_line, run_editor


def edited_outside(draft: str, home: Home, lend_terminal: LendTerminal) -> str:
    editor = editor_line()
    try:
        with tempfile.TemporaryDirectory(dir=home.folder("drafts")) as folder:
            file = Path(folder, "message.md")
            file.write_text(draft, "utf-8")
            status = run_editor(file, lend_terminal)
            text = read_saved(file, errors="replace")
    except (OSError, SuspendNotSupported) as error:
        raise Failure("editor", f"Cannot edit the draft with {editor}: {error}") from error
    if status == -signal.SIGINT:
        return draft
    if status:
        raise Failure("editor", f"{editor} ended with status {status}, so the draft is as it was. Check $EDITOR.")
    return text.rstrip("\n")
