"""The background process that owns your sessions. The chat starts it, and it leaves when it has long been idle.

actions:
  status     say whether it runs, and change nothing; exit code 1 if it does not run or answer
  start      start it in the background, or have one that runs other code hand its work over
  stop       stop it; unfinished work goes on when it next starts
  serve      run it in the foreground, until it is stopped
  install    start it at login (systemd or launchd), so that schedules survive a reboot
  uninstall  undo that
"""

import asyncio
from argparse import ArgumentParser, Namespace

from berry_tui.base.failure import Failure
from berry_tui.base.hints import say
from berry_tui.base.home import Home
from berry_tui.base.host_process import host_lock, host_log
from berry_tui.cli.host_control import HostReport, look_at_host, stop_host
from berry_tui.cli.options import add_json
from berry_tui.cli.tables import local_time, print_json
from berry_tui.protocol.commands import Status, Wake
from berry_tui.protocol.socket_client import SocketClient


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "action", nargs="?", choices=["status", "start", "stop", "serve", "install", "uninstall"], default="status"
    )
    add_json(parser)


def run(options: Namespace) -> int:
    home = Home.find()
    match options.action:
        case "serve":
            return _serve(home)
        case "install" | "uninstall":
            from berry_tui.base.login_service import install, uninstall

            print(install(home) if options.action == "install" else uninstall(home))
            return 0
        case "stop":
            stopped = stop_host(home)
            print("The host has stopped." if stopped else "null" if options.json else "The host is not running.")
            return 0
        case "start":
            asyncio.run(SocketClient(home).request_once(Status()))
            asyncio.run(SocketClient(home).request_once(Wake()))  # Its answer comes once webhooks are served.
    report = asyncio.run(look_at_host(home))
    if options.json:
        print_json(report)
    else:
        say(_describe(home, report) if report else "The host is not running.")
    return int(not report or report.is_stuck)


def _describe(home: Home, report: HostReport) -> str:
    lines = [report.advice] if report.advice else []
    if report.version:
        since = f", since {local_time(report.started)}" if report.started else ""
        lines.insert(0, f"The host is running: process {report.pid}, Berry {report.version}{since}.")
    counts = f"Clients: {report.clients}. Open sessions: {report.sessions}. Runs: {report.runs}. "
    return "\n".join([*lines, f"{counts if report.state == 'running' else ''}Log: {host_log(home)}"])


def _serve(home: Home) -> int:
    from berry_tui.host.daemon import run_host

    if run_host(home, exits_when_idle=False):
        raise Failure(
            "usage", f"A host is running already, as process {host_lock(home).holder()}. Run 'berry host stop'."
        )
    return 0
