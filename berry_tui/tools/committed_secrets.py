"""Keeping what Git has stored of a secret or denied file, such as a committed `.env`, out of a command's output."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path

from berry_tui.base.failure import Failure
from berry_tui.tools.private import has_secret_name
from berry_tui.tools.rules import denies
from berry_tui.tools.tool import ToolContext
from berry_tui.tools.workspace import Guard

HIDDEN = b"[the lines of a secret or denied file, hidden by Berry]\n"

_LONGEST_HEADER = 8192
_LONGEST_NAME = 500
_COLOUR = re.compile(rb"\x1b(?:\[[\d;]{0,40}m|\[?[\d;]{0,40}\Z)")
_HEADER = re.compile(rb"([|\\/ ]{0,200})diff --(?:git|cc|combined) (.+)")
_NEXT_NAME = re.compile(r'(?:^| )"?[a-z]/')
_ABOUT_THE_FILE = (b"index ", b"new ", b"old ", b"deleted ", b"similarity ", b"dissimilarity ", b"rename ", b"copy ")
_IN_A_HUNK = b" +-@\\"
_BY_WORDS = re.compile(r"--(?:word-diff|color-words)")
_AFTER_A_DIFF = (b"diff --", b"commit ")
_PIECES = re.compile(rb"[^\n]*\n|[^\n]+")
_GIT_GREP = re.compile(r"\bgit\b[^|;&\n]{0,1000}\sgrep\s")
_REVISION = re.compile(r"[^\s:]+:")
_AFTER_A_NAME = re.compile(r"[:=\0-]")


def is_withheld(context: ToolContext, path: str) -> bool:
    """For a path in the workspace's repository, which need not exist any more."""
    if has_secret_name(path):
        return True
    with suppress(Failure, OSError, ValueError):
        return bool(context.scope.policy.deny) and denies(guard := Guard.of(context), "files.read", guard.locate(path))
    return False


def output_filter(context: ToolContext, command: str, folder: Path) -> Callable[[bytes], bytes]:
    """For the output of a command that runs in `folder`, piece by piece."""
    withholds = partial(is_withheld, context)
    diffs = DiffFilter(withholds, command)
    if not _GIT_GREP.search(command):
        return diffs.feed
    inside = os.path.relpath(folder, context.scope.folder)  # A diff names files from the top, and a search from here.
    matches = MatchFilter(lambda name: withholds(f"{inside}/{name}"), folder, in_index="--cached" in command)
    return lambda data: matches.feed(diffs.feed(data))


class DiffFilter:
    """Replaces the hunks of secret files in a stream. It holds back only the first bytes of a line in such a diff."""

    def __init__(self, withholds: Callable[[str], bool], command: str = "") -> None:
        self._withholds = withholds
        self._ends = _AFTER_A_DIFF if _BY_WORDS.search(command) else ()
        """The lines of a diff by words have no sign, so all is left out up to a line that starts like this."""
        self._line = b""
        """The start of the line that is not finished."""
        self._margin: int | None = None
        """In a secret file's diff, the width of what `--graph` draws before each line."""
        self._drops: bool | None = None
        """There, whether the unfinished line is left out, once that is known."""
        self._has_told = False

    def feed(self, data: bytes) -> bytes:
        if self._margin is None and b"diff --" not in self._line + data:
            self._line = (self._line + data).rpartition(b"\n")[2][:_LONGEST_HEADER]
            return data
        return b"".join(map(self._take, _PIECES.findall(data)))

    def _take(self, piece: bytes) -> bytes:
        held, self._line = self._line, (self._line + piece)[:_LONGEST_HEADER]
        is_whole, shown = piece.endswith(b"\n"), b"" if self._drops else piece
        if self._margin is not None and self._drops is None:
            text = _COLOUR.sub(b"", self._line)[self._margin :]
            kept = (*(() if self._has_told and self._ends else _ABOUT_THE_FILE), *self._ends)
            if not is_whole and any(word.startswith(text) for word in kept):
                return b""
            self._drops = not text.startswith(kept) if self._ends else bool(text) and text[0] in _IN_A_HUNK
            shown = HIDDEN * (not self._has_told) if self._drops else held + piece
            self._has_told |= self._drops
            if not (self._drops or text.startswith(_ABOUT_THE_FILE)):
                self._margin = None
        if is_whole:
            if not self._drops and b"diff --" in self._line:
                self._notice(_COLOUR.sub(b"", self._line).rstrip())
            self._line, self._drops = b"", None
        return shown

    def _notice(self, line: bytes) -> None:
        if header := _HEADER.fullmatch(line):
            text = header[2].decode(errors="replace")
            names = {name.strip('"') for name in (*_NEXT_NAME.split(text), *text.split(" ")[-1:])}
            if any(map(self._withholds, filter(None, names))):
                self._margin, self._has_told = len(header[1]), False


class MatchFilter:
    """Replaces what `git grep` finds in secret files of a commit or the index. It holds nothing back."""

    def __init__(self, withholds: Callable[[str], bool], folder: Path, *, in_index: bool) -> None:
        self._withholds = lru_cache(withholds)
        self._is_file = lru_cache(lambda name: os.path.isfile(folder / name))  # noqa: PTH113 - It never raises.
        self._in_index = in_index
        self._line = b""
        self._drops = self._dropped_last = False

    def feed(self, data: bytes) -> bytes:
        return b"".join(map(self._take, _PIECES.findall(data)))

    def _take(self, piece: bytes) -> bytes:
        is_begun, self._line = bool(self._line), (self._line + piece)[:_LONGEST_HEADER]
        shown = b"" if self._drops else piece
        if not self._drops and self._is_secret(_COLOUR.sub(b"", self._line).decode(errors="replace")):
            self._drops, shown = True, HIDDEN * (is_begun or not self._dropped_last)
        if piece.endswith(b"\n"):
            self._line, self._drops, self._dropped_last = b"", False, self._drops
        return shown

    def _is_secret(self, line: str) -> bool:
        """A line starts with a file's name, after a revision if there is one. The name may hold a separator too."""
        revision = _REVISION.match(line)
        for start in (0, revision.end()) if revision else (0,):
            for end in _AFTER_A_NAME.finditer(line, start, start + _LONGEST_NAME):
                name = line[start : end.start()].strip('"')
                if name and (start or self._in_index) and self._withholds(name):
                    return True
                if self._is_file(name):
                    return False
                if end[0] == ":":
                    break
        return False


def asked_of_git(context: ToolContext, invocations: Iterable[Sequence[str]]) -> str:
    """The withheld file that one of these programs would print whole from a repository, if any."""
    for program, *words in invocations:
        if program.rpartition("/")[2] == "git":
            paths = [word.rpartition(":")[2] for word in words if ":" in word and {"show", "cat-file"} & {*words}]
            paths += words if {"blame", "annotate"} & {*words} else []
            if secret := next((path for path in paths if is_withheld(context, path)), ""):
                return secret
    return ""
