"""Print what a session's agent has changed in files, as a patch.

It holds what still stands: none of your own edits, and nothing that has been undone.

examples:
  berry diff 3f9a
  berry diff 3f9a --stat
  berry diff 3f9a --turn last src/
"""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from berry_tui.base.text import one_line, spelled_out, well_formed
from berry_tui.cli.options import count, session_id
from berry_tui.cli.reaching import command_session
from berry_tui.front.patches import file_line, patch
from berry_tui.protocol.commands import ListChanges, ReadDiff
from berry_tui.protocol.review import Selection, summary

_LAST = -1


def add_arguments(parser: ArgumentParser) -> None:
    add_selection(parser)
    parser.add_argument("--stat", action="store_true", help="list the files with their counts, and the turns and tasks")


def add_selection(parser: ArgumentParser) -> None:
    parser.add_argument("session", type=session_id, metavar="SESSION", help="as 'berry sessions' lists it")
    parser.add_argument("path", nargs="?", type=_given, metavar="PATH", help="from the session's folder")
    parser.add_argument("--turn", type=_turn, default=0, metavar="ID", help="only this turn, or the 'last'")
    parser.add_argument("--task", type=_given, metavar="ID", help="only this task")


def _given(text: str) -> str:
    if not text:  # As an unset variable gives. It would select everything.
        raise ArgumentTypeError("it is empty")
    return well_formed(text)


def _turn(text: str) -> int:
    return _LAST if text == "last" else count(text)


def selection_of(options: Namespace) -> Selection:
    turn = options.turn
    if turn == _LAST:
        turn = next((one.turn for one in command_session(ListChanges(options.session)).turns), 0)
    return Selection(turn, options.task or "", path=options.path or "")


def run(options: Namespace) -> int:
    diffs = command_session(ReadDiff(options.session, selection := selection_of(options)))
    if not diffs:
        print("No changes.", file=sys.stderr)
    elif options.stat:
        print(*(file_line(diff.file) for diff in diffs), summary([diff.file for diff in diffs]), sep="\n")
        for turn in reversed(command_session(ListChanges(options.session)).turns) if selection == Selection() else ():
            print(f"--turn {turn.turn}  {summary(turn.files)}  {turn.message}")
            for task in turn.tasks:
                print(f"  --task {task.task}  {summary(task.files)}  {one_line(task.title)}")
    elif sys.stdout.isatty():
        sys.stdout.writelines(spelled_out(line.replace("\r\n", "\n")) for line in patch(diffs))
    else:
        sys.stdout.writelines(patch(diffs))
    return 0
