"""The table of keys, and the person's changes to it."""

import re
from collections.abc import Mapping

from textual.events import Key
from textual.keys import Keys

from berry_tui.base.failure import Failure
from berry_tui.base.text import printable

KEYS: dict[str, tuple[str, str]] = {
    "send": ("enter", "Send the message; it steers an agent that is busy"),
    "queue": ("ctrl+q", "Send it when the turn ends"),
    "newline": ("ctrl+j, shift+enter", "Start a new line"),
    "take_back": ("alt+up", "Take back the last waiting message to edit it"),
    "editor": ("ctrl+g", "Edit the draft in $VISUAL or $EDITOR"),
    "interrupt": ("escape", "Interrupt the turn, or go back to the composer"),
    "background": ("ctrl+b", "Let the command that is running go on in the background"),
    "next": ("tab", "Move to a request, the work or a surface"),
    "previous": ("shift+tab", "Move the other way"),
    "tabs": ("ctrl+t", "Give surfaces the whole screen; in a narrow window, show the next tab"),
    "decline": ("ctrl+x", "Decline, cancel, delete or revoke what you are on"),
    "page_up": ("pageup", "Scroll up"),
    "page_down": ("pagedown", "Scroll down"),
    "follow": ("ctrl+end", "Jump to the end of the conversation"),
    "details": ("ctrl+o", "Unfold or fold reasoning and tool calls"),
    "find": ("ctrl+f", "Find in the conversation"),
    "sessions": ("ctrl+s", "Open the overview of all sessions"),
    "inbox": ("ctrl+n", "Open the overview, and there go to the next session that needs you"),
    "run": ("ctrl+r", "Show the path of the run or task that you are on"),
    "mode": ("ctrl+p", "Go to the next mode: auto, ask, accept-edits, read-only"),
    "help": ("f1", "Show keys and commands; so does ? in an empty composer"),
    "clear": ("ctrl+c", "Clear the draft into history; twice quits"),
    "quit": ("ctrl+d", "Quit; work goes on in the background"),
}
"""Each action's usual keys, and what it does."""
FIXED_KEYS = {
    "up, down": "Go through what you wrote before",
    "esc esc": "Edit one of your messages and send it again",
    "ctrl+_, ctrl+y": "Undo and redo in the composer",
    "ctrl+z": "Suspend; the shell's fg comes back",
    "ctrl+l": "Draw the screen again",
    "@file": "Attach a file or an image",
    "!command": "Run a shell line, and share its output with the agent",
}
"""What help lists besides the actions."""

_KEY = re.compile(r"((?:(?:alt|ctrl|shift|super)\+)*)(\w+)")
_SHORT = {"escape": "esc", "pageup": "pgup", "pagedown": "pgdn", "alt+up": "alt+↑"}


class Keymap:
    def __init__(self, changes: Mapping[str, str]) -> None:
        self.keys = {action: _split(keys) for action, (keys, _) in KEYS.items()}
        for action, keys in changes.items():
            if action not in KEYS:
                raise Failure("keys", f"ui.keys has no action {action!r}. The actions are {', '.join(KEYS)}.")
            self.keys[action] = [_checked(action, key) for key in _split(keys)]
        if "background" not in changes:  # People had bound its key to other things before there was such an action.
            taken = {key for action in changes for key in self.keys[action]}
            self.keys["background"] = [key for key in self.keys["background"] if key not in taken]
        self.actions: dict[str, str] = {}
        for action, bound in self.keys.items():
            for key in bound:
                if (other := self.actions.setdefault(key, action)) != action:
                    raise Failure("keys", f"ui.keys gives {key} to both {other} and {action}. Rebind one of them.")

    def label(self, action: str) -> str:
        """The action's first key, as hints write it."""
        key = next(iter(self.keys[action]), f"/{action}")
        return _SHORT.get(key, key)


def typed(event: Key) -> str:
    """The text that a key writes, if any. Textual's `is_printable` is false for joiners and non-ASCII spaces."""
    text = event.character or ""
    return text if text == printable(text) and text not in "\t\n" else ""


def _split(keys: str) -> list[str]:
    return [key.strip().lower() for key in keys.split(",")]


def _checked(action: str, key: str) -> str:
    if match := _KEY.fullmatch(key):
        modifiers, name = sorted(set(match[1].split("+")[:-1])), match[2]
        named = len(name) > 1 and name in {known.value for known in Keys} and name != "space"
        if named or ((len(name) == 1 or name == "space") and set(modifiers) - {"shift"}):
            return "+".join([*modifiers, name])
    raise Failure("keys", f"ui.keys.{action} is {key!r}, which is not a key to bind. Write one like ctrl+b or f2.")
