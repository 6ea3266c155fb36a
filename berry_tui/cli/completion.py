"""Print the script that makes a shell complete Berry's commands, options, agents and sessions.

examples:
  eval "$(berry completion bash)"     in ~/.bashrc
  eval "$(berry completion zsh)"      in ~/.zshrc, after compinit
  berry completion fish | source      in ~/.config/fish/config.fish
"""

import os
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import argcomplete
from argcomplete.completers import DirectoriesCompleter, FilesCompleter, SuppressCompleter

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.text import one_line
from berry_tui.cli.catalog import COMMANDS

Offers = dict[str, str]
"""Each word with its description."""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=["bash", "zsh", "fish"])


def run(options: Namespace) -> int:
    print(argcomplete.shellcode(["berry"], shell=options.shell))
    return 0


def complete() -> None:
    """Answer the shell's script, which has put the line into variables, and exit."""
    words = os.environ.get("COMP_LINE", "")[: int(os.environ.get("COMP_POINT", "0"))].split(" ")
    words = [*filter(None, words[1:-1]), *words[1:][-1:]]
    parser = ArgumentParser("berry")
    if words and words[0].partition("=")[0] == "--host":
        words = words[1 if "=" in words[0] else 2 :] or words
    first = words[0] if words else ""
    if first.startswith("-"):
        _add_command(parser, "chat")
    else:
        parser.add_argument("--host", help=SUPPRESS)
        commands = parser.add_subparsers()
        for name, summary in COMMANDS.items():
            command = commands.add_parser(name, help=summary)
            if name == first:  # Only this one is imported.
                _add_command(command, name)
    argcomplete.autocomplete(parser, always_complete_options=False, default_completer=SuppressCompleter())


def _add_command(parser: ArgumentParser, name: str) -> None:
    import_module(f"berry_tui.cli.{name}").add_arguments(parser)
    parser.add_argument("--host", metavar="ssh://NAME", help="use another machine")
    for action in parser._actions:
        by_kind = {"DIR": DirectoriesCompleter(), "FILE": FilesCompleter(), "DIR|FILE": FilesCompleter()}
        if completer := _BY_NAME.get(action.dest) or by_kind.get(str(action.metavar)):
            action.completer = completer  # type: ignore[attr-defined]


def _agents(parsed_args: Namespace, **_: Any) -> Offers:
    from berry_tui.cli.sources import sources_for

    with suppress(Failure):
        return {name: one_line(about, 60) for name, about in sources_for(getattr(parsed_args, "path", [])).agents()}
    return {}


def _sessions(**_: Any) -> Offers:
    import sqlite3

    from berry_tui.host.upgrading import read_only

    # Read as it is: a press of tab must neither migrate the database nor wait for it.
    with suppress(Failure, sqlite3.Error), read_only(Home.find()) as database:
        rows = database.execute("SELECT id, title FROM sessions ORDER BY updated DESC LIMIT 200")
        return {id: one_line(title, 60) for id, title in rows if id.isprintable()}
    return {}


def _servers(**_: Any) -> Offers:
    from berry_tui.tools.mcp.entries import declared_in

    files = Home.find().settings / "mcp.json", Path(".mcp.json"), Path(".berry/mcp.json")
    return {name: "" for file in files for name in declared_in(file).entries}


def _plugins(parsed_args: Namespace, **rest: Any) -> Offers:
    from berry_tui.tools.plugins import plugins

    if parsed_args.action == "remove":
        return {plugin.name: "" for plugin in plugins(Home.find())}
    return dict.fromkeys(DirectoriesCompleter()(**rest), "")


_BY_NAME: dict[str, Callable[..., Offers]] = {
    "agent": _agents,
    "entry": _agents,
    **dict.fromkeys(("session", "resume", "record"), _sessions),
    "mcp_server": _servers,
    "plugin": _plugins,
}
