"""Run a routine once. Its result alone goes to stdout; progress and errors go to stderr.

examples:
  berry run chat "Name three berries"
  git diff | berry run chat "Write a commit message for this"
  berry run review --path agents --input '{"goal": "a haiku"}' --json
  berry run deploy --session nightly --grant process.run
"""

from argparse import ArgumentParser, Namespace

import msgspec

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.text import well_formed
from berry_tui.base.values import from_json
from berry_tui.cli.options import add_run_options, entry_name, opening
from berry_tui.cli.reaching import client_for, run_in_foreground
from berry_tui.front.piped_text import piped_text
from berry_tui.language.limits import MAX_PAYLOAD_DEPTH
from berry_tui.plain.single_run import SingleRun
from berry_tui.protocol.commands import Open, Resume, Start


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("entry", metavar="ENTRY", help="a routine's name, or its .md file")
    parser.add_argument("text", nargs="?", type=well_formed, metavar="TEXT", help="its input; piped text is added")
    parser.add_argument("--input", type=well_formed, metavar="JSON", help="its input, as JSON")
    add_output_options(parser)
    parser.add_argument(
        "--session", type=well_formed, default="", metavar="ID", help="a session to run in, or to create"
    )
    add_run_options(parser)


def add_output_options(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as one JSON value")
    parser.add_argument("--events", action="store_true", help="print what happens as JSON lines, the result last")


def run(options: Namespace) -> int:
    command = opening(options)
    command.session, command.create = options.session, True
    return see_through(command, _start(options), options)


def see_through(command: Open, start: Start | Resume, options: Namespace) -> int:
    async def go() -> int:
        return await SingleRun(await client_for(Home.find(), command), as_json=options.json).run(command, start)

    command.chat, command.gives_up, command.sends_trace = False, True, options.events
    return run_in_foreground(go())


def _start(options: Namespace) -> Start:
    entry = entry_name(options.entry)
    if options.input is None:
        text = "\n\n".join(filter(None, (options.text, piped_text())))
        return Start("", entry, {}, text or None)
    if options.text is not None:
        raise Failure("usage", "Give TEXT or --input, not both.")
    try:
        return Start("", entry, from_json(options.input))
    except RecursionError as error:
        raise Failure("too_large", f"--input nests more than {MAX_PAYLOAD_DEPTH} levels. Flatten it.") from error
    except msgspec.DecodeError as error:
        raise Failure("usage", f"--input is not JSON: {error}. For plain text, leave out --input.") from error
