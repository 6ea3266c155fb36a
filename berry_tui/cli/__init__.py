"""The `berry` command. Only the module of the command that is asked for is imported."""

import gc
import os
import sys
from importlib import import_module
from io import TextIOWrapper
from typing import NoReturn, cast

from berry_tui import __version__
from berry_tui.base.exit_codes import FAILED, INTERRUPTED, USAGE
from berry_tui.cli.catalog import COMMANDS, general_help

COLLECT_AFTER_OBJECTS = 10_000
"""The garbage collector's threshold. At Python's 700, it runs many times while a command loads or a list is built."""

_HELP = ("--help", "-h", "help")
_RUN_FAILURES = {"storage", "host", "internal"}


def main() -> NoReturn:
    gc.set_threshold(COLLECT_AFTER_OBJECTS)
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # It was closed, as some service managers leave it.
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115, PTH123 - It stays open.
    for stream in (sys.stdout, sys.stderr):
        cast(TextIOWrapper, stream).reconfigure(encoding="utf-8", errors="replace")
    if reached_as := os.environ.pop("BERRY_REACHED_AS", ""):
        from berry_tui.base.hints import aim_at

        aim_at(reached_as)
    if "_ARGCOMPLETE" in os.environ:
        from berry_tui.cli.completion import complete

        complete()
    try:
        code = dispatch(sys.argv[1:])
        sys.stdout.flush()
    except KeyboardInterrupt:
        code = INTERRUPTED
    except BrokenPipeError:
        # Whoever read our output has had enough, as `head` does.
        _drop_output()
        code = 0
    except OSError as error:
        _drop_output()
        place = f": {error.filename!r}. Check that path" if error.filename else ""
        print(f"error: {error.strerror or error}{place}.", file=sys.stderr)
        code = FAILED
    gc.freeze()  # Or Python would look through every object for garbage as it exits.
    sys.exit(code)


def _drop_output() -> None:
    """Or Python would try to write what is left of it once more, as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def dispatch(words: list[str]) -> int:
    first = words[0] if words else ""
    if first in ("--version", "-V"):
        print(f"berry {__version__}")
        return 0
    if first in _HELP:
        if words[1:] and words[1] not in _HELP:
            return dispatch([words[1], "--help"])
        print(general_help())
        return 0

    from berry_tui.base.failure import Failure
    from berry_tui.base.text import printable

    try:
        return _route(words)
    except Failure as failure:
        from berry_tui.base.hints import aimed

        text = failure.message if failure.code == "build" else f"error: {aimed(failure.message)}"
        print(printable(text), file=sys.stderr)
        return FAILED if failure.code in _RUN_FAILURES else USAGE


def _route(words: list[str]) -> int:
    first = words[0] if words else ""
    if first == "--bridge":
        from berry_tui.cli.bridge import run_bridge

        return run_bridge(words[1:])
    options = words[: words.index("--")] if "--" in words else words
    for index, word in enumerate(options):
        if word.partition("=")[0] == "--host":
            from berry_tui.cli.remote import run_elsewhere

            address, *rest = (
                [word.partition("=")[2], *words[index + 1 :]] if "=" in word else words[index + 1 :] or [""]
            )
            return run_elsewhere(address, words[:index] + rest)
    return _run(first, words[1:]) if first and not first.startswith("-") else _run("chat", words)


def _run(name: str, words: list[str]) -> int:
    from argparse import ArgumentParser, RawDescriptionHelpFormatter

    from berry_tui.base.failure import Failure
    from berry_tui.base.text import nearest

    if name not in COMMANDS:
        near = nearest(name, COMMANDS)
        hint = f"Did you mean 'berry {near}'?" if near else f"To talk to an agent, use 'berry chat {name}'."
        raise Failure("usage", f"There is no command {name!r}. {hint} See 'berry --help'.")
    command = import_module(f"berry_tui.cli.{name}")
    parser = ArgumentParser(f"berry {name}", description=command.__doc__, formatter_class=RawDescriptionHelpFormatter)
    command.add_arguments(parser)
    code: int = command.run(parser.parse_intermixed_args(words))
    return code
