"""Take back what a session's agent has changed in files. Your own later edits stay.

It shows what it will do, and asks. With no terminal and no --yes it only shows that, and exits with 3.

examples:
  berry undo 3f9a
  berry undo 3f9a --turn last --yes
  berry undo 3f9a --redo --yes
"""

import sys
from argparse import ArgumentParser, Namespace

from berry_tui.base.exit_codes import WAITING
from berry_tui.base.failure import Failure
from berry_tui.cli.diff import add_selection, selection_of
from berry_tui.cli.options import at_terminal
from berry_tui.cli.reaching import command_session
from berry_tui.protocol.commands import PreviewUndo, Undo
from berry_tui.protocol.review import Selection, UndoPlan


def add_arguments(parser: ArgumentParser) -> None:
    add_selection(parser)
    parser.add_argument("--yes", "-y", action="store_true", help="do not ask, also about changes that may be yours")
    parser.add_argument("--keep-unsure", action="store_true", help="keep the changes that may be yours")
    parser.add_argument("--redo", action="store_true", help="take back the last undo")


def run(options: Namespace) -> int:
    if options.redo and (options.path or options.turn or options.task):
        raise Failure("usage", "--redo takes back the last undo whole. Leave out the path, --turn and --task.")
    selection = Selection(redo=True) if options.redo else selection_of(options)
    shown, unsure = "", not options.keep_unsure
    if not options.yes:
        if not (plan := command_session(PreviewUndo(options.session, selection))).acts:
            return _report(plan)
        print(*plan.lines(), sep="\n", flush=True)
        if not at_terminal():
            print("Nothing was changed. Add --yes to do this.", file=sys.stderr)
            return WAITING
        if not _agrees("Do this?"):
            print("Nothing was changed.", file=sys.stderr)
            return 0
        shown, unsure = plan.id, unsure and (not plan.unsure or _agrees("Also where the change may be your own?"))
    return _report(command_session(Undo(options.session, selection, unsure, shown)))


def _report(plan: UndoPlan) -> int:
    print(*["There is nothing to undo."] * (not plan.acts), *plan.lines(done=True), sep="\n")
    return 0


def _agrees(question: str) -> bool:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
