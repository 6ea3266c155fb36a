"""Use the MCP servers that you have given to Claude Code or Codex. Their files are not changed.

examples:
  berry adopt --show
  berry adopt
  berry adopt --revoke
"""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from berry_tui.base.home import Home
from berry_tui.base.text import printable
from berry_tui.cli.options import workspace
from berry_tui.host.checking import require_person
from berry_tui.tools.foreign.offers import review


def add_arguments(parser: ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--show", action="store_true", help="list them, and change nothing")
    choice.add_argument("--revoke", action="store_true", help="stop using them")


def run(options: Namespace) -> int:
    home = Home.find()
    if not options.show:
        require_person(home)
    lines = review(home, Path(workspace()), os.environ, None if options.show else not options.revoke)
    print(printable("\n".join(lines)))
    return 0
