"""What the options `name` and `copy` give a task: a name with a conversation that is kept, and a copy of the folder."""

from contextlib import suppress
from itertools import count

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.base.values import Json
from berry_tui.language.paths import select
from berry_tui.language.routine import ToolUse
from berry_tui.protocol.events import Started, parent_of
from berry_tui.protocol.state import SessionState
from berry_tui.tools.copies.places import name_copy
from berry_tui.tools.scope import Scope

MOST_CHARACTERS = 32


def as_label(text: str) -> str:
    """A name as one word, so that the person can type it after /tell."""
    return "-".join(one_line(text).split())[:MOST_CHARACTERS]


def free_label(state: SessionState, caller: str, wanted: str) -> str:
    """`wanted`, with a number after it if one of the caller's running tasks has that name."""
    taken = {work.label for work in state.work.values() if parent_of(work.id) == caller}
    labels = (f"{wanted}-{number}" if number > 1 else wanted for number in count(1))
    return next(label for label in labels if label not in taken)


def chosen(path: str, input: Json) -> Json:
    """What an option's path selects in a call's input, or None."""
    with suppress(Failure):
        return select(path, {"input": input})
    return None


def name_task(state: SessionState, use: ToolUse, started: Started) -> None:
    if not use.label:
        return
    given = chosen(use.label, started.input)
    wanted = as_label(given) if isinstance(given, str) else ""
    started.label = free_label(state, parent_of(started.call), wanted or use.name)
    started.conversation = f"@{started.call}"


def copy_for(scope: Scope, use: ToolUse, started: Started) -> str:
    """The name of the task's copy, if it is to have one. One that can change nothing needs none."""
    wanted = use.copy and chosen(use.copy, started.input) and not use.read_only and scope.policy.mode != "read-only"
    return name_copy(started.call, started.label, scope.real_folder) if wanted else ""
