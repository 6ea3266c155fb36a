"""The line that a person edits in line mode, and where `berry run` asks a question."""

import asyncio
import signal
from base64 import b64encode
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TextIO

from prompt_toolkit import PromptSession
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.output import DummyOutput, create_output
from prompt_toolkit.output.vt100 import Vt100_Output
from prompt_toolkit.utils import get_cwidth, is_dumb_terminal

from berry_tui.base.failure import Failure
from berry_tui.base.text import well_formed
from berry_tui.front.fatal_signals import before_fatal_signals, in_background
from berry_tui.front.pastes import Folds, clean_paste
from berry_tui.front.shell_lines import Written, rewritten, starts_with_image
from berry_tui.plain.keyboard import LineKeyboard


class LinePrompt:
    def __init__(self, label: Callable[[], str], stream: TextIO, *, commands: Sequence[str] = ()) -> None:
        """`label` gives what stands before the line. A prompt with `commands` takes shell lines too."""
        self._title = ""
        self.on_change: Callable[[], None] = lambda: None
        self.is_private: Callable[[], bool] = lambda: False
        """Whether the line holds a password, and so is neither shown nor kept in the history."""
        self._label = label
        self._stream = stream
        self._takes_shell_lines = bool(commands)
        self._echo = _Echo(stream) if is_dumb_terminal() else None
        self.keyboard = LineKeyboard(marks_pastes=not self._echo, on_return=self._print_the_unprinted)
        self._unprinted: list[str] = []
        """What came while the person's editor or shell had the terminal."""
        output = DummyOutput() if self._echo else create_output(stream)
        if isinstance(output, Vt100_Output):
            output.enable_cpr = False  # Nothing here needs the cursor's row, and not every terminal tells it.
        self._folds = Folds()
        self._line = Written()
        self._cursor_at_key: int | None = None
        """Where the cursor was when the key that is being handled was pressed."""
        self._history_index = 0
        self._shell_lines: dict[str, bool] = {}
        """For each line of the history, whether it was last a shell line."""
        self._session: PromptSession[str] = PromptSession(
            self._shown_label,
            history=_History(lambda: self.is_private()),
            is_password=Condition(lambda: self.is_private()),
            completer=WordCompleter(list(commands), sentence=True),
            complete_while_typing=False,
            enable_open_in_editor=not self._echo,
            enable_suspend=True,
            key_bindings=self._bindings(),
            input=self.keyboard,
            output=output,
        )
        self._session.default_buffer.on_text_changed += self._changed
        self._session.app.key_processor.before_key_press += lambda _: self._note_key(pressed=True)
        self._session.app.key_processor.after_key_press += lambda _: self._note_key(pressed=False)

    @property
    def is_live(self) -> bool:
        return self._session.app.is_running

    @property
    def is_empty(self) -> bool:
        return not self._line.text

    @property
    def written(self) -> Written:
        return Written(well_formed(self._folds.unfold(self._line.text)), self._line.shell)

    async def read(self, draft: Written | None = None) -> Written:
        """The next line. Raises EOFError at ctrl+d, and KeyboardInterrupt at ctrl+c."""
        self._line = Written(self._folds.fold(draft.text), draft.shell) if draft else Written()
        try:
            await self._session.prompt_async(default=self._line.text, pre_run=self._begin)
        finally:
            if self._echo:
                self._echo.end_line()
        self._shell_lines[self._line.text] = self._line.shell
        return self.written

    def _begin(self) -> None:
        """Offer the history at once. prompt-toolkit would load it in a task, after the keys that were typed ahead."""
        buffer, line = self._session.default_buffer, self._line
        cursor, earlier = buffer.cursor_position, buffer.history.get_strings()
        buffer._working_lines.extendleft(reversed(earlier))
        buffer.working_index = self._history_index = len(earlier)
        buffer.cursor_position, self._line = cursor, line
        self.redraw()

    def stop(self) -> None:
        """Make `read` return."""
        if self.is_live:
            self._session.app.exit(result="")

    def redraw(self) -> None:
        self._session.app.invalidate()
        if self._echo and self.is_live:
            text = "*" * len(self._line.text) if self.is_private() else self._line.text.replace("\n", "⏎")
            self._echo.show(self._shown_label() + text)

    def entitle(self, title: str) -> None:
        """Set the terminal's title. An empty one gives the terminal its own back."""
        if title != self._title and not self._echo and not in_background():
            self._title = title
            with suppress(OSError):
                self._session.output.write_raw(f"\x1b]2;{title}\x07")
                self._session.output.flush()

    def copy(self, text: str) -> None:
        """Have the terminal put text on the clipboard."""
        if self._echo:
            raise Failure("usage", "This terminal cannot be asked to copy. /export saves the conversation.")
        self._session.output.write_raw(f"\x1b]52;c;{b64encode(text.encode()).decode()}\x07")
        self._session.output.flush()

    @contextmanager
    def holding_the_terminal(self) -> Iterator[None]:
        """For a series of prompts. The terminal is put back at the end, also if that is a signal."""

        def restore() -> None:
            if not in_background():
                self.keyboard.restore_mode()
                self.entitle("")
                with suppress(OSError):
                    self._session.output.enable_autowrap()
                    self._session.output.disable_bracketed_paste()
                    self._session.app.renderer.reset()

        def continued() -> None:
            """After a stop by a signal, the shell has changed the terminal's mode and written to it."""
            if self.is_live and not self.keyboard.is_lent and not in_background():
                self.keyboard.make_raw()
                self._session.app.renderer.reset()
                self.redraw()

        asyncio.get_running_loop().add_signal_handler(signal.SIGCONT, continued)
        with before_fatal_signals(restore):
            self.keyboard.hold_keys()
            try:
                yield
            finally:
                restore()

    def print_above(self, text: str) -> None:
        """Print lines above the prompt.

        prompt-toolkit's own way takes the terminal out of raw mode and stops it marking pastes, so keys and pastes
        that come while a reply streams would be garbled.
        """
        output = self._session.output
        if self._echo:
            self._echo.print_above(text)
        elif self.keyboard.is_lent:
            self._unprinted.append(text)
        else:
            if self.is_live:
                self._session.app.renderer.erase()
                output.enable_bracketed_paste()
            output.write(f"{text}\n")
            output.flush()
            self.redraw()

    def _print_the_unprinted(self) -> None:
        unprinted, self._unprinted = self._unprinted, []
        for text in unprinted:
            self.print_above(text)

    def _shown_label(self) -> str:
        return "shell › " if self._line.shell else self._label()

    def _bindings(self) -> KeyBindings:
        bindings = KeyBindings()

        @bindings.add(Keys.BracketedPaste)
        def paste(event: KeyPressEvent) -> None:
            event.current_buffer.insert_text(self._folds.fold(clean_paste(event.data)))

        @bindings.add("!")
        def exclaim(event: KeyPressEvent) -> None:
            buffer = event.current_buffer
            buffer.insert_text("!")
            if buffer is self._session.default_buffer and buffer.cursor_position == 1:
                self._line = Written(buffer.text, self._takes_shell_lines)
                self.redraw()

        return bindings

    def _note_key(self, *, pressed: bool) -> None:
        buffer = self._session.default_buffer
        self._cursor_at_key = buffer.cursor_position if pressed else None
        self._history_index = buffer.working_index

    def _changed(self, buffer: Buffer) -> None:
        before, text = self._line, buffer.text
        if self._cursor_at_key is None:  # The person's editor has replaced it.
            self._line = rewritten(before, text)
        elif buffer.working_index != self._history_index:
            self._line = Written(text, self._shell_lines.get(text, False))
        else:
            start_untouched = min(self._cursor_at_key, buffer.cursor_position) > 0 and text.startswith("!")
            self._line = Written(text, before.shell and start_untouched and not starts_with_image(text))
            if self._folds.hidden and (mended := self._with_whole_labels(before.text, buffer.document)):
                buffer.document = mended
        self.redraw()
        self.on_change()

    def _with_whole_labels(self, before: str, after: Document) -> Document | None:
        """An edit that cut into the label of a fold, made again so that it takes or leaves the whole label."""
        start = _same_start(before, after.text)
        kept = _same_start(before[start:][::-1], after.text[start:][::-1])
        end, added = len(before) - kept, after.text[start : len(after.text) - kept]
        last = self._folds.label_around(before, end)[1]
        first = last if start == end else self._folds.label_around(before, start)[0]
        if (first, last) == (start, end):
            return None
        self._line = Written(before, self._line.shell)
        return Document(before[:first] + added + before[last:], first + len(added))


def _same_start(one: str, other: str) -> int:
    """How many characters the two have in common at their start."""
    shorter = min(len(one), len(other))
    return next((index for index in range(shorter) if one[index] != other[index]), shorter)


class _History(InMemoryHistory):
    def __init__(self, is_private: Callable[[], bool]) -> None:
        super().__init__()
        self._is_private = is_private

    def append_string(self, string: str) -> None:
        if not self._is_private():
            super().append_string(string)

    async def load(self) -> AsyncGenerator[str, None]:
        """Nothing, since `LinePrompt` has handed the lines over already."""
        return
        yield


class _Echo:
    """Draws the prompt's line on a terminal that knows no escape sequences."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._shown = ""

    def show(self, line: str) -> None:
        same = _same_start(self._shown, line)
        self._write("\b \b" * get_cwidth(self._shown[same:]) + line[same:])
        self._shown = line

    def print_above(self, text: str) -> None:
        line = self._shown
        self.show("")
        self._write(f"{text}\n")
        self.show(line)

    def end_line(self) -> None:
        self._shown = ""
        self._write("\n")

    def _write(self, text: str) -> None:
        self._stream.write(text)
        self._stream.flush()
