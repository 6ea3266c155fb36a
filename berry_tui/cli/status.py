"""Show how each session is, with those that need you first. These are the rows of the chat's overview.

The states are needs_you, failed, working, waiting and done. A * marks a session with news that you have not read.

examples:
  berry status
  berry status --json
"""

import asyncio
import sys
import time
from argparse import ArgumentParser, Namespace

from berry_tui.base.hints import say
from berry_tui.base.home import Home
from berry_tui.base.host_process import host_lock
from berry_tui.cli.options import add_json
from berry_tui.cli.reaching import open_database
from berry_tui.cli.tables import HOST_STOPPED, print_json, print_standing
from berry_tui.host.listing import sessions_now
from berry_tui.host.old_source import mark_sessions
from berry_tui.protocol.overview import SessionInfo

LISTED = 30
"""In a terminal, so that the rows which need the person do not scroll away."""


def add_arguments(parser: ArgumentParser) -> None:
    add_json(parser)


def run(options: Namespace) -> int:
    async def find() -> list[SessionInfo]:
        async with open_database(home) as database:
            found = await sessions_now(home, database, folder="", limit=-1)
            found.sort(key=lambda info: info.place(now))
            await mark_sessions(home, database, found[:most])  # It opens each, so only those that are shown.
            return found

    home, now = Home.find(), time.time()
    most = LISTED if sys.stdout.isatty() and not options.json else None
    found = asyncio.run(find())
    if options.json:
        print_json(found)
    elif found:
        _print(listed := found[:most])
        if more := len(found) - len(listed):
            say(f"… and {more:,} more. 'berry status | less' lists them all.")
        print_standing(home, (info.id for info in found if info.old_source))
        if any(info.scheduled for info in found) and not host_lock(home).holder():
            say(HOST_STOPPED)
    else:
        say("There are no sessions yet. Run 'berry' to start one.")
    return 0


def _print(found: list[SessionInfo]) -> None:
    from rich.cells import cell_len, set_cell_size
    from rich.console import Console
    from rich.text import Text

    from berry_tui.base.text import one_line
    from berry_tui.front.wording import dollars, moment, short_path
    from berry_tui.protocol.standing import MARKS, state_words

    colours = {"needs_you": "yellow", "failed": "red", "working": "magenta", "waiting": "blue", "done": "green"}
    rows = [
        [
            info.id,
            f"{MARKS[info.state]} {state_words(info.state)}{' *' * info.unread}",
            one_line(info.agent, 20),
            short_path(info.folder),
            dollars(info.cost_today) if info.cost_today else "",
            moment(info.next) if info.next else "",
            " · ".join(filter(None, (one_line(info.title, 30), info.doing))),
        ]
        for info in found
    ]
    rows.insert(0, ["ID", "STATE", "AGENT", "FOLDER", "TODAY", "NEXT", "DOING"])
    widths, console = [max(map(cell_len, column)) for column in zip(*rows, strict=True)], Console()
    # Where the last column has no room, it gets a line of its own.
    gap = "\n  " if console.is_terminal and console.width - sum(widths[:-1]) < 50 else "  "
    for row, colour in zip(rows, ["", *(colours[info.state] for info in found)], strict=True):
        cells = [Text(set_cell_size(cell, width)) for cell, width in zip(row[:-1], widths, strict=False)]
        cells[1].stylize(colour)
        line = Text("  ").join(cells).append(gap + row[-1] if colour or gap == "  " else "")
        line.stylize("" if colour else "dim")
        for part in line.split("\n"):
            if console.is_terminal:
                part.truncate(console.width, overflow="ellipsis")
            console.print(part, soft_wrap=True)
