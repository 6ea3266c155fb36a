"""Send a message to a session, from a script or a hook. The agent deals with it in the background.

examples:
  make || berry send 3f9a "The build failed. Have a look."
  berry send 3f9a --source ci --key run-812 --json '{"status": "failed"}'
  tail -50 build.log | berry send 3f9a --source build
"""

import asyncio
import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace

import msgspec

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.text import one_line, well_formed
from berry_tui.base.values import Json, from_json
from berry_tui.cli.options import session_id
from berry_tui.front.piped_text import piped_text
from berry_tui.protocol.commands import Send
from berry_tui.protocol.socket_client import SocketClient


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("session", type=session_id, metavar="ID", help="as 'berry sessions' lists it")
    text = add("text", type=well_formed, metavar="TEXT", help="without it, standard input is sent")
    text.required = False  # With nargs="?", it could not come after an option.
    add("--queue", action="store_true", help="wait for the end of the turn instead of steering it")
    add("--json", action="store_true", help="TEXT is JSON, and is sent as that value")
    add("--key", type=_not_empty, metavar="KEY", help="a message with a key that the session has seen adds nothing")
    add("--source", type=_not_empty, default=None, metavar="NAME", help="send it as data from NAME, not as your words")


def run(options: Namespace) -> int:
    text = _piped() if options.text is None else options.text
    content, key = _parsed(text) if options.json else text, options.key or os.urandom(8).hex()
    command = Send(options.session, content, key, options.queue, source=options.source or "")
    asyncio.run(SocketClient(Home.find()).request_once(command))
    return 0


def _not_empty(text: str) -> str:
    """An unset variable would otherwise turn the option off."""
    if not text.strip():
        raise ArgumentTypeError("it is empty; give a value, or leave the option out")
    return well_formed(text)


def _piped() -> str:
    if not (text := piped_text()).strip():
        raise Failure("usage", "There is nothing to send. Give TEXT, or pipe it in.")
    return text


def _parsed(text: str) -> Json:
    try:
        return from_json(text.removeprefix("\ufeff"))
    except (msgspec.DecodeError, RecursionError) as error:
        raise Failure("usage", f"That is not JSON: {one_line(str(error))}. Correct it, or leave out --json.") from None
