"""The background process that owns your sessions. The chat starts it, and it leaves when it has long been idle.

actions:
  status     say whether it runs; exit code 1 if not
  stop       stop it; unfinished work goes on when it next starts
  serve      run it in the foreground, until it is stopped
  install    start it at login (systemd or launchd), so that schedules survive a reboot
  uninstall  undo that
"""

import asyncio
from argparse import ArgumentParser, Namespace

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.host_process import host_lock, host_log
from berry_tui.cli.tables import local_time, print_json
from berry_tui.protocol.commands import Status, Stop
from berry_tui.protocol.socket_client import SocketClient


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "action", nargs="?", choices=["status", "stop", "serve", "install", "uninstall"], default="status"
    )
    parser.add_argument("--json", action="store_true")


def run(options: Namespace) -> int:
    home = Home.find()
    if options.action == "serve":
        return _serve(home)
    if options.action in ("install", "uninstall"):
        from berry_tui.cli.login_service import install, uninstall

        print(install(home) if options.action == "install" else uninstall(home))
        return 0
    client = SocketClient(home, may_start=False)
    try:
        if options.action == "stop":
            asyncio.run(client.request_once(Stop()))
            print("The host has stopped.")
            return 0
        status = asyncio.run(client.request_once(Status()))
    except Failure as failure:
        if failure.code != "no_host":
            raise
        print("null" if options.json else failure.message)
        return int(options.action == "status")
    if options.json:
        print_json(status)
    else:
        print(f"The host is running: process {status.pid}, Berry {status.version}, since {local_time(status.started)}.")
        print(
            f"Clients: {status.clients}. Open sessions: {status.sessions}. Runs: {status.runs}. Log: {host_log(home)}"
        )
    return 0


def _serve(home: Home) -> int:
    from berry_tui.host.daemon import run_host

    if run_host(home, exits_when_idle=False):
        raise Failure(
            "usage", f"A host is running already, as process {host_lock(home).holder()}. Run 'berry host stop'."
        )
    return 0
