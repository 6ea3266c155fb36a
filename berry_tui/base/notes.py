"""The notes that an agent keeps between sessions: one Markdown file for the person, and one for each folder.

They lie in Berry's own folders, so that neither a clone nor a command can plant one.
"""

import fcntl
import os
import re
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

from berry_tui.base.failure import Failure
from berry_tui.base.files import rewrite_file
from berry_tui.base.home import Home
from berry_tui.base.kept import read_kept
from berry_tui.base.saved_text import exact_text, saved_like
from berry_tui.base.text import one_line

MOST_CHARACTERS = 10_000
"""An agent adds no note to a file beyond this. The person may."""

_SOURCE = re.compile(r" \(from (?:(?! \(from ).)*, \d{4}-\d\d-\d\d\)$")


def persons_notes(home: Home) -> Path:
    return home.settings / "memory.md"


def folders_notes(home: Home, folder: str) -> Path:
    real = os.path.realpath(folder)
    name = re.sub(r"[^A-Za-z0-9_-]+", "-", Path(real).name)[:40].strip("-") or "folder"
    return home.data / "memory" / f"{name}-{blake2b(os.fsencode(real), digest_size=6).hexdigest()}.md"


def read_notes(file: Path) -> str:
    return read_kept(file, str.strip) or ""


def make_notes(home: Home, file: Path) -> None:
    """Make an empty file that only the person can read, if there is none."""
    home.folder("memory")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        if not file.exists():
            file.touch(0o600)
    except OSError as error:
        raise Failure("file_error", f"Cannot make {file}: {error.strerror}.") from error


def move_notes(home: Home, old_folder: str, new_folder: str) -> None:
    """A folder that has moved takes its notes along, unless there are some for its new place."""
    old, new = folders_notes(home, old_folder), folders_notes(home, new_folder)
    with suppress(OSError):
        if not (Path(old_folder).exists() or (new.exists() and new.stat().st_size)):
            old.rename(new)


def words_of(line: str) -> str:
    """A note without its list mark and its source."""
    return _SOURCE.sub("", line.strip()).removeprefix("- ")


def note_with(file: Path, words: str) -> str:
    """The one line that is these words, or else has them."""
    wanted, lines = words_of(words).casefold(), dict.fromkeys(read_notes(file).split("\n"))
    found = [line for line in lines if words_of(line).casefold() == wanted]
    found = found[:1] or [line for line in lines if wanted in line.casefold()]
    if len(found) != 1 or not wanted:
        fix = "Give more of its words." if found else "Give its words exactly, and `everywhere` if it is one of those."
        raise Failure("no_match", f"{len(found) or 'No'} notes have {one_line(words, 80)!r}. {fix}")
    return found[0]


def change_notes(home: Home, file: Path, added: str, removed: str) -> None:
    """Remove a line, and add one unless its words are there. All else stays as the person saved it."""
    make_notes(home, file)
    lock = os.open(home.folder("memory"), os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        read_notes(file)  # It says what is wrong with a file that cannot be read.
        text = exact_text(saved := file.read_bytes())
        ending = "\r\n" if "\r\n" in text else "\n"
        lines = [line for line in re.findall(r"[^\r\n]*(?:\r\n?|\n|\Z)", text) if line]
        lines = [line for line in lines if not removed or line.strip() != removed.strip()]
        if added and words_of(added) not in map(words_of, lines):
            lines += [ending] * bool(lines and lines[-1][-1] not in "\r\n") + [added + ending]
        changed = "".join(lines)
        if len(changed) > max(MOST_CHARACTERS, len(text)):
            raise Failure("too_large", f"The notes would pass {MOST_CHARACTERS:,} characters. First remove some.")
        rewrite_file(file.resolve(), saved_like(saved, changed))
    except OSError as error:
        raise Failure("file_error", f"Cannot write {file}: {error.strerror}.") from error
    finally:
        os.close(lock)
