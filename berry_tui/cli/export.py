"""Print a session: its conversation as Markdown, or its whole journal as JSON.

example:
  berry export 3f9a > notes.md
"""

import asyncio
import sys
from argparse import ArgumentParser, Namespace

from berry_tui.base.home import Home
from berry_tui.base.text import printable
from berry_tui.cli.options import session_id
from berry_tui.cli.reaching import open_database
from berry_tui.host.export import as_json, as_markdown
from berry_tui.store.history import History
from berry_tui.store.listing import find_session


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("session", type=session_id, metavar="ID")
    parser.add_argument("--json", action="store_true")


def run(options: Namespace) -> int:
    async def export() -> None:
        terminal = sys.stdout.isatty()
        async with open_database(Home.find()) as database:
            history = History(database, await find_session(database, options.session))
            async for part in (as_json if options.json else as_markdown)(history):
                sys.stdout.write(printable(part) if terminal else part)

    asyncio.run(export())
    return 0
