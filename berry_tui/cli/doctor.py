"""Check everything that Berry needs, and say how to fix what is wrong. The exit code is 1 if something is.

It asks each provider for its list of models, which costs nothing. It prints no key, and leaves the host as it is.
"""

import asyncio
import os
import shutil
import sqlite3
import sys
import tempfile
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Literal

from msgspec import Struct

from berry_tui.base import login_service
from berry_tui.base.config import Config, load_config
from berry_tui.base.environment import Environment
from berry_tui.base.failure import Failure
from berry_tui.base.hints import say
from berry_tui.base.home import Home
from berry_tui.cli.brought import survey
from berry_tui.cli.host_control import HostReport, look_at_host
from berry_tui.cli.options import add_json, workspace
from berry_tui.cli.sandbox_check import check_sandbox
from berry_tui.cli.sources import sources_for
from berry_tui.cli.tables import local_time, print_json
from berry_tui.host.upgrading import read_only
from berry_tui.models.pool import Models
from berry_tui.protocol.values import Settings
from berry_tui.runtime.services import routine_folders
from berry_tui.store.failures import storage_failure
from berry_tui.store.schema import MIGRATIONS
from berry_tui.tools.acp.declared import command_of
from berry_tui.tools.scope import Scope

_MILD = ("warning", "no_model", "engine")
"""The codes of failures that are only warnings, since Berry can still be used."""


class Finding(Struct):
    name: str
    status: Literal["ok", "warning", "problem"]
    message: str


def add_arguments(parser: ArgumentParser) -> None:
    add_json(parser)


def run(options: Namespace) -> int:
    findings = asyncio.run(_examine(Home.find()))
    if options.json:
        print_json(findings)
    else:
        width = max(len(finding.name) for finding in findings)
        for finding in findings:
            message = finding.message.replace("\n", "\n" + " " * (width + 11))
            say(f"{finding.status:<9}{finding.name:<{width}}  {message}")
    return int(any(finding.status == "problem" for finding in findings))


async def _examine(home: Home) -> list[Finding]:
    configuration = await _check("configuration", partial(_configuration, home))
    folder = await _check("home", partial(_home, home))
    findings = [configuration, folder, await _check("terminal", _terminal), await _check("search", _search)]
    if folder.status == "problem":
        return findings
    findings.append(await _check("sandbox", partial(check_sandbox, home, workspace())))
    host = await look_at_host(home)
    findings += [await _check("database", partial(_database, home)), await _check("host", partial(_host, host))]
    if starts := _next_starts(home):
        findings.append(await _check("schedules", partial(_schedules, home, host, starts)))
    if triggers := _active_triggers(home):
        findings.append(await _check("triggers", partial(_triggers, home, host, triggers)))
    findings += await _models(home, load_config(home) if configuration.status == "ok" else None)
    for name in load_config(home).agents if configuration.status == "ok" else ():
        findings.append(await _check(f"agent {name}", partial(_other_agent, home, name)))
    findings += _brought(home)
    folders = (folder for folder in routine_folders(home, Settings(workspace())) if folder.is_dir())
    return findings + [await _check("agents", partial(_agents, folder)) for folder in folders]


async def _check(name: str, check: Callable[[], str | Awaitable[str]]) -> Finding:
    try:
        result = check()
        return Finding(name, "ok", result if isinstance(result, str) else await result)
    except Failure as failure:
        return Finding(name, "warning" if failure.code in _MILD else "problem", failure.message)


def _brought(home: Home) -> list[Finding]:
    try:
        found = survey(home, Path(workspace()))
    except Failure as failure:
        return [Finding("workspace", "problem", failure.message)]
    wanting = ("waiting", "left out")
    return [
        Finding(name, "warning" if name in wanting else "ok", "\n".join(ones)) for name, ones in found.items() if ones
    ]


def _other_agent(home: Home, name: str) -> str:
    scope = Scope(Path(workspace()), Environment(os.environ))
    return f"{command_of(name, load_config(home).agents[name], scope)[0]} is there. It was not started."


def _search() -> str:
    return shutil.which("rg") or "Built in. With ripgrep installed, it is faster."


def _configuration(home: Home) -> str:
    load_config(home)
    return str(home.config_file) if home.config_file.exists() else f"The defaults; there is no {home.config_file}."


def _home(home: Home) -> str:
    try:
        with tempfile.TemporaryFile(dir=home.folder(), buffering=0) as trial:
            trial.write(bytes(1 << 20))
    except OSError as error:
        fix = "Free some space there, or set BERRY_HOME to a folder that you can write"
        raise Failure("home", f"Cannot write in {home.data}: {error.strerror}. {fix}.") from error
    return str(home.data)


def _database(home: Home) -> str:
    path = home.database
    if not path.exists():
        return "There is none yet; the first session makes it."
    try:
        with read_only(home) as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            (verdict,) = database.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.Error as error:
        raise storage_failure(path, error) from error
    if verdict != "ok":
        raise Failure("storage", f"{path} is damaged. Restore a backup, or move it away to start afresh.")
    if version > len(MIGRATIONS):
        raise Failure("storage", f"{path} was written by a newer Berry. Upgrade Berry to open it.")
    return f"{path} is sound ({path.stat().st_size / 1e6:.1f} MB)."


def _host(host: HostReport | None) -> str:
    if not host:
        return "It is not running; the chat starts it."
    if host.advice:
        raise Failure("host" if host.is_stuck else "warning", host.advice)
    return f"It is running as process {host.pid}."


def _next_starts(home: Home) -> list[float]:
    """When each active schedule is due, the soonest first. The database is not migrated for this."""
    try:
        with read_only(home) as database:
            return [due for (due,) in database.execute("SELECT due FROM schedules WHERE due IS NOT NULL ORDER BY due")]
    except sqlite3.Error:  # The check of the database says what is wrong.
        return []


def _while_stalled(host: HostReport | None) -> str:
    """The end of a sentence about what does not happen without a host. It is empty if the host works."""
    if not host:
        return "while the host is stopped. Run 'berry host start'."
    return "until the host works again." if host.is_stuck else ""


def _schedules(home: Home, host: HostReport | None, starts: list[float]) -> str:
    overdue, at = starts[0] < time.time(), local_time(starts[0])
    stalled = _while_stalled(host)
    lines = []
    if stalled:
        due = f"A schedule is overdue since {at}" if overdue else f"A schedule is due at {at}"
        lines.append(f"{due}, and nothing fires {stalled}")
    if not login_service.is_installed(home):
        lines.append(login_service.reboot_advice())
    elif not login_service.starts_this_install(home):
        lines.append("At login, another install of Berry starts the host. Run 'berry host install' to use this one.")
    if lines:
        raise Failure("host" if stalled and overdue else "warning", "\n".join(lines))
    return f"{len(starts)} active, the next at {at}. The host starts at login."


def _active_triggers(home: Home) -> int:
    body = "CAST(body AS TEXT)"
    active = f"json_type({body}, '$.trigger') NOT NULL AND json_type({body}, '$.status') IS NULL"
    try:
        with read_only(home) as database:
            return int(database.execute(f"SELECT count(*) FROM schedules WHERE {active}").fetchone()[0])
    except sqlite3.Error:
        return 0


def _triggers(home: Home, host: HostReport | None, count: int) -> str:
    if stalled := _while_stalled(host):
        raise Failure("host", f"No webhook is answered and no file is watched {stalled}")
    if not login_service.is_installed(home):
        raise Failure("warning", login_service.reboot_advice())
    return f"{count} active. The host starts at login."


def _terminal() -> str:
    name = os.environ.get("TERM", "")
    if name in ("", "dumb"):
        raise Failure("warning", "TERM names no terminal that can draw the chat. Set it, or use 'berry --plain'.")
    if not sys.stdout.isatty():
        return f"{name}."
    columns, rows = os.get_terminal_size(sys.stdout.fileno())
    return f"{name}, {columns} by {rows}."


async def _models(home: Home, config: Config | None) -> list[Finding]:
    """With a broken configuration no provider is asked, since a key could then go to the wrong address."""
    async with Models(home) as models:
        checks = models.checks(config or Config(), os.environ)
        if config is None:
            return [await _check("engine", checks.engine)]
        try:
            names = await checks.providers()
        except Failure as failure:
            return [Finding("providers", "problem", failure.message), await _check("engine", checks.engine)]
        providers = (_check(name, partial(checks.provider, name)) for name in names)
        return list(await asyncio.gather(*providers, _check("model", checks.model), _check("engine", checks.engine)))


def _agents(folder: Path) -> str:
    if not any(path.is_file() for path in folder.rglob("*")):
        return f"{folder} is empty."
    build = sources_for([folder], reviewing=True).build_tree(folder)
    if build.warnings:
        raise Failure("warning", "\n".join(build.warnings))
    return f"{folder} builds."
