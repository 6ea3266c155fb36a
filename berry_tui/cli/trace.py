"""Show what a session did: each run as a tree, with a timeline, tokens and cost. It may still be running.

examples:
  berry trace 3f9a
  berry trace 3f9a --json | jq 'select(.event == "model")'
"""

import asyncio
import sys
from argparse import ArgumentParser, Namespace
from functools import partial

import msgspec

from berry_tui.base.home import Home
from berry_tui.base.text import count, one_line, printable
from berry_tui.base.values import as_text
from berry_tui.cli.options import session_id
from berry_tui.cli.reaching import open_database
from berry_tui.cli.tables import local_time
from berry_tui.language.build import Build
from berry_tui.language.routine import Kind
from berry_tui.protocol.events import Ended, Forked, Pruned, RunStarted, run_of
from berry_tui.protocol.passwords import hidden
from berry_tui.runtime.trace import Tracer
from berry_tui.store.database import Database
from berry_tui.store.history import History
from berry_tui.store.listing import find_session
from berry_tui.store.records import kept_build


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("session", type=session_id, metavar="ID", help="as 'berry sessions' lists it")
    parser.add_argument("--json", action="store_true", help="JSON lines, the same as --trace FILE writes")
    parser.add_argument("--all", action="store_true", help="show every step of a long loop")


def run(options: Namespace) -> int:
    async def show() -> None:
        async with open_database(Home.find()) as database:
            session = await find_session(database, options.session)
            await (_lines if options.json else partial(_trees, fold=not options.all))(database, session)

    asyncio.run(show())
    return 0


async def _lines(database: Database, session: str) -> None:
    tracer, encode, terminal = Tracer(), msgspec.json.Encoder().encode_lines, sys.stdout.isatty()
    async for event in History(database, session).since(1):
        lines = encode(tracer.apply(event))
        sys.stdout.buffer.write(printable(lines.decode()).encode() if terminal else lines)


async def _trees(database: Database, session: str, *, fold: bool) -> None:
    from rich.console import Console
    from rich.text import Text

    from berry_tui.authoring.timeline import draw_run, spent
    from berry_tui.protocol.call_tree import CallTree

    console = Console()
    kinds: dict[str, dict[str, Kind]] = {}
    running: dict[str, tuple[RunStarted, CallTree]] = {}
    runs, tokens, cost, now = 0, 0, 0.0, 0.0

    def draw(started: RunStarted, tree: CallTree) -> None:
        nonlocal runs, tokens, cost
        root = tree.close(now)[0]
        runs, tokens, cost = runs + 1, tokens + root.tokens, cost + root.cost
        given = f" · {one_line(started.origin) or started.source} {one_line(as_text(started.input))}"
        heading = Text.assemble((f"Run {started.call}", "bold"), (f" · {local_time(started.at)}", "dim"), given)
        console.print(heading, no_wrap=True, overflow="ellipsis")
        draw_run(console, root)
        console.print()

    history = History(database, session)
    passwords = (await history.state()).passwords
    async for stored in history.since(1):
        event = hidden(stored, passwords)
        while isinstance(event, Forked) and running:  # What the original left open does not go on in a copy.
            draw(*running.pop(next(iter(running))))
        now = event.at
        if isinstance(event, Pruned) and event.count:
            runs, tokens, cost = runs + event.count, tokens + event.tokens, cost + event.cost
            what = f"{count(event.count, 'quiet occurrence')} of {one_line(event.name)} pruned"
            when = f"{local_time(event.since)} to {local_time(event.at)}"
            console.print(Text(f"{what} · {when}{spent(event.tokens, event.cost)}\n", "dim"))
        if isinstance(event, RunStarted):
            if event.revision not in kinds:
                routines = Build.load(await kept_build(database, session, event.revision)).routines
                kinds[event.revision] = {id: routine.kind for id, routine in routines.items()}
            running[event.call] = event, CallTree(kinds[event.revision], fold=fold)
        if found := running.get(run_of(getattr(event, "call", ""))):
            found[1].apply(event)
            if isinstance(event, Ended) and event.call in running:
                draw(*running.pop(event.call))
    for unfinished in running.values():
        draw(*unfinished)
    console.print(Text(f"Session {session} · {count(runs, 'run')}{spent(tokens, cost)}", "dim"))
