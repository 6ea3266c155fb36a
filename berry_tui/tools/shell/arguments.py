"""The paths that a program may find in its arguments. Berry cannot know every program, so it errs towards more."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Literal

from berry_tui.tools.shell.programs import name_of

Inside = Literal["", "all", "unignored"]
"""Which files a program reads in a folder that it is given: none, all, or those that Git does not ignore."""

OTHER_PURPOSE = re.compile(
    r"(?:--(?:output|no-index|basetemp|files0-from|pathspec-from-file|pre|upload-pack|receive-pack)"
    r"|--?exec|-execdir|-toolexec|-delete|-ok|-okdir|-fprint[0f]?|-fls)(?:=|$)"
)
"""Options that have a command such as `git diff` or `find` write, delete, read or run something else."""

_SEPARATOR = re.compile(r"[=:,@<]")
_MOST_PIECES = 16
_LEAVES_FOLDER = re.compile(r"^/|(?:^|/)\.\.(?:/|$)")
_FOLDER_OPTION = re.compile(r"-C|--(?:chdir|cwd|dir|directory|prefix|project|rootdir|work-tree)(?:=|$)")
_TEXT_OPTION = re.compile(r"-[a-z]*m|-[keSG]|--(?:message|grep|regexp|title|body|(?:pretty=)?format)")
_SEARCHERS = frozenset({"grep", "egrep", "fgrep", "rgrep", "rg", "ag", "ack"})
_SEARCH_OPTION_WITH_VALUE = re.compile(r"-[A-Za-z]*[ABCmefgtTdD]|--(?:include|exclude|exclude-dir|glob|type|regexp)")
_COPIERS = frozenset({"diff", "tar", "zip", "7z", "cp", "rsync", "scp"})
_ALL_FILES_OPTION = re.compile(r"-[A-Za-z]*[ug.L].*|--(?:hidden|no-ignore.*|unrestricted|i?glob.*|follow)")


def paths_in(argument: str, folder: Path) -> Iterator[str]:
    """The argument, and each path that may be a part of it: `--file=PATH`, `-fPATH`, `REV:PATH`, `@PATH`, `A,B`."""
    yield argument
    if letters := re.match(r"-[A-Za-z0-9]{1,8}", argument):
        for rest in (argument[at:] for at in range(2, letters.end() + 1)):
            if len(rest) > 1:
                yield rest
                if os.path.lexists(folder / (rest.rpartition("/")[0] or rest)):
                    break
    yield from filter(None, _SEPARATOR.split(argument))
    ends = [found.end() for found in _SEPARATOR.finditer(argument)]
    yield from filter(None, (argument[end:] for end in ends[:_MOST_PIECES]))


def folders_entered(arguments: Sequence[str]) -> Iterator[str]:
    """Folders from which the program may read its relative paths, as `git -C FOLDER` does."""
    for at, argument in enumerate(arguments):
        if option := _FOLDER_OPTION.match(argument):
            yield argument[option.end() :] or "".join(arguments[at + 1 : at + 2])


def likely_texts(invocation: Sequence[str]) -> set[str]:
    """Arguments that are likely a message or a pattern. One of these is a path only if there is such a file."""
    texts = {value for option, value in pairwise(invocation) if _TEXT_OPTION.fullmatch(option)}
    texts |= {one for one in invocation if "=" in one and _TEXT_OPTION.fullmatch(one.partition("=")[0])}
    if name_of(invocation[0]) in (*_SEARCHERS, "sed", "awk"):
        texts.update(_operands(invocation)[:1])
    return texts


def _operands(invocation: Sequence[str]) -> list[str]:
    pairs = pairwise(invocation)
    return [word for before, word in pairs if word[:1] != "-" and not _SEARCH_OPTION_WITH_VALUE.fullmatch(before)]


def reads_folders(invocation: Sequence[str], *, in_repository: bool) -> Inside:
    """Which files the program prints or copies when it is given a folder, if any."""
    program, arguments = name_of(invocation[0]), invocation[1:]
    if program == "rg":
        return "all" if any(map(_ALL_FILES_OPTION.fullmatch, arguments)) else "unignored"
    if program in ("grep", "egrep", "fgrep"):
        recurses = any(re.match(r"-[A-Za-z]*[rRd]|--(?:rec|der|dir)", argument) for argument in arguments)
        return "all" if recurses else ""
    if program == "git":
        # `git diff` compares whole folders outside a repository, and when a path is spelled as if it were outside.
        outside = not in_repository or any(map(_LEAVES_FOLDER.search, arguments))
        return "all" if ("diff" in arguments and outside) or "--untracked" in arguments else ""
    return "all" if program in _SEARCHERS or program in _COPIERS else ""


def reads_own_folder(invocation: Sequence[str], *, piped: bool) -> bool:
    """Whether a program that `reads_folders` is given none, and so reads the one that it runs in."""
    program = name_of(invocation[0])
    searches = program in _SEARCHERS or (program == "git" and "grep" in invocation)
    return searches and len(_operands(invocation)) < 2 + (program == "git") and not (piped and program == "rg")
