"""Pastes: telling them from keys in a terminal's input, and keeping a large one out of the way while it is edited."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from berry_tui.base.masking import known_keys
from berry_tui.base.text import printable

START, END = "\x1b[200~", "\x1b[201~"
LONGEST_SHOWN = 10_000
"""A text of more characters is folded. Wrapping and drawing it would make every key slow."""

_EDGE_CHARACTERS = 100
_FULL_READ = 1000
"""A terminal hands over a long paste in pieces of at least this many characters."""
# These patterns are compiled when they are first used, which is not at start-up.
_ONE_KEY = r"(?s)(\x1b\[[0-?]*[@-~]|\x1bO.|\x1b[^\x1b]?)+|."
_LINE_BREAK_AS_KEY = r"\x1b\[(?:106;5u|27;5;106~)"
"""With extended keys on, tmux writes the newlines of a paste as ctrl+j."""
_STRAY_ESCAPE = r"\x1b(?!\[[0-?]*[ -/]?[@-~]|[\]P_][^\x07\x1b\r\n]{0,4096}(?:\x07|\x1b\\)|\\|[()][0-B]|[78=>])"
_LABEL = r"\[… [\d,]+ more characters \(\d+\) …\]"


class Pasted(NamedTuple):
    text: str


class PasteReader:
    """Splits a terminal's input into keys and pastes, however it is cut into pieces.

    No part of a paste may pass for keys, since each of its lines would be sent, and one that starts with `!` run.
    """

    def __init__(self) -> None:
        self._pasted: list[str] | None = None
        self._held = ""
        """Input that only more input explains: the start of a marker, or all since an end that may be a false one."""
        self._silent = False

    @property
    def in_paste(self) -> bool:
        return self._pasted is not None

    def feed(self, data: str) -> Iterator[str | Pasted]:
        if self._silent and self._is_new_input(data):
            self._pasted, self._held = None, ""
        self._silent = False
        yield from self._read(data, more_coming=len(data) >= _FULL_READ or self._held.startswith(END))

    def pause(self) -> Iterator[str | Pasted]:
        """Call it when input has stopped for a moment."""
        yield from self._read("", more_coming=False)
        if not self.in_paste and self._held in ("\x1b", "\x1b["):
            keys, self._held = self._held, ""
            yield keys

    def fall_silent(self) -> Iterator[Pasted]:
        """Give what has come of an unfinished paste. Only the next input tells a lost end from a slow link."""
        self._silent, text, self._pasted = True, "".join(self._pasted or ()), []
        if text:
            yield _pasted(text)

    def _read(self, data: str, *, more_coming: bool) -> Iterator[str | Pasted]:
        text, self._held = self._held + data, ""
        while text:
            if self._pasted is None:
                keys, started, text = text.partition(START)
                if started:
                    self._pasted = []
                else:
                    keys, self._held = _before_part_of(START, keys)
                yield keys
            elif (end := _end_of_paste(text)) < 0:
                body, self._held = _before_part_of(END, text)
                self._pasted.append(body)
                return
            elif more_coming and len(text) > end + len(END):
                self._pasted.append(text[:end])
                self._held = text[end:]
                return
            else:
                whole, self._pasted = "".join([*self._pasted, text[:end]]), None
                text = text[end + len(END) :]
                yield _pasted(whole)

    def _is_new_input(self, data: str) -> bool:
        return data.startswith(START) or (END not in self._held + data and bool(re.fullmatch(_ONE_KEY, data)))


def clean_paste(text: str) -> str:
    """A paste without its escape sequences. An escape that starts none takes no letters with it."""
    return printable(re.sub(_STRAY_ESCAPE, "", text))


def _pasted(text: str) -> Pasted:
    return Pasted(re.sub(_LINE_BREAK_AS_KEY, "\n", text))


def _end_of_paste(text: str) -> int:
    """Where the end marker is, or -1. Pasted text can hold one itself, so the last before another paste counts."""
    if (first := text.find(END)) < 0:
        return -1
    another = text.find(START, first)
    return text.rfind(END, first, another if another >= 0 else len(text))


def _before_part_of(marker: str, text: str) -> tuple[str, str]:
    """Splits off an end of `text` that may be the start of `marker`."""
    cut = text.rfind("\x1b", -len(marker))
    return (text[:cut], text[cut:]) if cut >= 0 and marker.startswith(text[cut:]) else (text, "")


class Folds:
    """The middles of a draft's long texts. A label stands in the draft for each, and is edited as one character."""

    def __init__(self, hidden: dict[str, str] | None = None) -> None:
        self.hidden = hidden or {}
        """Each middle by its label. A change makes a new dictionary, so an unchanged one need not be saved again."""

    def fold(self, text: str) -> str:
        if len(text) <= LONGEST_SHOWN:
            return text
        start, end = _cut_near(text, _EDGE_CHARACTERS), _cut_near(text, len(text) - _EDGE_CHARACTERS)
        label = f"[… {end - start:,} more characters ({len(self.hidden) + 1}) …]"
        self.hidden = self.hidden | {label: text[start:end]}
        return text[:start] + label + text[end:]

    def unfold(self, text: str) -> str:
        return re.sub(_LABEL, lambda label: self.hidden.get(label[0], label[0]), text) if self.hidden else text

    def label_around(self, text: str, position: int) -> tuple[int, int]:
        """Where the label that `position` is inside starts and ends. Outside all labels, `position` twice."""
        spans = (label.span() for label in re.finditer(_LABEL, text) if label[0] in self.hidden)
        return next(((start, end) for start, end in spans if start < position < end), (position, position))


def _cut_near(text: str, position: int) -> int:
    """`position`, or the start of a secret that it is in. One that is cut in two would not be masked on disk."""
    starts = (text.find(key, max(0, position - len(key) + 1), position + len(key) - 1) for key in known_keys())
    return min((start for start in starts if start >= 0), default=position)
