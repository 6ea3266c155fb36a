"""Which calls of one reply wait for which.

A model writes its calls as steps, one after the other. They run together only where that gives the same results.
"""

from pathlib import Path
from typing import NamedTuple

from berry_tui.base.failure import Failure
from berry_tui.base.values import Json
from berry_tui.protocol.events import Ended
from berry_tui.tools.tool import AnyTool
from berry_tui.tools.workspace import Guard

SKIPPED = "skipped"

_LOCAL = ("files.", "process.")
_HALTING = {
    "refused": "was refused",
    "denied": "was denied",
    "cancelled": "was cancelled",
    "interrupted": "was interrupted",
    "outcome_unknown": "may not have finished",
}


class Use(NamedTuple):
    tool: AnyTool
    input: Json
    says_it_changes: bool

    @property
    def changes(self) -> bool:
        is_local = self.tool.confinable or self.tool.name.startswith(_LOCAL)
        return self.says_it_changes or (has_effect(self.tool) and is_local)


def has_effect(tool: AnyTool) -> bool:
    return tool.effect == "outside" or tool.name == "process.stop"


def takes_turns(tool: AnyTool) -> bool:
    """Whether a call may have to wait for another, or another for it."""
    return tool.name.startswith(_LOCAL) or has_effect(tool)


def must_wait(guard: Guard, later: Use, earlier: Use) -> bool:
    """A change to a file, or a command, waits for whatever could notice it, and that waits for the change."""
    tools = later.tool, earlier.tool
    if not (later.changes or earlier.changes):
        return False
    if all(map(has_effect, tools)) or not all(tool.name.startswith("files.") for tool in tools):
        return True
    try:
        ours, theirs = _paths(guard, later.input), _paths(guard, earlier.input)
    except Failure:
        return False
    return any(one.is_relative_to(other) or other.is_relative_to(one) for one in ours for other in theirs)


def _paths(guard: Guard, input: Json) -> list[Path]:
    return [guard.resolve(guard.meant(path)) for path in (input.get("path", "."), input.get("to")) if path is not None]


def check_goes_on(name: str, earlier: Ended) -> None:
    """Fail if the model counted on an earlier call that was stopped. One that merely failed stops nothing."""
    fate = earlier.error and _HALTING.get(earlier.error.code)
    if earlier.name == "process.run" and not earlier.error and earlier.value.get("running"):
        fate = "is still running"
    if fate:
        raise Failure(SKIPPED, f"{name} was not run, since {earlier.name}, earlier in the same reply, {fate}.")
