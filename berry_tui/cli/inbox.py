"""List the open requests of all sessions, oldest first. Each has an id for 'berry answer --request'.

examples:
  berry inbox
  berry inbox --json
"""

import asyncio
import time
from argparse import ArgumentParser, Namespace

from berry_tui.base.home import Home
from berry_tui.base.text import one_line
from berry_tui.base.values import JsonObject
from berry_tui.cli.reaching import open_database
from berry_tui.cli.tables import print_json
from berry_tui.protocol.frames import Waiting
from berry_tui.protocol.narration import request_lines
from berry_tui.store.listing import open_requests

_FIELDS = ("asker", "reason", "prompt", "detail", "choices", "multiple", "other", "schema", "at", "expires_at")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true")


def run(options: Namespace) -> int:
    async def find() -> list[Waiting]:
        async with open_database(Home.find()) as database:
            return await open_requests(database, limit=-1)

    found = [one for one in asyncio.run(find()) if not one.request.expires_at or one.request.expires_at > time.time()]
    if options.json:
        print_json(list(map(_as_json, found)))
    elif found:
        for one in found:
            print("\n".join([f"{_id(one)}  {one_line(one.title)}", *request_lines(one.request), ""]))
        print("Answer one with: berry answer --request ID VALUE")
    else:
        print("Nothing needs you.")
    return 0


def _id(waiting: Waiting) -> str:
    return f"{waiting.session}:{waiting.request.seq}"


def _as_json(waiting: Waiting) -> JsonObject:
    request = {name: getattr(waiting.request, name) for name in _FIELDS}
    return {"id": _id(waiting), "session": waiting.session, "title": waiting.title, **request}
