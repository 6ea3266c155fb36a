"""From the terminal's input to Textual's events.

Textual's own parser gives up on a sequence after 32 characters, types out the sequences that it does not know, and
takes an escape sequence in a paste for keys.
"""

import re
from collections.abc import Container, Iterable, Iterator

from textual import events, messages
from textual.message import Message

from berry_tui.front.pastes import Pasted, PasteReader
from berry_tui.front.shell_lines import holds_several_lines
from berry_tui.tui.internals import SequenceTables

_WHOLE = re.compile(
    r"""\x1b\[ (?: M... | \[[A-E] | \d+\$ | [0-?]*+[ -/]*+[@-~] )  # An old mouse, the Linux console, rxvt, and all else
      | \x1bO[ -~]
      | \x1b (?: \]\d | P[\d>!] ) [^\x07\x1b]*+ (?: \x07 | \x1b\\ )  # The late answer to another program's question
      | \x1b[^\x1b]  # Alt and a key
      | .""",
    re.VERBOSE | re.DOTALL,
)
_UNFINISHED = re.compile(r"\x1b(?:\[(?!\d+\$)[0-?]*[ -/]*|\[\[|\[M.{0,2}|[OP\]]|(?:\]\d|P[\d>!])[^\x07\x1b]*\x1b?)?\Z")
_KEY_REPORT_SO_FAR = re.compile(r"\x1b\[[0-?]+\Z")
_LEADING_MARK = re.compile(r"(?<![^\r\n])!")
_SYNC_SUPPORTED = re.compile(r"\x1b\[\?2026;[1-4]\$y")


class InputParser:
    def __init__(self, bound: Container[str] = ()) -> None:
        """`bound` holds the names of the keys that do something."""
        self._bound = bound
        self._pastes = PasteReader()
        self._tables = SequenceTables()
        self._unfinished = ""

    @property
    def in_paste(self) -> bool:
        return self._pastes.in_paste

    def feed(self, data: str) -> Iterator[Message]:
        return self._messages(self._pastes.feed(data))

    def pause(self) -> Iterator[Message]:
        """Call it when input has stopped for a moment. Only that tells the Escape key from the start of a sequence."""
        yield from self._messages(self._pastes.pause())
        if not _KEY_REPORT_SO_FAR.match(self._unfinished):  # No key sends just that, so a slow link has the rest.
            yield from self._keys("", complete=True)

    def fall_silent(self) -> Iterator[Message]:
        return self._messages(self._pastes.fall_silent())

    def _messages(self, pieces: Iterable[str | Pasted]) -> Iterator[Message]:
        for piece in pieces:
            if isinstance(piece, Pasted):
                yield from self._keys("", complete=True)
                yield events.Paste(piece.text)
            elif "!" in piece and not self._unfinished and holds_several_lines(piece):
                # The terminal has not marked this paste, and no `!` in it may start a shell line.
                first, *rest = _LEADING_MARK.split(piece)
                yield from self._keys(first, complete=False)
                for keys in rest:
                    yield events.Paste("!")
                    yield from self._keys(keys, complete=False)
            else:
                yield from self._keys(piece, complete=False)

    def _keys(self, data: str, *, complete: bool) -> Iterator[Message]:
        text, self._unfinished = self._unfinished + data, ""
        if not complete and (start := _UNFINISHED.search(text)):
            text, self._unfinished = text[: start.start()], start[0]
        for found in _WHOLE.finditer(text):
            yield from self._events(found[0])

    def _events(self, sequence: str) -> Iterator[Message]:
        if len(sequence) <= 2:
            yield from self._plain_keys(sequence)
            return
        from berry_tui.tui.key_reports import read_report

        if sequence in ("\x1b[I", "\x1b[O"):
            yield events.AppFocus() if sequence == "\x1b[I" else events.AppBlur()
        elif report := read_report(sequence):
            if report.name in self._bound and "+" in report.name:
                yield events.Key(report.name, None)
            else:
                yield from self._plain_keys(report.plain)
        elif mouse := self._tables.parse_mouse_code(sequence):
            yield mouse
        elif _SYNC_SUPPORTED.fullmatch(sequence):
            yield messages.TerminalSupportsSynchronizedOutput()
        else:
            yield from self._tables.keys(sequence)

    def _plain_keys(self, plain: str) -> Iterator[events.Key]:
        if len(plain) == 1 or not plain.startswith("\x1b"):
            for character in plain:
                yield from self._tables.keys(character)
        elif len(plain) > 2:
            yield from self._tables.keys(plain)
        else:
            alone = self._tables.keys(plain[1])
            name = f"alt+shift+{plain[1].lower()}" if plain[1].isupper() else f"alt+{alone[0].key}"
            # An unbound one acts as the key alone, since it may be an escape that was followed quickly by that key.
            yield from [events.Key(name, None)] if name in self._bound else self._tables.keys(plain) or alone
