"""A program that does what Berry asks of ripgrep, with the same options and output, for a machine that has none.

It walks with ripgrep's own library for that, through `rignore`. It is a process, so that it can be stopped at any time.
"""

import argparse
import codecs
import io
import os
import re
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

import rignore

_BLOCK_CHARACTERS = 64 << 10
"""Like ripgrep, it stops reading a file at the first block that holds a NUL."""

_SYNTAX = re.compile(r"\\[xuU]\{([0-9a-fA-F]{1,6})\}|\\.|\(\?<?[=!]|\n", re.DOTALL)
_PYTHON_SPELLINGS = {r"\A": "^", r"\z": "$", r"\<": r"\m", r"\>": r"\M"}

_Matcher = Callable[[str], object]


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for switch in ("files", "null", "files-with-matches", "ignore-case", "fixed-strings", "no-require-git"):
        parser.add_argument(f"--{switch}", action="store_true")
    parser.add_argument("--glob", action="append")
    parser.add_argument("--regexp", default="")
    parser.add_argument("--ignore-file", type=Path)
    parser.add_argument("--context", type=int, default=0)
    parser.add_argument("--max-columns", type=int)
    parser.add_argument("target")
    return parser.parse_known_args()[0]


def _files(options: argparse.Namespace) -> Iterator[str]:
    walk = rignore.walk(
        Path(),
        ignore_hidden=False,
        require_git=not options.no_require_git,
        additional_ignore_paths=[".rgignore"],
        overrides=options.glob,
    )
    folders, undecodable = [], False
    while True:
        try:
            path = next(walk)
        except StopIteration:
            break
        except (OSError, ValueError) as error:
            undecodable |= isinstance(error, ValueError)
            continue
        if path and not path.is_symlink():
            if path.is_file():
                yield f"./{path}"
            elif path.is_dir():
                folders.append(path)
    for folder in folders if undecodable else ():
        yield from _undecodable_files(folder)


def _undecodable_files(folder: Path) -> Iterator[str]:
    """The library cannot hand over a name that is not UTF-8, so such files are found here, ignored or not."""
    with suppress(OSError):
        for entry in (entry for entry in folder.iterdir() if re.search("[\udc80-\udcff]", entry.name)):
            for path in () if entry.is_symlink() else (entry, *entry.rglob("*")):
                if path.is_file() and not path.is_symlink() and not re.search(r"[\r\n]|/\.git/", str(path)):
                    yield f"./{path}"


def _wanted_names(rules: Path | None) -> list[str]:
    """Globs for the names that the rules of a search's `glob` bring back in. It only saves reading other files."""
    lines = rules.read_text().splitlines() if rules else []
    return [line.rpartition("/")[2] for line in lines if line.startswith("!/")] or ["*"]


def _matcher(options: argparse.Namespace) -> _Matcher:
    """Raises ValueError for a pattern that ripgrep would refuse."""
    import regex

    def respelt(found: re.Match[str]) -> str:
        if found[0] in ("\n", r"\n"):
            raise ValueError("a line break is not allowed in a pattern")
        if re.match(r"\(|\\\d", found[0]):
            raise ValueError("look-around and backreferences are not supported")
        return f"\\U{int(found[1], 16):08x}" if found[1] else _PYTHON_SPELLINGS.get(found[0], found[0])

    pattern = re.escape(options.regexp).replace("\\\n", "\n") if options.fixed_strings else options.regexp
    flags = regex.MULTILINE | (regex.IGNORECASE if options.ignore_case else 0)
    try:
        return regex.compile("(?V1)(?-f)" + _SYNTAX.sub(respelt, pattern), flags).search
    except regex.error as error:
        raise ValueError(f"regex parse error: {str(error).partition(' at position')[0]}") from None


def _blocks(path: str, *, binary_too: bool) -> Iterator[str]:
    """A file's text in pieces that end with a line, with `\\n` for each line end."""
    with Path(path).open("rb") as file:
        wide = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        file.seek(0)
        text = io.TextIOWrapper(file, "utf-16" if wide else "utf-8-sig", "replace", newline="\n")
        while (block := text.read(_BLOCK_CHARACTERS)) and (binary_too or "\0" not in block):
            yield (block + text.readline()).replace("\r\n", "\n")


def _matching_lines(blocks: Iterator[str], matches: _Matcher, context: int) -> Iterator[tuple[int, str, str]]:
    """Each line's number, `:` for a match or `-` for context, and its text."""
    before: deque[tuple[int, str]] = deque(maxlen=context)
    number = after = 0
    for block in blocks:
        lines = block.removesuffix("\n").split("\n")
        if not after and not matches(block):
            before.extend(list(enumerate(lines, number + 1))[-context:] if context else ())
            number += len(lines)
            continue
        for line in lines:
            number += 1
            if (found := matches(line)) or after:
                yield from ((earlier, "-", text) for earlier, text in before)
                yield number, ":" if found else "-", line
                before.clear()
                after = context if found else after - 1
            else:
                before.append((number, line))


def main() -> int:
    options, output = _options(), sys.stdout.buffer
    try:
        matches = None if options.files else _matcher(options)
    except ValueError as error:
        print(error, file=sys.stderr)
        return 2
    walking, names = options.target == ".", _wanted_names(options.ignore_file)
    for path in _files(options) if walking else [options.target]:
        if walking and not any(fnmatchcase(path.rpartition("/")[2], name) for name in names):
            continue
        if not matches:
            output.write(os.fsencode(path) + (b"\0" if options.null else b"\n"))
            continue
        blocks = _blocks(path, binary_too=options.files_with_matches and not walking)
        with suppress(FileNotFoundError, PermissionError):
            for number, mark, line in _matching_lines(blocks, matches, options.context):
                rest = "" if options.files_with_matches else f"\0{number}{mark}{line[: options.max_columns]}"
                output.write(os.fsencode(path) + f"{rest}\n".encode())
                if options.files_with_matches:
                    break
        output.flush()
    return 0


if __name__ == "__main__":
    sys.exit(main())
