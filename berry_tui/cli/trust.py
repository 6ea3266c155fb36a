"""Let this folder's own agents, MCP servers and allow rules take effect. Whatever is new or changed waits again.

examples:
  berry trust --show
  berry trust
  berry trust --revoke
"""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from berry_tui.base.hints import say
from berry_tui.base.home import Home
from berry_tui.base.text import printable
from berry_tui.cli.options import workspace
from berry_tui.host.checking import require_person
from berry_tui.runtime.access.trust import Workspace


def add_arguments(parser: ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--show", action="store_true", help="list what waits, and change nothing")
    choice.add_argument("--revoke", action="store_true", help="stop trusting this folder")


def run(options: Namespace) -> int:
    here = Workspace(Home.find(), Path(workspace()))
    lines = [f"  {line}" for line in here.waiting]
    for problem in (*here.problems, *here.agent_problems):
        print(printable(f"warning: {problem}"), file=sys.stderr)
    if options.revoke:
        here.distrust()
        print("This folder is no longer trusted.")
    elif options.show:
        say("With 'berry trust', this folder may:" if lines else "Nothing waits for trust.")
        for line in lines:
            print(line)
    else:
        require_person(Home.find())
        here.trust()
        print("\n".join(["This folder is trusted." + " It may now:" * bool(lines), *lines]))
    return 0
