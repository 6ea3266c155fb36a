"""List sessions, the most recent first. Open one with 'berry --resume ID'."""

import asyncio
from argparse import ArgumentParser, Namespace

from berry_tui.base.home import Home
from berry_tui.cli.options import count, workspace
from berry_tui.cli.reaching import open_database
from berry_tui.cli.tables import local_time, print_json, print_table
from berry_tui.host.listing import sessions_now
from berry_tui.protocol.commands import SessionInfo


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--here", action="store_true", help="only those of this folder")
    parser.add_argument("--limit", type=count, metavar="N", help="how many; by default 30, or all with --json")
    parser.add_argument("--json", action="store_true")


def run(options: Namespace) -> int:
    async def find() -> list[SessionInfo]:
        home, limit = Home.find(), options.limit or (-1 if options.json else 30)
        async with open_database(home) as database:
            return await sessions_now(home, database, folder=workspace() if options.here else "", limit=limit)

    found = asyncio.run(find())
    if options.json:
        print_json(found)
    elif found:
        rows = ((info.id, _state(info), local_time(info.updated), info.agent, info.title) for info in found)
        print_table(("ID", "STATE", "CHANGED", "AGENT", "TITLE"), rows)
    else:
        print("There are no sessions yet. Run 'berry' to start one.")
    return 0


def _state(info: SessionInfo) -> str:
    if info.requests:
        return "needs you"
    if info.runs and info.live:
        return "working"
    return "interrupted" if info.busy else "idle"
