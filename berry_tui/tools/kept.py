"""Small files that are looked at on every turn, and read again only when they change."""

import os
import stat
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar, cast

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home

MAX_BYTES = 1 << 20

Parsed = TypeVar("Parsed")


def read_kept(path: str | Path, parse: Callable[[str], Parsed]) -> Parsed | None:
    """What `parse` makes of a file's text, or None without the file. `parse` says what is wrong by a ValueError."""
    try:
        status = os.stat(path)  # noqa: PTH116 - Paths cost more than the call itself.
        if not stat.S_ISREG(status.st_mode):
            return None
        if status.st_size > MAX_BYTES:
            raise ValueError("it is larger than 1 MiB. Shorten it")
        return cast(Parsed, _parsed(path, parse, status.st_ino, status.st_size, status.st_ctime_ns))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise Failure("config", f"Cannot read {path}: {error.strerror}. Make it a readable file.") from error
    except UnicodeDecodeError:
        raise Failure("config", f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise Failure("config", f"{path} is nested too deeply. Flatten it.") from None
    except ValueError as error:
        raise Failure("config", f"{path}: {error}.") from None


@lru_cache(maxsize=2048)
def _parsed(path: str | Path, parse: Callable[[str], Any], *stamp: int) -> Any:
    return parse(Path(path).read_text("utf-8-sig"))


def names_in(folder: str | Path) -> list[str]:
    """Sorted, without the hidden ones. A folder that is not there holds none."""
    try:
        return sorted(name for name in os.listdir(folder) if name[0] != ".")  # noqa: PTH208
    except OSError:
        return []


def plugins(home: Home) -> list[Path]:
    return [home.settings / "plugins" / name for name in names_in(home.settings / "plugins")]
