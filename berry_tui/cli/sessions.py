"""List sessions, the most recent first, or search, rename, move or delete them. Open one with 'berry --resume ID'.

examples:
  berry sessions
  berry sessions search release notes
  berry sessions rename 3f9a Release notes
  berry sessions move 3f9a ~/projects/renamed
  berry sessions delete 3f9a
"""

import asyncio
from argparse import ArgumentParser, Namespace

from berry_tui.base.failure import Failure
from berry_tui.base.hints import say
from berry_tui.base.home import Home
from berry_tui.base.text import well_formed
from berry_tui.cli.options import add_json, count, user_path, workspace
from berry_tui.cli.reaching import command_session, open_database
from berry_tui.cli.tables import local_time, print_json, print_standing, print_table
from berry_tui.host.listing import sessions_now
from berry_tui.host.old_source import mark_sessions
from berry_tui.protocol.commands import Delete, Move, Rename
from berry_tui.protocol.overview import SessionInfo
from berry_tui.protocol.standing import state_words
from berry_tui.store.search import search

LISTED = 30


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=["list", "search", "rename", "move", "delete"], default="list")
    parser.add_argument("words", nargs="*", type=well_formed, metavar="WORD", help="as in the examples")
    parser.add_argument("--here", action="store_true", help="list only those of this folder")
    parser.add_argument("--limit", type=count, metavar="N", help=f"by default {LISTED}; --json lists all sessions")
    add_json(parser)


def run(options: Namespace) -> int:
    match options.action, options.words:
        case "list", []:
            asyncio.run(_list(options))
        case "search", [_, *_]:
            asyncio.run(_search(options))
        case "rename", [session, *title] if session and title:
            command_session(Rename(session, " ".join(title)))
        case "move", [session, folder] if session and folder:
            command_session(Move(session, str(user_path(folder).absolute())))
        case "delete", [session] if session:
            command_session(Delete(session))
        case _:
            raise Failure("usage", "Use 'search WORDS', 'rename ID TITLE', 'move ID FOLDER' or 'delete ID'.")
    return 0


async def _list(options: Namespace) -> None:
    home, limit = Home.find(), options.limit or (-1 if options.json else LISTED)
    async with open_database(home) as database:
        found = await sessions_now(home, database, folder=workspace() if options.here else "", limit=limit)
        await mark_sessions(home, database, found)
    if options.json:
        print_json(found)
    elif found:
        rows = ((info.id, _state(info), local_time(info.updated), info.agent, info.title) for info in found)
        print_table(("ID", "STATE", "CHANGED", "AGENT", "TITLE"), rows)
        print_standing(home, (info.id for info in found if info.old_source))
    else:
        say("There are no sessions yet. Run 'berry' to start one.")


def _state(info: SessionInfo) -> str:
    marks = {"interrupted": info.interrupted, "unread": info.unread, "old source": info.old_source}
    return ", ".join([state_words(info.state), *(mark for mark, applies in marks.items() if applies)])


async def _search(options: Namespace) -> None:
    async with open_database(Home.find()) as database:
        hits = await search(database, " ".join(options.words), options.limit or LISTED)
    if options.json:
        print_json(hits)
    elif hits:
        print_table(("ID", "TITLE", "MESSAGE"), ((hit.session.id, hit.session.title, hit.snippet) for hit in hits))
    else:
        print("No message has all those words.")
