"""The draft in the person's own editor."""

import os
import subprocess
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from textual.app import SuspendNotSupported

from berry_tui.base.failure import Failure

if TYPE_CHECKING:
    from berry_tui.tui.app import ChatApp


def edit_draft(chat: "ChatApp") -> None:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    try:
        with tempfile.TemporaryDirectory(dir=chat.home.folder("drafts")) as folder:
            file = Path(folder, "message.md")
            file.write_text(chat.composer.text, "utf-8")
            with chat.suspend():
                # As with git, the variable is a shell line, so that it can hold options.
                status = subprocess.run(["/bin/sh", "-c", f'{editor} "$1"', "sh", file], check=False).returncode
            text = file.read_text("utf-8-sig", "replace")
    except (OSError, SuspendNotSupported) as error:
        raise Failure("editor", f"Cannot edit the draft with {editor}: {error}") from error
    if status:
        raise Failure("editor", f"{editor} ended with status {status}, so the draft is as it was. Check $EDITOR.")
    chat.composer.put(text.rstrip("\n"))
    chat.draft_changed()
