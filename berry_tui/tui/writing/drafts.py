"""What was typed and has not reached the host, kept on disk.

Each terminal writes a file of its own and holds a lock on it. A file that nobody holds was left by a terminal that
ended, and the next one to open the same place takes it over.
"""

import fcntl
import os
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.masking import key_listeners, masked
from berry_tui.base.values import Json
from berry_tui.front.pastes import Folds
from berry_tui.front.shell_lines import Written, joined
from berry_tui.protocol.content import typed_text

Kind = Literal["message", "shell", "snippet"]


class Unsent(msgspec.Struct):
    key: str
    content: Json
    queued: bool = False
    kind: Kind = "message"
    to: str = ""
    quote: str = ""
    """What a comment is about. It goes first, and an `@` in it attaches nothing."""

    @property
    def written(self) -> Written:
        return Written(self.quote + typed_text(self.content), self.kind == "shell")


class Draft(msgspec.Struct):
    text: str = ""
    unsent: list[Unsent] = []
    shell: bool = False
    folds: dict[str, str] = {}
    """What each label in `text` stands for."""

    @property
    def written(self) -> Written:
        return Written(Folds(self.folds).unfold(self.text), self.shell)

    def before(self, other: "Draft") -> "Draft":
        text, shell = joined(self.written, other.written)
        return Draft(text, self.unsent + other.unsent, shell)


def _prefix(place: str) -> str:
    """The start of a place's file names. For a session it is its id and @, which deleting the session looks for."""
    name = os.fsencode(place)
    return f"{zlib.crc32(name):08x}{zlib.adler32(name):08x}@" if "/" in place else f"{place}@"


def cannot_keep(home: Home, error: OSError) -> Failure:
    return Failure("drafts", f"Cannot keep drafts in {home.data / 'drafts'}: {error.strerror}.")


class DraftFile:
    """`place` is a session's id or, for a session that is not stored yet, its folder."""

    def __init__(self, home: Home, place: str) -> None:
        self.place = place
        self._home = home
        self._held: tuple[Path, int] | None = None
        self._length = 0
        self._folds_length = 0
        """How many bytes at the start of the file hold the folds of the saved draft, or 0 if those must be written."""
        self._saved = Draft()
        key_listeners.add(self)

    def keys_changed(self) -> None:
        if self._held:
            self._folds_length = 0
            with suppress(Failure):  # The next key that is pressed reports it.
                self.save(self._saved)

    def save(self, draft: Draft) -> None:
        start = self._folds_length if self._held and draft.folds is self._saved.folds else 0
        self._saved, self._folds_length = draft, 0
        try:
            if not draft.text and not draft.unsent:
                self.discard()
                return
            if not self._held:
                path = self._home.folder("drafts") / f"{_prefix(self.place)}{os.urandom(6).hex()}.json"
                self._held, self._length = (path, os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)), 0
                fcntl.flock(self._held[1], fcntl.LOCK_EX)
            # One write, padded over what was there: a kill finds the old draft or the new one, and it is cheap
            # enough for every key. The folds can be megabytes, so they come first and are skipped while unchanged.
            folds = b"" if start else b'{"folds":%b,' % msgspec.json.encode(masked(draft.folds))
            rest = {"text": draft.text, "shell": draft.shell, "unsent": msgspec.to_builtins(draft.unsent)}
            data = folds + msgspec.json.encode(masked(rest))[1:]
            os.pwrite(self._held[1], data.ljust(self._length - start), start)
            if start + len(data) < self._length:
                os.ftruncate(self._held[1], start + len(data))
            self._length, self._folds_length = start + len(data), start or len(folds)
        except OSError as error:
            raise cannot_keep(self._home, error) from error

    def take_over(self, draft: Draft) -> Draft:
        """Gives the drafts that closed windows left here. They are saved with `draft` before their files go."""
        found = Draft()
        for path in sorted((self._home.data / "drafts").glob(f"{_prefix(self.place)}*.json")):
            with suppress(OSError, msgspec.DecodeError, UnicodeDecodeError), path.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                found = found.before(msgspec.json.decode(file.read(), type=Draft))
                self.save(found.before(draft))
                path.unlink()
        return found

    def discard(self) -> None:
        if self._held:
            self._held[0].unlink(missing_ok=True)
        self.release()

    def release(self) -> None:
        if self._held:
            os.close(self._held[1])
            self._held = None
