"""Line mode's input: pastes told from keys, and the keys that were typed while no prompt was there to take them."""

import sys
import termios
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from tty import CC, IFLAG, LFLAG

from prompt_toolkit.input.typeahead import clear_typeahead, get_typeahead, store_typeahead
from prompt_toolkit.input.vt100 import Vt100Input
from prompt_toolkit.input.vt100_parser import Vt100Parser
from prompt_toolkit.key_binding import KeyPress
from prompt_toolkit.keys import Keys

from berry_tui.front.pastes import Pasted, PasteReader
from berry_tui.front.shell_lines import holds_several_lines

_READ_BYTES = 1 << 16


class LineKeyboard(Vt100Input):
    def __init__(self, *, marks_pastes: bool, on_return: Callable[[], None]) -> None:
        """With `marks_pastes`, the terminal puts markers around a paste while a prompt is shown.

        `on_return` is called when the terminal comes back from the person's editor or shell.
        """
        super().__init__(sys.stdin)
        self.is_lent = False
        self._on_return = on_return
        self._usual_mode = termios.tcgetattr(self.fileno())
        self._marks_pastes = marks_pastes
        self._pastes = PasteReader()
        self._keys: list[KeyPress] = []
        self._parser = Vt100Parser(self._keys.append)

    @contextmanager
    def cooked_mode(self) -> Iterator[None]:
        """The terminal as it was found, for the person's editor or shell. prompt-toolkit would guess at that mode."""
        self.is_lent = True
        self.restore_mode()
        try:
            yield
        finally:
            self.make_raw()
            self.is_lent = False
            self._on_return()

    @contextmanager
    def lent_between_prompts(self) -> Iterator[None]:
        self.restore_mode()
        try:
            yield
        finally:
            self.hold_keys()

    def restore_mode(self) -> None:
        with suppress(termios.error):  # The terminal has been closed.
            termios.tcsetattr(self.fileno(), termios.TCSANOW, self._usual_mode)

    def hold_keys(self) -> None:
        """Between prompts, have the terminal keep keys as they are for the next, and not echo or edit them itself."""
        mode = termios.tcgetattr(self.fileno())
        mode[IFLAG] &= ~termios.ICRNL
        mode[LFLAG] &= ~(termios.ECHO | termios.ICANON | termios.IEXTEN)
        mode[CC][termios.VMIN] = 1
        termios.tcsetattr(self.fileno(), termios.TCSANOW, mode)

    def make_raw(self) -> None:
        """Only for a prompt that is live, whose own end undoes it."""
        self.raw_mode().__enter__()

    def read_keys(self) -> list[KeyPress]:
        return self._read(marked=self._marks_pastes)

    def flush_keys(self) -> list[KeyPress]:
        keys = self._parse(self._pastes.pause(), marked=self._marks_pastes)
        self._parser.flush()
        return keys + self._parse((), marked=True)

    def has_type_ahead(self) -> bool:
        """Whether keys are waiting. They are left for the next prompt."""
        with self.raw_mode():  # Or the terminal would hold back a line that is not finished.
            keys = [*get_typeahead(self), *self._read(marked=False)]
        store_typeahead(self, keys)
        return bool(keys)

    def discard_type_ahead(self) -> None:
        clear_typeahead(self)
        termios.tcflush(self.fileno(), termios.TCIFLUSH)

    def _read(self, *, marked: bool) -> list[KeyPress]:
        data = self.stdin_reader.read(_READ_BYTES)
        return self._parse(self._pastes.feed(data), marked=marked) if data else []

    def _parse(self, pieces: Iterable[str | Pasted], *, marked: bool) -> list[KeyPress]:
        for piece in pieces:
            if isinstance(piece, Pasted):
                self._keys.append(KeyPress(Keys.BracketedPaste, piece.text))
                continue
            start = len(self._keys)
            self._parser.feed(piece)
            if not marked and holds_several_lines(piece):
                pasted_mark = KeyPress(Keys.BracketedPaste, "!")
                self._keys[start:] = [pasted_mark if key.key == "!" else key for key in self._keys[start:]]
        keys, self._keys[:] = list(self._keys), []
        return keys
