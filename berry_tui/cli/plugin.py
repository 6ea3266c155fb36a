"""Add, list and remove plugins: bundles of skills, commands, agents, hooks and MCP servers.

A plugin is shown before it is added. It is pinned: to update it, add it again.

examples:
  berry plugin add ../reviewing
  berry plugin add https://example.com/team/kit.git#v1.2
  berry plugin add https://example.com/team/kits.git --path plugins/reviewing
  berry plugin list
  berry plugin remove reviewing
"""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from berry_tui.base.exit_codes import FAILED
from berry_tui.base.failure import Failure
from berry_tui.base.hints import say
from berry_tui.base.home import Home
from berry_tui.base.text import one_line, printable
from berry_tui.cli.brought import Brought, brought_by
from berry_tui.cli.tables import print_json, print_table
from berry_tui.host.checking import require_person
from berry_tui.tools import plugin_store
from berry_tui.tools.plugins import plugins

MOST_NAMED = 100


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", default="list", choices=["add", "list", "remove"])
    parser.add_argument(
        "plugin",
        nargs="?",
        metavar="SOURCE|NAME",
        help="a folder, or a git URL, which may end in #TAG, #BRANCH or #COMMIT",
    )
    parser.add_argument(
        "--path",
        default="",
        metavar="SUBFOLDER",
        help="the plugin's folder inside the source, or its name in a marketplace",
    )
    parser.add_argument("--as", dest="name", default="", metavar="NAME", help="by default its own name")
    parser.add_argument("-y", "--yes", action="store_true", help="add it without asking")
    parser.add_argument("--json", action="store_true", help="for list")


def run(options: Namespace) -> int:
    home = Home.find()
    if options.action == "list":
        return _list(home, as_json=options.json)
    if not options.plugin:
        example = "add SOURCE" if options.action == "add" else "remove NAME"
        raise Failure("usage", f"Say which plugin, as in 'berry plugin {example}'.")
    require_person(home)
    if options.action == "add":
        return _add(home, options)
    plugin_store.remove(home, options.plugin)
    print(f"Removed {one_line(options.plugin)}.")
    return 0


def _add(home: Home, options: Namespace) -> int:
    with plugin_store.staged(home, options.plugin, options.path, options.name) as new:
        brought, name = brought_by(new.folder), new.folder.name
        brought.left_out += new.left_out
        if not brought.summary:
            raise Failure("usage", _why_nothing(new, brought))
        plugin_store.check_name(home, new)
        lines = [f"{name}, from {_source(new.pin)} at {new.pin.revision[:12]}, brings:", *brought.lines()]
        print(printable("\n".join(lines).replace(f"{new.folder}/", "")), flush=True)
        if not (options.yes or _agrees(name, brought)):
            print("Nothing was added.")
            return FAILED
        plugin_store.install(home, new)
    print(f"Added {name}. Its skills, commands and agents are also {name}:NAME.")
    return 0


def _agrees(name: str, brought: Brought) -> bool:
    """With nobody to answer, only a plugin that runs nothing by itself is added."""
    runs = bool(brought.hooks or brought.servers)
    question = f"{'Its hooks and servers run with your rights. ' * runs}Add {name}? [y/N] "
    if sys.stdin.isatty():
        print(question, end="", flush=True)
        answer = sys.stdin.readline()
    elif answer := sys.stdin.readline():
        print(question + one_line(answer))
    elif runs:
        raise Failure("usage", "Nobody is here to answer, so nothing was added. To add it, pass --yes.")
    else:
        return True
    return answer.strip().lower() in ("y", "yes")


def _why_nothing(new: plugin_store.Staged, brought: Brought) -> str:
    if listed := plugin_store.listed_in(new.folder):
        lines = [one_line(f"{name}: {url or f'--path {name}'}", 300) for name, url in listed.items()]
        more = [f"and {len(lines) - MOST_NAMED} more"] * (len(lines) > MOST_NAMED)
        lead = "This is a marketplace. Add one of its plugins, by its --path or its own URL:"
        return "\n  ".join([lead, *lines[:MOST_NAMED], *more])
    lead = f"{_source(new.pin)} has no skills, commands, agents, hooks or MCP servers that Berry can use."
    text = "\n  ".join([f"{lead} If the plugin is in a subfolder, name that with --path.", *brought.left_out])
    return text.replace(f"{new.folder}/", "")


def _source(pin: plugin_store.Pin) -> str:
    return plugin_store.as_typed(pin.source, pin.subfolder)


def _list(home: Home, *, as_json: bool) -> int:
    rows = [_row(plugin) for plugin in plugins(home)]
    if as_json:
        print_json(rows)
    elif rows:
        print_table(
            ("NAME", "BRINGS", "PINNED", "SOURCE"),
            ((row["name"], row["brings"], row["revision"][:12] or "no", row["source"]) for row in rows),
        )
    else:
        say("There are no plugins. Add one with 'berry plugin add SOURCE'.")
    return 0


def _row(plugin: Path) -> dict[str, str]:
    pin = plugin_store.pin_of(plugin) or plugin_store.Pin(str(plugin))
    brings = brought_by(plugin).summary or "nothing"
    return {"name": plugin.name, "brings": brings, "revision": pin.revision, "source": _source(pin)}
