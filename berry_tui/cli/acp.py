"""Serve an agent to an editor, over the Agent Client Protocol on standard input and output.

The editor runs this command. Work goes on when it closes, and 'berry --resume' shows the same sessions.

examples:
  berry acp                      the default agent
  berry acp helper --path DIR    an agent of your own
"""

import os
import stat
from argparse import ArgumentParser, Namespace

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.host_process import spawn_host_early
from berry_tui.cli.options import add_run_options, opening


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("agent", nargs="?", default="", metavar="AGENT", help="a routine's name, or its .md file")
    add_run_options(parser)


def run(options: Namespace) -> int:
    if not all(map(_is_stream, (0, 1))):
        raise Failure("usage", "'berry acp' talks to an editor through pipes, not files. Let the editor start it.")
    home = Home.find()
    # Before anything heavy is imported, so that the host starts while the SDK loads.
    starting = spawn_host_early(home)

    import asyncio

    from berry_tui.acp.server import EditorServer
    from berry_tui.protocol.socket_client import SocketClient

    def connect() -> SocketClient:
        nonlocal starting
        child, starting = starting, None
        return SocketClient(home, starting=child, catch_up=True)

    command = opening(options, agent=options.agent)
    command.usual_mode = True
    asyncio.run(EditorServer(connect, command).serve())
    return 0


def _is_stream(descriptor: int) -> bool:
    mode = os.fstat(descriptor).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or os.isatty(descriptor)
