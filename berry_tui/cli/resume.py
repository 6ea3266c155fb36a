"""Finish a session's run that was interrupted or is waiting, and print its result as 'berry run' does.

It goes on from its last recorded step, on the source that it was started with.
"""

from argparse import ArgumentParser, Namespace

from berry_tui.cli.options import add_run_options, opening, session_id
from berry_tui.cli.run import add_output_options, see_through
from berry_tui.protocol.commands import Resume


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("session", type=session_id, metavar="ID", help="as 'berry sessions' lists it")
    add_output_options(parser)
    add_run_options(parser)


def run(options: Namespace) -> int:
    command = opening(options)
    command.session = options.session
    return see_through(command, Resume("", command.settings.limits), options)
