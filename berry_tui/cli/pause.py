"""Hold all work that no message of yours started, in every session, until you let it go. Nothing is lost meanwhile.

examples:
  berry pause
  berry pause --off
"""

import asyncio
from argparse import ArgumentParser, Namespace

from berry_tui.base.hints import say
from berry_tui.base.home import Home
from berry_tui.base.paused import PAUSED, is_paused, set_paused


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--off", action="store_true", help="let it go on")


def run(options: Namespace) -> int:
    home = Home.find()
    if not options.off:
        set_paused(home, True)
        say(PAUSED)
    elif not is_paused(home):
        print("Unattended work is not paused.")
    else:
        from berry_tui.host.checking import require_person
        from berry_tui.protocol.commands import Wake
        from berry_tui.protocol.socket_client import SocketClient

        require_person(home)
        set_paused(home, False)
        asyncio.run(SocketClient(home).request_once(Wake()))
        print("Unattended work goes on.")
    return 0
