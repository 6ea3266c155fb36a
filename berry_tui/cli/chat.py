"""Open the chat. The agent lives in a background process, so its work goes on when you leave.

examples:
  berry                          a new session with the default agent
  berry --continue               the latest session of this folder
  berry chat helper --path .     an agent of your own
  berry --host ssh://box/~/app   a chat in a folder of another machine
  echo Hello | berry chat        each line of input is a message
"""

import gc
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.host_process import spawn_host_early
from berry_tui.base.text import well_formed
from berry_tui.cli.options import add_run_options, opening

if TYPE_CHECKING:
    from berry_tui.protocol.client import Client
    from berry_tui.protocol.commands import Open

PICK = "\0"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("agent", nargs="?", default="", metavar="AGENT", help="a routine's name, or its .md file")
    which = parser.add_mutually_exclusive_group()
    which.add_argument("-c", "--continue", dest="latest", action="store_true", help="the latest session of this folder")
    which.add_argument("-r", "--resume", nargs="?", const=PICK, default="", metavar="ID", help="another session")
    parser.add_argument("--plain", action="store_true", help="line mode, for screen readers and native scrollback")
    add_run_options(parser)


def run(options: Namespace) -> int:
    home = Home.find()
    terminal = sys.stdin.isatty()
    draws = terminal and can_draw() and not options.plain
    if options.resume == PICK and not draws:
        raise no_picker()
    # Before anything heavy is imported, so that the host starts while the screen does.
    starting = spawn_host_early(home) if terminal else None
    if draws:
        # Start-up makes many objects and no garbage. Collection starts again once the chat is drawn.
        gc.disable()
    if not terminal:
        return _piped(home, opening_of(options))

    def command() -> "Open":
        opened = opening_of(options)
        opened.usual_mode = True
        return opened

    def client() -> "Client":
        from berry_tui.protocol.socket_client import SocketClient

        return SocketClient(home, starting=starting, catch_up=not draws)

    if draws:
        return full_screen(client, home, command, pick_session=options.resume == PICK)
    return line_mode(client(), command())


def opening_of(options: Namespace) -> "Open":
    command = opening(options, agent=options.agent)
    command.latest, command.session = options.latest, well_formed(options.resume.strip(PICK))
    return command


def can_draw() -> bool:
    return sys.stdout.isatty() and os.environ.get("TERM", "").lower() not in ("dumb", "unknown")


def no_picker() -> Failure:
    return Failure("usage", "Line mode needs the session's id after --resume. Run 'berry sessions' to list them.")


def full_screen(
    client: Callable[[], "Client"], home: Home, command: Callable[[], "Open"], *, pick_session: bool
) -> int:
    """`client` and `command` are called once the first prompt is drawn, since they import much."""
    from berry_tui.tui.first_prompt import FirstPrompt

    with FirstPrompt() as prompt:
        prompt.read_during(_load_the_loop)
        from berry_tui.tui.launch import run_chat

        return run_chat(client(), command(), home, prompt, pick_session=pick_session)


def _load_the_loop() -> None:
    # The screen talks only to its host, and OpenSSL would be a tenth of its memory. asyncio works without it.
    if "ssl" not in sys.modules:
        sys.modules["ssl"] = None  # type: ignore[assignment]
        import_module("asyncio")
        del sys.modules["ssl"]
    import_module("berry_tui.tui.launch")


def line_mode(client: "Client", command: "Open") -> int:
    import asyncio

    from berry_tui.plain.interactive import InteractiveChat

    return asyncio.run(InteractiveChat(client).run(command))


def _piped(home: Home, command: "Open") -> int:
    from berry_tui.cli.reaching import client_for, run_in_foreground
    from berry_tui.plain.piped import piped_chat

    async def chat() -> int:
        return await piped_chat(await client_for(home, command), command)

    return run_in_foreground(chat())
