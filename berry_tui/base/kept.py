"""Files that are looked at on every turn, and read again only when they change."""

import os
import stat
import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar, cast

from berry_tui.base.failure import Failure
from berry_tui.base.saved_text import read_saved

MAX_BYTES = 1 << 20
KEPT_FILES = 2048

Parsed = TypeVar("Parsed")


def stamp(path: str) -> object:
    """Equal to an earlier stamp only if the file or folder has not changed since. Take it before reading."""
    try:
        return _stamp_of(os.stat(path))  # noqa: PTH116 - a Path for each would triple the cost of an unchanged build
    except OSError:
        return None


def _stamp_of(status: os.stat_result) -> object:
    # File times move in ticks. Within a tick of the last change, another change could leave the same stamp.
    tick = 20_000_000 if status.st_ctime_ns % 10**9 else 2 * 10**9
    if abs(time.time_ns() - status.st_ctime_ns) < tick:
        return object()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def read_kept(path: str | Path, parse: Callable[[str], Parsed], errors: str = "strict") -> Parsed | None:
    """What `parse` makes of a file's text, or None without the file. `parse` says what is wrong by a ValueError."""
    try:
        status = os.stat(path)  # noqa: PTH116
        if not stat.S_ISREG(status.st_mode):
            return None
        if status.st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB. Shorten it")
        return cast(Parsed, _reader(path, parse, errors).read(_stamp_of(status)))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise Failure("config", f"Cannot read {path}: {error.strerror}. Make it a readable file.") from error
    except UnicodeError:
        raise Failure("config", f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise Failure("config", f"{path} is nested too deeply. Flatten it.") from None
    except ValueError as error:
        raise Failure("config", f"{path}: {error}.") from None


def kept_text(path: str | Path) -> str:
    """A file's text, or "" for anything but a text file of a usual size.

    It is for the files of programs such as Git, which take any bytes. Those that are not valid stay as surrogates.
    """
    with suppress(Failure):
        return read_kept(path, str, "surrogateescape") or ""
    return ""


class _Reader:
    def __init__(self, path: str | Path, parse: Callable[[str], Any], errors: str) -> None:
        self._path = Path(path)
        self._parse = parse
        self._errors = errors
        self._last: tuple[object, str | None, Any] = (None, None, None)

    def read(self, now: object) -> Any:
        then, known, parsed = self._last
        if now != then:
            if "\0" in (text := read_saved(self._path, errors=self._errors)):
                raise UnicodeError
            if text != known:
                parsed = self._parse(text)
            self._last = now, text, parsed
        return parsed


_reader = lru_cache(KEPT_FILES)(_Reader)
