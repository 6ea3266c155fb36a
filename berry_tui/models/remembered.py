"""The model that new sessions use: the one last chosen, or the configured default if that was set since."""

from contextlib import suppress

import msgspec
from msgspec import Struct

from berry_tui.base.failure import Failure
from berry_tui.base.files import replace_file
from berry_tui.base.home import Home

_FILE = "model.json"


class _Choice(Struct):
    name: str
    default: str
    """The configured default when the choice was made, to tell which of the two was set later."""


def remember(home: Home, name: str, default: str) -> None:
    path = home.folder() / _FILE
    try:
        replace_file(path, msgspec.json.encode(_Choice(name, default)))
    except OSError as error:
        raise Failure("home", f"Cannot save the choice of model in {path}: {error.strerror}.") from error


def usual_model(home: Home, default: str) -> str:
    path = home.data / _FILE
    try:
        choice = msgspec.json.decode(path.read_bytes(), type=_Choice)
    except (OSError, ValueError):
        return default
    if default in ("", choice.default):
        return choice.name
    # Forgotten, or it would come back when the default is changed back.
    with suppress(OSError):
        path.unlink()
    return default
