"""Textual's way to the terminal, on the event loop.

Textual's own driver has a thread for reading and one for writing. They make every key and frame wait for the
interpreter's lock, and wake ten times a second when there is nothing to do.
"""

import asyncio
import os
import signal
from codecs import getincrementaldecoder
from collections.abc import Container, Iterable
from contextlib import suppress
from typing import Any

from textual import constants, events
from textual.app import App, SuspendNotSupported
from textual.driver import Driver
from textual.geometry import Size
from textual.message import Message

from berry_tui.tui.first_prompt import FirstPrompt, marked
from berry_tui.tui.input import InputParser
from berry_tui.tui.terminal import INPUT, size, write

PASTE_SILENCE_SECONDS = 1
_FRAME_START, _FRAME_END = "\x1b[?2026h", "\x1b[?2026l"
_POINTER, _USUAL_POINTER = "\x1b]22;", "\x1b]22;\x07"


def suspend(app: App[Any], target: int = 0) -> None:
    """Stop until the shell's `fg`. The `target` 0 is the whole job, as with the terminal's own ctrl+z.

    Where there is no shell that could continue it, the system ignores the signal and the chat goes on.
    """
    with suppress(SuspendNotSupported), app.suspend():
        os.kill(target, signal.SIGTSTP)


class LoopDriver(Driver):
    def __init__(self, app: App[Any], *, prompt: FirstPrompt, bound: Container[str], **options: Any) -> None:
        """It takes over from `prompt`. `bound` holds the names of the keys that do something."""
        super().__init__(app, **options)
        self._prompt, self._terminal, self._bound = prompt, prompt.terminal, bound
        self._parser = InputParser(bound)
        self._decode = getincrementaldecoder("utf-8")("replace").decode
        self._silence: asyncio.TimerHandle | None = None
        self._frame: list[str] = []
        self._pointer_changed = False
        self._handlers = {
            signal.SIGWINCH: self._send_size,
            signal.SIGTSTP: lambda: suspend(app, os.getpid()),
            signal.SIGCONT: self._take_again,
        }

    @property
    def can_suspend(self) -> bool:
        return True

    def start_application_mode(self) -> None:
        early = self._prompt.hand_over() if self._terminal.is_taken else marked(self._terminal.take())
        self._terminal.ask_for_reports()
        if os.environ.get("TERM_PROGRAM") != "Apple_Terminal":  # It would print the end of the question.
            write("\x1b[?2026$p")  # Can it draw a frame at once?
        for number, handler in self._handlers.items():
            self._loop.add_signal_handler(number, handler)
        self._send_size()
        self._loop.add_reader(INPUT, self._read)
        self._take(early)

    def disable_input(self) -> None:
        self._loop.remove_reader(INPUT)

    def stop_application_mode(self) -> None:
        self.disable_input()
        for number in self._handlers:
            self._loop.remove_signal_handler(number)
        if self._pointer_changed:
            write(_USUAL_POINTER)
        self._terminal.give_back()
        self._parser = InputParser(self._bound)  # The rest of what it holds has been discarded.

    def send_message(self, message: Message) -> None:
        self._app.post_message(message)

    def write(self, data: str) -> None:
        self._pointer_changed |= data.startswith(_POINTER)
        self._frame.append(data)
        if self._frame[0] != _FRAME_START or data == _FRAME_END:
            frame, self._frame = self._frame, []
            if self._terminal.is_taken:
                write("".join(frame))

    def _send_size(self) -> None:
        now = Size(*size())
        self.send_message(events.Resize(now, now))

    def _take_again(self) -> None:
        """After SIGSTOP, which cannot be caught, the shell has changed the terminal's mode and drawn on the screen."""
        with self._app.suspend():
            pass

    def _read(self) -> None:
        try:
            data = os.read(INPUT, 1 << 16)
        except BlockingIOError:  # Another program has left the terminal non-blocking, and took the input.
            return
        except OSError:
            data = b""
        if data:
            self._take(data)
        else:  # The terminal has been closed.
            self.disable_input()
            self._app.exit()

    def _take(self, data: bytes) -> None:
        if text := self._decode(data):
            self._post(self._parser.feed(text))
        if self._silence:
            self._silence.cancel()
        self._silence = self._loop.call_later(constants.ESCAPE_DELAY, self._after_input)

    def _after_input(self) -> None:
        self._post(self._parser.pause())
        if self._parser.in_paste:
            self._silence = self._loop.call_later(PASTE_SILENCE_SECONDS, self._after_silence)

    def _after_silence(self) -> None:
        if self._parser.in_paste:
            self._post(self._parser.fall_silent())

    def _post(self, messages: Iterable[Message]) -> None:
        for message in messages:
            self.process_message(message)
