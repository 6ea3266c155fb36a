"""List the open requests of all sessions, oldest first. Each has an id for 'berry answer --request'.

examples:
  berry inbox
  berry inbox --json
"""

import asyncio
import time
from argparse import ArgumentParser, Namespace

from berry_tui.base.hints import say
from berry_tui.base.home import Home
from berry_tui.base.text import one_line
from berry_tui.cli.options import add_json
from berry_tui.cli.reaching import open_database
from berry_tui.cli.tables import print_json
from berry_tui.protocol.frames import Waiting
from berry_tui.protocol.narration import request_lines
from berry_tui.store.listing import open_requests


def add_arguments(parser: ArgumentParser) -> None:
    add_json(parser)


def run(options: Namespace) -> int:
    async def find() -> list[Waiting]:
        async with open_database(Home.find()) as database:
            return await open_requests(database, limit=-1)

    found = [one for one in asyncio.run(find()) if not one.request.expires_at or one.request.expires_at > time.time()]
    if options.json:
        print_json([one.for_programs() for one in found])
    elif found:
        for one in found:
            print("\n".join([f"{one.id}  {one_line(one.title)}", *request_lines(one.request), ""]))
        say("Answer one with: berry answer --request ID VALUE")
    else:
        print("Nothing needs you.")
    return 0
