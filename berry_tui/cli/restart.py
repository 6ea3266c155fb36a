"""Move a resident, with its schedules and triggers, to the current source. It keeps its id, conversation and State.

example:
  berry restart rita
"""

import asyncio
from argparse import ArgumentParser, Namespace

from berry_tui.base.home import Home
from berry_tui.base.text import printable
from berry_tui.cli.options import session_id
from berry_tui.protocol.commands import Restart
from berry_tui.protocol.socket_client import SocketClient


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("session", type=session_id, metavar="NAME", help="a resident's name, or a session's id")


def run(options: Namespace) -> int:
    print(printable(asyncio.run(SocketClient(Home.find()).request_once(Restart(options.session)))))
    return 0
