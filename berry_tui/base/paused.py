"""Whether the person has paused all unattended work. It is a file, so every process knows, also after a restart."""

from berry_tui.base.files import replace_file
from berry_tui.base.home import Home

PAUSED = "Unattended work is paused. Let it go on with 'berry pause --off'."

_FILE = "paused"


def is_paused(home: Home) -> bool:
    return (home.data / _FILE).exists()


def set_paused(home: Home, paused: bool) -> None:
    if paused:
        replace_file(home.folder() / _FILE, b"")
    else:
        (home.data / _FILE).unlink(missing_ok=True)
