"""Line mode as the /commands see it."""

from collections.abc import Sequence

from berry_tui.base.text import printable
from berry_tui.front.text_front_end import TextFrontEnd
from berry_tui.plain.printer import Write
from berry_tui.protocol.follower import Follower


class Lines(TextFrontEnd):
    """`handle` raises EOFError at /quit, as the end of input does."""

    def __init__(self, follower: Follower, write: Write, *, typed: bool = False) -> None:
        super().__init__(follower, typed=typed)
        self.own = {"/quit": _quit}
        self.next_draft = ""
        """What the next prompt starts with."""
        self._write = write

    def write(self, lines: Sequence[str]) -> None:
        self._write(printable("\n".join(lines)))

    def say(self, text: str) -> None:
        self.write([f"· {text}"])

    def draft(self, text: str) -> None:
        self.next_draft = printable(text)


def _quit(_: str) -> bool:
    raise EOFError
