"""What was sent or cleared. Each session's is a file of its own, which goes when the session is deleted."""

import time
from contextlib import suppress
from pathlib import Path

import msgspec

from berry_tui.base.files import replace_file
from berry_tui.base.home import Home
from berry_tui.base.masking import key_listeners, masked
from berry_tui.tui.writing.drafts import cannot_keep

ENTRIES = 1000

_ENCODER = msgspec.json.Encoder()


class History:
    """All sessions' entries, newest last, and a place among them while the person browses."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._entries: list[str] = []
        self._position = 0
        self._written: set[Path] = set()
        key_listeners.add(self)

    def keys_changed(self) -> None:
        """The host may learn of a key only after it has been typed."""
        for path in self._written:
            with suppress(OSError):
                entries = _entries_in(path.read_bytes().splitlines())
                if (hidden := masked(entries)) is not entries:
                    replace_file(path, _ENCODER.encode_lines(hidden))

    def stop_browsing(self) -> None:
        self._entries = []

    def add(self, session: str, text: str) -> None:
        self.stop_browsing()
        if not text.strip():
            return
        path = self._home.folder("drafts") / f"{session}@history.jsonl"
        self._written.add(path)
        try:
            with path.open("ab") as file:
                file.write(_ENCODER.encode_lines([(time.time(), masked(text))]))
        except OSError as error:
            raise cannot_keep(self._home, error) from error

    def step(self, session: str, draft: str, by: int) -> str | None:
        """The entry before or after the one shown. A draft that it replaces becomes an entry."""
        if not self._entries or draft != self._entries[self._position]:
            if by > 0:
                return None
            self.add(session, draft)
            self._entries = [*self._read(), ""]
            self._position = len(self._entries) - (2 if draft.strip() else 1)
        if not 0 <= self._position + by < len(self._entries):
            return None
        self._position += by
        return self._entries[self._position]

    def _read(self) -> list[str]:
        found: list[tuple[float, str]] = []
        with suppress(OSError):
            files = (self._home.data / "drafts").glob("*@history.jsonl")
            for file in sorted(files, key=lambda file: -file.stat().st_mtime):
                found += _entries_in(file.read_bytes().splitlines()[-ENTRIES:])
                if len(found) >= ENTRIES:
                    break
        found.sort(key=lambda entry: entry[0])
        newest_first = dict.fromkeys(text for _, text in reversed(found))
        return list(reversed(newest_first))[-ENTRIES:]


def _entries_in(lines: list[bytes]) -> list[tuple[float, str]]:
    found = []
    for line in lines:
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            found.append(msgspec.json.decode(line, type=tuple[float, str]))
    return found
