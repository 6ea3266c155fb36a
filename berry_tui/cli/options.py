"""The options and the kinds of argument that commands share."""

import math
import os
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from berry_tui.base.failure import Failure
from berry_tui.base.text import well_formed

if TYPE_CHECKING:
    from berry_tui.protocol.commands import Open

LARGEST_COUNT = 10**12
"""More is as good as endless, and may not fit the store's numbers."""


def count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"give a whole number above 0, not {text!r}")
    return min(int(text), LARGEST_COUNT)


def seconds(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ArgumentTypeError(f"give seconds above 0, not {text!r}")
    return float(text)


def session_id(text: str) -> str:
    """An empty one, as an unset variable gives, would be the start of every id."""
    if not text:
        raise ArgumentTypeError("the id is empty; 'berry sessions' lists them")
    return well_formed(text)


def user_path(text: str) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111 - Path's own raises for a user who does not exist.


def folder(text: str) -> Path:
    if not user_path(text).is_dir():
        raise ArgumentTypeError(f"{text} is not a folder")
    return user_path(text).resolve()


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, for a program to read")


def add_paths(parser: ArgumentParser) -> None:
    parser.add_argument("--path", type=folder, action="append", default=[], metavar="DIR", help="routines; repeatable")


def add_run_options(parser: ArgumentParser) -> None:
    add_paths(parser)
    add = parser.add_argument
    add("--model", type=well_formed, default="", metavar="PROVIDER/ID", help="such as local/tiny")
    add(
        "--grant",
        type=well_formed,
        action="append",
        default=[],
        metavar="RULE",
        help="allow a tool without asking, such as 'files.*' or 'process.run:git status'; repeatable",
    )
    add("--mode", choices=("read-only", "ask", "accept-edits", "auto"), default="", help="what runs without asking")
    add("--add-dir", type=folder, action="append", default=[], metavar="DIR", help="work there too; repeatable")
    add("--max-calls", dest="calls", type=count, metavar="N", help="model requests that a run may make")
    add("--max-steps", dest="steps", type=count, metavar="N", help="positions and tool calls that a run may take")
    add("--concurrency", type=count, metavar="N", help="model requests at once")
    add("--deadline", type=seconds, metavar="SECONDS", help="active time that a run may take")
    add("--replies", type=Path, metavar="FILE", help="scripted replies, in place of a model")
    add("--trace", type=Path, metavar="FILE", help="append what happens, as JSON lines")


def workspace() -> str:
    try:
        return str(Path.cwd()).encode().decode()
    except (OSError, UnicodeError) as error:
        raise Failure("usage", "This folder is gone, or its name is not UTF-8. Change to another.") from error


def at_terminal() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def opening(options: Namespace, *, agent: str = "") -> "Open":
    """Paths are made absolute, since the host has a working folder of its own."""
    from berry_tui.protocol.commands import Open
    from berry_tui.protocol.values import Settings

    limits = {name: getattr(options, name) for name in ("calls", "steps", "concurrency", "deadline")}
    model = options.model
    if model.startswith("local/") and model.endswith(".gguf"):
        model = f"local/{user_path(model.removeprefix('local/')).absolute()}"
    settings = Settings(
        workspace(),
        entry_name(agent),
        tuple(map(str, options.path)),
        model,
        tuple(options.grant),
        {name: limit for name, limit in limits.items() if limit},
        str(options.replies.absolute()) if options.replies else "",
        options.mode,
        added_folders=tuple(map(str, options.add_dir)),
    )
    return Open(settings, attended=at_terminal(), trace=str(options.trace.absolute()) if options.trace else "")


def entry_name(entry: str) -> str:
    return str(Path(entry).absolute()) if entry.endswith(".md") else well_formed(entry)
