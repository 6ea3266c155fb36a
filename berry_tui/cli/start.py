"""Start a resident in the background, under a name. The name is its session's id, so every command takes it.

examples:
  berry start reviewer --name rita
  berry start watcher "git status --short every 30s" --name status
  berry send rita "Look at the last commit."
  berry --resume rita
"""

import asyncio
from argparse import ArgumentParser, Namespace
from pathlib import Path

from berry_tui.base.failure import Failure
from berry_tui.base.hints import say
from berry_tui.base.home import Home
from berry_tui.base.paused import PAUSED, is_paused
from berry_tui.base.text import well_formed
from berry_tui.cli.options import add_run_options, opening
from berry_tui.protocol.commands import StartResident
from berry_tui.protocol.socket_client import SocketClient


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("agent", metavar="AGENT", help="a routine's name, or its .md file")
    parser.add_argument("text", nargs="?", type=well_formed, metavar="TEXT", help="a first message")
    parser.add_argument("--name", type=well_formed, metavar="NAME", help="by default the agent's")
    add_run_options(parser)


def run(options: Namespace) -> int:
    settings = opening(options, agent=options.agent).settings
    name = Path(settings.agent).name.removesuffix(".md") if options.name is None else options.name
    if options.trace:
        raise Failure("usage", f"A resident outlasts this command. To see what it has done, run 'berry trace {name}'.")
    why_it_asks = asyncio.run(SocketClient(Home.find()).request_once(StartResident(name, settings, options.text)))
    say(f"Started {name}. Write to it with 'berry send {name} TEXT', or open it with 'berry --resume {name}'.")
    if why_it_asks:
        print(why_it_asks)
    if is_paused(Home.find()):
        say(PAUSED)
    return 0
