"""What was sent or cleared. Each session's is a file of its own, which goes when the session is deleted."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from berry_tui.base.files import replace_file
from berry_tui.base.home import Home
from berry_tui.base.masking import key_listeners, masked
from berry_tui.tui.writing.drafts import cannot_keep

ENTRIES = 1000

_ENCODER = msgspec.json.Encoder()


class _Entry(NamedTuple):
    at: float
    text: str
    shell: bool = False


class InputHistory:
    """All sessions' entries, newest last, and a place among them while the person browses."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._entries: list[_Entry] = []
        self._position = 0
        self._written: set[Path] = set()
        key_listeners.add(self)

    @property
    def is_on_shell_line(self) -> bool:
        """Whether the entry that `step` gave last was typed as a shell line."""
        return self._entries[self._position].shell

    def keys_changed(self) -> None:
        """Mask the files again, since the host may learn of a secret only after it has been typed."""
        for path in self._written:
            with suppress(OSError):
                entries = _entries_in(path.read_bytes().splitlines())
                if (hidden := [entry._replace(text=masked(entry.text)) for entry in entries]) != entries:
                    replace_file(path, _ENCODER.encode_lines(hidden))

    def stop_browsing(self) -> None:
        self._entries = []

    def add(self, session: str, text: str, *, shell: bool = False) -> None:
        self.stop_browsing()
        if not text.strip():
            return
        path = self._home.folder("drafts") / f"{session}@history.jsonl"
        self._written.add(path)
        try:
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab") as file:
                file.write(_ENCODER.encode_lines([_Entry(time.time(), masked(text), shell)]))
        except OSError as error:
            raise cannot_keep(self._home, error) from error

    def step(self, session: str, draft: str, by: int, *, shell: bool = False) -> str | None:
        """The entry before or after the one shown. A draft that it replaces becomes an entry."""
        if not self._entries or draft != self._entries[self._position].text:
            if by > 0:
                return None
            self.add(session, draft, shell=shell)
            self._entries = [*self._read(), _Entry(0, "")]
            self._position = len(self._entries) - (2 if draft.strip() else 1)
        if not 0 <= self._position + by < len(self._entries):
            return None
        self._position += by
        return self._entries[self._position].text

    def _read(self) -> list[_Entry]:
        found: list[_Entry] = []
        with suppress(OSError):
            files = (self._home.data / "drafts").glob("*@history.jsonl")
            for file in sorted(files, key=lambda file: -file.stat().st_mtime):
                found += _entries_in(file.read_bytes().splitlines()[-ENTRIES:])
                if len(found) >= ENTRIES:
                    break
        latest = {entry.text: entry for entry in sorted(found, key=lambda entry: entry.at)}
        return sorted(latest.values(), key=lambda entry: entry.at)[-ENTRIES:]


def _entries_in(lines: list[bytes]) -> list[_Entry]:
    found = []
    for line in lines:
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            found.append(msgspec.json.decode(line, type=_Entry))
    return found
