"""Send a message to a session, from a script or a hook. The agent deals with it in the background.

example:
  make || berry send 3f9a "The build failed. Have a look."
"""

import asyncio
import os
from argparse import ArgumentParser, Namespace

from berry_tui.base.home import Home
from berry_tui.base.text import well_formed
from berry_tui.cli.options import session_id
from berry_tui.protocol.commands import Send
from berry_tui.protocol.socket_client import SocketClient


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("session", type=session_id, metavar="ID")
    parser.add_argument("text", type=well_formed, metavar="TEXT")
    parser.add_argument("--queue", action="store_true", help="wait for the end of the turn instead of steering it")


def run(options: Namespace) -> int:
    command = Send(options.session, options.text, os.urandom(8).hex(), options.queue)
    asyncio.run(SocketClient(Home.find()).request_once(command))
    return 0
