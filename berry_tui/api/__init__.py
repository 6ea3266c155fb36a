"""Berry from Python: `from berry_tui.api import open_runtime`. Each name is imported when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from berry_tui.api.functions import tool
    from berry_tui.api.handles import Chat, Run, Turn
    from berry_tui.api.runtime import Runtime, open_runtime
    from berry_tui.base.failure import Failure
    from berry_tui.protocol import events

__all__ = ["Chat", "Failure", "Run", "Runtime", "Turn", "events", "open_runtime", "tool"]

_MODULES = {
    "tool": "api.functions",
    **dict.fromkeys(("Chat", "Run", "Turn"), "api.handles"),
    **dict.fromkeys(("Runtime", "open_runtime"), "api.runtime"),
    "Failure": "base.failure",
}


def __getattr__(name: str) -> object:
    if name == "events":
        return import_module("berry_tui.protocol.events")
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"berry_tui.{_MODULES[name]}"), name)
