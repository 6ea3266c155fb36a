"""Show the State that agents keep: that of this folder's agents, of one agent, or of one session.

examples:
  berry state                     every record of the agents that this folder can start
  berry state watcher             those that one agent can read
  berry state watcher last        one value, as JSON
  berry state --session 3f9a      a session's own records, and its agent's
"""

import asyncio
from argparse import ArgumentParser, Namespace
from pathlib import Path

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.text import nearest, one_line, well_formed
from berry_tui.base.values import JsonObject, to_json
from berry_tui.cli.options import add_paths, entry_name, session_id, workspace
from berry_tui.cli.reaching import open_database
from berry_tui.cli.sources import sources_for
from berry_tui.cli.tables import print_json, print_table
from berry_tui.language.build import Build
from berry_tui.protocol.values import Settings
from berry_tui.store.database import Database
from berry_tui.store.history import History
from berry_tui.store.listing import find_session
from berry_tui.store.records import StateRecords, application_scope, kept_build, scopes_in_use, session_scope


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("words", nargs="*", type=well_formed, metavar="[AGENT] KEY", help="an agent, then a key")
    parser.add_argument("--session", type=session_id, metavar="ID", help="in place of an agent")
    parser.add_argument("--json", action="store_true", help="a list of {scope, key, version, value}")
    add_paths(parser)


def run(options: Namespace) -> int:
    agent, *keys = ["", *options.words] if options.session else options.words or [""]
    if len(keys) > 1:
        raise Failure("usage", "Give one key, after an agent or --session ID, as in 'berry state watcher last'.")
    records = asyncio.run(_records(options, agent))
    if keys:
        print_json(_value(records, keys[0]))
    elif options.json:
        print_json(records)
    elif records:
        rows = ((one["key"], str(one["version"]), one_line(to_json(one["value"])), one["scope"]) for one in records)
        print_table(("KEY", "VERSION", "VALUE", "KEPT FOR"), rows)
    else:
        print("There is no State. An agent writes some with runtime.state.write.")
    return 0


def _value(records: list[JsonObject], key: str) -> object:
    for record in records:
        if record["key"] == key:
            return record["value"]
    near = nearest(key, (record["key"] for record in records))
    fix = f"Did you mean {near!r}?" if near else "Leave the key out to list them."
    raise Failure("usage", f"There is no record {one_line(key, 80)!r}. {fix}")


async def _records(options: Namespace, agent: str) -> list[JsonObject]:
    async with open_database(Home.find()) as database:
        records = []
        for scope in dict.fromkeys(await _scopes(database, options, agent)):
            for key, value, version in await StateRecords(database, scope).all():
                records.append({"scope": scope.removeprefix("app:"), "key": key, "version": version, "value": value})
        return records


async def _scopes(database: Database, options: Namespace, agent: str) -> list[str]:
    settings = Settings(workspace())
    if options.session:
        return await _scopes_of_session(database, options.session)
    sources = sources_for(options.path)
    if agent:
        try:
            return _scopes_of(sources.build(entry_name(agent)), settings)
        except Failure as failure:
            try:
                return await _scopes_of_session(database, agent)
            except Failure:
                raise failure from None
    roots = tuple(application_scope(scope) for scope in sources.scopes())
    here = application_scope(f"{Path(settings.folder).resolve()}/")
    return [
        scope
        for scope in await scopes_in_use(database)
        if scope.partition("#")[0] in roots or f"{scope}/".startswith(here)
    ]


async def _scopes_of_session(database: Database, name: str) -> list[str]:
    history = History(database, await find_session(database, name))
    state, run = await history.state(), await history.last_main_run()
    build = run and Build.load(await kept_build(database, state.id, run.revision))
    return [session_scope(state.id), *(_scopes_of(build, state.settings) if build else ())]


def _scopes_of(build: Build, settings: Settings) -> list[str]:
    """The entry's own comes first."""
    routines = [build.routines[build.entry], *build.routines.values()]
    return [application_scope(settings.as_first_named(routine.scope)) for routine in routines]
