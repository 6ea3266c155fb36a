"""The commands that show what the agent has changed in files, and take it back."""

import re
from itertools import islice

from msgspec.structs import replace

from berry_tui.base.failure import Failure
from berry_tui.base.hints import aimed
from berry_tui.base.text import one_line, spelled_out
from berry_tui.front.front_end import FrontEnd, Option
from berry_tui.front.patches import file_line, patch
from berry_tui.protocol import commands
from berry_tui.protocol.review import Review, Selection, UndoPlan, summary

LISTED_FILES = 50
SHOWN_LINES = 2000
NO_CHANGES = "The agent has changed no files, or its changes have been undone."

_WHAT = re.compile(r"(?:(?:all|turn (\d{1,15})|task (\S+))(?: +|$))?(?:hunk (\w+) +)?(.*)", re.DOTALL)
_ANSWER = re.compile(r"(.*?)(?:(?:^| +)(yes|sure)(?: ([0-9a-f]{8}))?)?", re.DOTALL)


def selection_of(what: str) -> Selection:
    found = _WHAT.fullmatch(what)
    assert found
    return Selection(int(found[1] or 0), found[2] or "", path=found[4], hunk=found[3] or "")


def split_answer(argument: str) -> tuple[str, str, str]:
    """Splits `WHAT [yes|sure [PLAN]]`. `yes` undoes everything, and `sure` keeps what may be the person's own work.

    PLAN is the id of the preview that the person agreed to.
    """
    found = _ANSWER.fullmatch(argument)
    assert found
    return found[1], found[2] or "", found[3] or ""


async def diff(front: FrontEnd, what: str) -> None:
    diffs = await front.request(commands.ReadDiff(front.session, selection_of(what))) if front.follower.stored else []
    if not diffs:
        front.say(f"No change stands in {one_line(what)}. /diff lists the changes." if what else NO_CHANGES)
        return
    lines = [] if what else _overview(await front.request(commands.ListChanges(front.session)))
    text = patch(diffs, ids=True)
    lines += [spelled_out(line.removesuffix("\n").removesuffix("\r")) for line in islice(text, SHOWN_LINES)]
    if next(text, None):
        lines.append(aimed(f"… There is more. Name a file, or run 'berry diff {front.session}'."))
    front.show("Changes", lines)


def _overview(review: Review) -> list[str]:
    lines = []
    for turn in reversed(review.turns):
        lines.append(f"turn {turn.turn}  {summary(turn.files)}  {turn.message}")
        lines += [f"  task {task.task}  {summary(task.files)}  {one_line(task.title)}" for task in turn.tasks]
        lines += [f"  {file_line(file)}" for file in turn.files[:LISTED_FILES]]
        lines += [f"  … and {len(turn.files) - LISTED_FILES:,} more"] * (len(turn.files) > LISTED_FILES)
    return [*lines, "/undo takes back the last turn. Or name what: all, turn ID, task ID, FILE, or hunk ID FILE.", ""]


async def undo(front: FrontEnd, argument: str) -> None:
    what, answer, shown = split_answer(argument)
    _require_person(front)
    if what:
        await _take_back(front, f"/undo {what}", "Undo", selection_of(what), answer, shown)
    elif front.follower.stored and (turns := (await front.request(commands.ListChanges(front.session))).turns):
        title, selection = f"Undo “{one_line(turns[0].message, 40)}”", Selection(turns[0].turn)
        await _take_back(front, f"/undo turn {selection.turn}", title, selection, answer, shown)
    else:
        front.say(NO_CHANGES)


async def redo(front: FrontEnd, argument: str) -> None:
    what, answer, shown = split_answer(argument)
    _require_person(front)
    if what:
        raise Failure("usage", "/redo takes nothing after it but yes. It takes back the last undo.")
    await _take_back(front, "/redo", "Take back the last undo", Selection(redo=True), answer, shown)


def _require_person(front: FrontEnd) -> None:
    if not front.typed:
        raise Failure("usage", f"Piped text cannot undo changes. Use 'berry undo {front.session}', or a terminal.")


async def _take_back(front: FrontEnd, line: str, title: str, selection: Selection, answer: str, shown: str) -> None:
    if answer:
        plan = await front.request(commands.Undo(front.session, selection, answer == "yes", shown))
        # What was done is in the transcript.
        lines = replace(plan, actions=[one for one in plan.actions if one.verb == "leave"]).lines(done=True)
    elif (plan := await front.request(commands.PreviewUndo(front.session, selection))).acts:
        await confirm(front, line, title, plan)
        return
    else:
        lines = plan.lines()
    if lines := ["There is nothing to undo."] * (not plan.acts) + lines:
        front.show("What stays", lines)


async def confirm(front: FrontEnd, line: str, title: str, plan: UndoPlan) -> None:
    """Show a plan, and offer the command `line` with each answer to it."""
    options = [Option(f"{line} yes {plan.id}", "Yes")]
    if plan.unsure:
        options = [
            Option(f"{line} sure {plan.id}", "Yes, but keep what may be my own changes"),
            Option(f"{line} yes {plan.id}", "Yes, all of it"),
        ]
    await front.confirm(f"{title}?", plan.lines(most=LISTED_FILES, warn_first=True), [*options, Option("", "No")])
