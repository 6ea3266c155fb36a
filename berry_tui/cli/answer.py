"""Answer a session's oldest open request: with a choice's id, label or number, with text, or with JSON for a form.

example:
  berry answer nightly later && berry resume nightly
"""

from argparse import ArgumentParser, Namespace

from berry_tui.base.text import well_formed
from berry_tui.cli.options import session_id
from berry_tui.cli.reaching import command_session
from berry_tui.protocol.commands import Answer


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("session", type=session_id, metavar="ID")
    parser.add_argument("value", type=well_formed, metavar="VALUE")


def run(options: Namespace) -> int:
    command_session(Answer(options.session, value=options.value, typed=True))
    return 0
