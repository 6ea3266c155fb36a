"""Answer a request: with a choice's id, label or number, with text, or with JSON for a form.

Given only a session, it answers that session's oldest request. A permission is answered that way only if it is the one
open request and has waited two seconds; otherwise name it with --request, as 'berry inbox' lists it.

examples:
  berry answer nightly later && berry resume nightly
  berry answer --request 3f9a01c2:41 once
  berry answer --request 3f9a01c2:41 "no, run only the unit tests"
"""

from argparse import ArgumentParser, Namespace

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line, well_formed
from berry_tui.cli.options import session_id
from berry_tui.cli.reaching import command_session
from berry_tui.protocol.commands import Answer


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("session", nargs="?", type=session_id, metavar="SESSION", help="as 'berry sessions' lists it")
    parser.add_argument("value", type=well_formed, metavar="VALUE", help="a choice, text, or JSON for a form")
    parser.add_argument("--request", type=well_formed, metavar="ID", help="the one request that this answers")


def run(options: Namespace) -> int:
    command = Answer(options.session, value=options.value, typed=True)
    if options.request is not None:
        command.session, _, number = options.request.rpartition(":")
        if not (command.session and number.isascii() and number.isdigit() and number.strip("0") and len(number) < 16):
            raise Failure("usage", f"{one_line(options.request, 80)!r} is no request's id. 'berry inbox' lists them.")
        if not command.session.startswith(options.session or ""):
            raise Failure("usage", f"That request is not of session {options.session}. Leave out the session.")
        command.asked = int(number)
    elif not options.session:
        raise Failure("usage", "Say what to answer: 'berry answer SESSION VALUE' or 'berry answer --request ID VALUE'.")
    request, answered = command_session(command)
    print(f"Answered {one_line(answered.label)!r} to: {one_line(f'{request.prompt} {request.detail}', 500)}")
    return 0
