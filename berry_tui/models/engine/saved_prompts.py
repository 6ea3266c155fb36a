"""What a model has made of its instructions, kept on disk so that the next start need not read them again.

A file is named MODEL-PROMPT-CHECKSUM. A changed model or engine has another name, and a damaged file is removed.
"""

import secrets
import time
import zlib
from contextlib import suppress
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

MOST_FILES = 8
MOST_BYTES = 1 << 30
_ABANDONED_SECONDS = 3600


def _digest(value: object) -> str:
    return sha256(repr(value).encode()).hexdigest()[:24]


def _checksum(path: Path) -> str:
    value = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            value = zlib.crc32(block, value)
    return f"{value:08x}"


def _newest_first(paths: list[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: -path.stat().st_mtime_ns)


class SavedPrompts:
    """Those of one model file, as it is now. The methods block, and may raise `OSError`."""

    def __init__(self, folder: Path, model: Path, settings: object) -> None:
        """`settings` holds whatever else decides what the engine computes."""
        self._folder = folder
        stat = model.stat()
        self._model = _digest((str(model), stat.st_ino, stat.st_size, stat.st_mtime_ns, version("xllamacpp"), settings))

    def has(self, tokens: list[int]) -> bool:
        return any(self._folder.glob(f"{self._model}-{_digest(tokens)}-*"))

    def best_for(self, tokens: list[int]) -> str:
        """The name of a sound file of these tokens, or else of the newest, which may at least begin alike; or ""."""
        own = _newest_first(list(self._folder.glob(f"{self._model}-*")))
        for path in sorted(own, key=lambda path: _digest(tokens) not in path.name):
            if path.name.endswith(f"-{_checksum(path)}"):
                path.touch()
                return path.name
            path.unlink()
        return ""

    def begin(self) -> str:
        """The name of a new, private file for the engine to write."""
        path = self._folder / f"{secrets.token_hex(8)}.part"
        path.touch(0o600)
        return path.name

    def keep(self, name: str, tokens: list[int]) -> None:
        """Give a written file its lasting name, and remove those that were used longest ago."""
        path = self._folder / name
        if path.stat().st_size > MOST_BYTES:
            return
        path.rename(self._folder / f"{self._model}-{_digest(tokens)}-{_checksum(path)}")
        size = 0
        for count, path in enumerate(_newest_first(list(self._folder.glob("*-*-*")))):
            size += path.stat().st_size
            if count >= MOST_FILES or size > MOST_BYTES:
                path.unlink()
        for path in self._folder.glob("*.part"):
            if path.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                path.unlink()

    def discard(self, name: str) -> None:
        with suppress(OSError):
            (self._folder / name).unlink()
