"""The rows of the work pane, from a session's state."""

import time
from collections import defaultdict
from typing import Literal, NamedTuple

from berry_tui.base.text import count
from berry_tui.front.wording import clock, dollars
from berry_tui.protocol.events import parent_of
from berry_tui.protocol.state import SLEEP, SessionState
from berry_tui.protocol.work import AGENT_TURN, Work

Activity = Literal["working", "asking", "unknown", "schedule", "ended"]
_WITHOUT_ROW = ("runtime.user.request", SLEEP, AGENT_TURN)


class WorkRow(NamedTuple):
    call: str
    """The id of the call, or of the schedule."""
    branch: str
    """The lines of the tree to its left."""
    activity: Activity
    stream: str = ""
    """Its model request in flight."""


def has_work(state: SessionState) -> bool:
    return bool(state.unknown or state.schedules) or has_background_work(state)


def has_background_work(state: SessionState) -> bool:
    return any(_is_background(state, call) for call in state.work)


def work_facts(work: Work, ended_at: float = 0) -> list[str]:
    calls, cost = work.spent.get("calls"), work.spent.get("cost")
    spent = [count(calls, "call") if calls else "", dollars(cost) if cost else ""]
    spent.insert(0, "copy" if work.copy else "")
    return [*filter(None, spent), clock((ended_at or time.time()) - work.started)]


def work_rows(state: SessionState) -> list[WorkRow]:
    """Effects of unknown outcome, each task and side run with its calls, and schedules. The turn has no row."""
    children: dict[str, list[str]] = defaultdict(list)
    for call, work in state.work.items():
        if work.name not in _WITHOUT_ROW:
            owner = next(state.lineage(parent_of(call)), None)
            # A run that is one call to a host tool, such as a process, needs one row.
            if not owner or owner.position or work.position or work.task or parent_of(owner.id):
                children[owner.id if owner else ""].append(call)
    streams = {parent_of(call): call for call in state.streams}
    asking = {work.id for call in state.requests for work in state.lineage(call)}
    for call in state.requests:
        if (step := state.work.get(call.partition("-")[0])) and step.name == AGENT_TURN:
            asking.update(children[parent_of(call)])  # Another agent's actions stand beside its turn, and wait with it.
    rows = [WorkRow(call, "", "unknown") for call in state.unknown]

    def add(call: str, branch: str, indent: str) -> bool:
        """Add a call and all that it owns, and say whether any of it is working."""
        position, owned = len(rows), children[call]
        rows.append(WorkRow(call, branch, "working", streams.get(call, "")))
        working = call not in asking or call in streams
        for child in owned:
            last = child == owned[-1]
            working |= add(child, indent + ("└ " if last else "├ "), indent + ("  " if last else "│ "))
        if not working:
            rows[position] = WorkRow(call, branch, "asking")
        return working

    def find(owner: str) -> None:
        for call in children[owner]:
            if _is_background(state, call):
                add(call, "", "")
            else:
                find(call)

    find("")
    return rows + [WorkRow(one.id, "", "schedule") for one in state.schedules.values() if one.status != "done"]


def _is_background(state: SessionState, call: str) -> bool:
    return state.work[call].task or (call in state.runs and not state.is_main(call))
