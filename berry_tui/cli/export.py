"""Print a session: its conversation as Markdown, or its whole journal as JSON.

A file that the output is sent to is made readable only by you.

example:
  berry export 3f9a > notes.md
"""

import asyncio
import os
import stat
import sys
from argparse import ArgumentParser, Namespace
from contextlib import suppress

from berry_tui.base.home import Home
from berry_tui.base.text import printable
from berry_tui.cli.options import add_json, session_id
from berry_tui.cli.reaching import open_database
from berry_tui.host.export import as_json, as_markdown
from berry_tui.store.history import History
from berry_tui.store.listing import find_session


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("session", type=session_id, metavar="ID", help="as 'berry sessions' lists it")
    add_json(parser)


def run(options: Namespace) -> int:
    async def export() -> None:
        terminal = sys.stdout.isatty()
        async with open_database(Home.find()) as database:
            history = History(database, await find_session(database, options.session))
            _make_private(sys.stdout.fileno())
            async for part in (as_json if options.json else as_markdown)(history):
                sys.stdout.write(printable(part) if terminal else part)

    asyncio.run(export())
    return 0


def _make_private(descriptor: int) -> None:
    """The shell has made the file of `> notes.md`, usually for everyone to read."""
    mode = os.fstat(descriptor).st_mode
    if stat.S_ISREG(mode):
        with suppress(OSError):  # It is another user's, or its file system has no modes.
            os.fchmod(descriptor, stat.S_IMODE(mode) & ~0o077)
