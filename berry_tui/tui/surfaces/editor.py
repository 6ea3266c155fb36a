"""The text and cursor of a field."""

import re
from dataclasses import dataclass

from rich.cells import split_graphemes

from berry_tui.base.values import Json
from berry_tui.protocol.surfaces.catalog import MAX_TEXT

_NEARBY = 32


@dataclass
class Editor:
    text: str
    cursor: int
    value: Json
    """What `text` stands for. When the field holds something else, the publisher has changed it."""

    def insert(self, text: str) -> bool:
        """False when the field cannot hold that much."""
        if len(self.text) + len(text) > MAX_TEXT:
            return False
        self.text = self.text[: self.cursor] + text + self.text[self.cursor :]
        self.cursor += len(text)
        return True

    def key(self, key: str) -> bool:
        """Moves or deletes. False when `key` does neither."""
        if (target := self._target(_DELETES.get(key) or _ALIASES.get(key, key))) is None:
            return False
        if key in _DELETES:
            target, end = sorted((self.cursor, target))
            self.text = self.text[:target] + self.text[end:]
        self.cursor = target
        return True

    def under_cursor(self) -> str:
        following = self.text[self.cursor : self.cursor + _NEARBY]
        return following[: split_graphemes(following)[0][0][1]] if following else ""

    def _target(self, move: str) -> int | None:
        before, after = self.text[: self.cursor], self.text[self.cursor :]
        home, end = before.rfind("\n") + 1, self.cursor + len(after.partition("\n")[0])
        match move:
            case "left":
                near = before[-_NEARBY:]
                return self.cursor - len(near) + split_graphemes(near)[0][-1][0] if near else 0
            case "right":
                return self.cursor + len(self.under_cursor())
            case "home":
                return home
            case "end":
                return end
            case "ctrl+left":
                return self.cursor - len(re.findall(r"\A\s*\S*", before[::-1])[0])
            case "ctrl+right":
                return self.cursor + len(re.findall(r"\A\s*\S*", after)[0])
            case "up" if home:
                return min(before.rfind("\n", 0, home - 1) + 1 + self.cursor - home, home - 1)
            case "down" if "\n" in after:
                return end + 1 + min(self.cursor - home, len(self.text[end + 1 :].partition("\n")[0]))
        return None


_ALIASES = {"ctrl+a": "home", "ctrl+e": "end", "alt+left": "ctrl+left", "alt+right": "ctrl+right"}
_DELETES = {"backspace": "left", "delete": "right", "ctrl+w": "ctrl+left", "ctrl+u": "home", "ctrl+k": "end"}
