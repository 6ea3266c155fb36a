"""The five states of a session. Every list, title and command gets a session's state from `standing_of`."""

from typing import Literal, NamedTuple

from berry_tui.base.text import one_line
from berry_tui.protocol.events import Purpose, parent_of
from berry_tui.protocol.state import SLEEP, SessionState
from berry_tui.protocol.values import Schedule
from berry_tui.protocol.work import Work

State = Literal["needs_you", "failed", "working", "waiting", "done"]

MARKS: dict[State, str] = {"needs_you": "?", "failed": "✗", "working": "●", "waiting": "◷", "done": "✓"}
"""Each state's sign, in the order in which lists show the states."""

_STARTS_A_TURN = ("user", "action", "timer", "session", "command", "outside")


class Standing(NamedTuple):
    state: State
    doing: str
    """One line: what it asks, why it failed, what it does or waits for, or what it last said."""
    next: float | None = None
    """When it will next start by itself."""
    needs_owner: bool = False
    """The state holds only while a process owns the session. With none, its work has been cut off."""
    scheduled: bool = False
    """It has a schedule or a trigger that the person has not paused."""


def state_words(state: State) -> str:
    return state.replace("_", " ")


def standing_of(state: SessionState) -> Standing:
    schedules = [one for one in state.schedules.values() if one.status in ("active", "failed")]
    gist, (doing, waits_for, times) = state.gist, _activity(state)
    times += [one.next for one in schedules if one.next and one.status == "active"]

    def standing(name: State, line: str, *, needs_owner: bool = False) -> Standing:
        return Standing(name, one_line(line), min(times, default=None), needs_owner, bool(schedules))

    if request := next(iter(state.requests.values()), None):
        return standing("needs_you", request.prompt)
    if fault := _fault(state, schedules):
        return standing("failed", fault)
    if gist.asks and not state.busy:
        return standing("needs_you", gist.said)
    if doing or waits_for:
        return standing("working" if doing else "waiting", doing or waits_for, needs_owner=True)
    if schedules:
        trigger = next((one.trigger for one in schedules if one.trigger), None)
        return standing("waiting", gist.said or f"For {trigger.origin if trigger else 'its next start'}")
    return standing("done", gist.said)


def _fault(state: SessionState, schedules: list[Schedule]) -> str:
    gist, start = state.gist, state.delays.get("")
    if start and start.problem and start.problem.code in ("build", "usage"):  # Its agent is broken, or gone.
        return start.problem.message
    failed_turn = state.failed and not (gist.excused or state.busy)
    failed_schedule = any(one.status == "failed" or (one.failures and not one.running) for one in schedules)
    if failed_turn or (not state.busy and (failed_schedule or gist.alarm)):
        return gist.fault or "Its last run failed"
    return ""


def _activity(state: SessionState) -> tuple[str, str, list[float]]:
    """What the session does now, what else it waits for, and when those waits end. The newest call speaks for it."""
    waits_for, times, callers = "", [], set()
    asking = {parent_of(call) for call in state.streams}
    for delay in state.delays.values():
        waits_for = delay.problem.message if delay.problem else waits_for
        times += [delay.until] if delay.until else []
    for work in reversed(state.work.values()):
        callers.add(parent_of(work.id))
        if work.id in state.delays or (work.id in callers and work.id not in asking):
            continue
        if work.name == SLEEP:
            waits_for = waits_for or "Sleeping"
            times += [work.until] if work.until else []
        elif work.id in asking or not work.position or not (work.task or state.is_main(work.id)):
            return _doing(state, work, asks_model=work.id in asking), waits_for, times
        elif state.busy and not work.task:
            return "Working", waits_for, times
        elif work.task:
            waits_for = waits_for or f"{work.title} waits for a message"
    starts = not (state.held or state.delays or state.busy) and any(
        not mail.to and mail.source in _STARTS_A_TURN for mail in state.mail.values()
    )
    return "Starting" * starts, waits_for, times


def _doing(state: SessionState, work: Work, *, asks_model: bool) -> str:
    *_, root = lineage = list(state.lineage(work.id))
    if (run := state.runs.get(root.id)) and run.purpose in (Purpose.PROCESS, Purpose.SHELL_LINE):
        return f"Running {root.subject or root.name}"
    step = "Thinking" if asks_model else "Working" if work.position else work.label or f"{work.name} {work.subject}"
    task = next((one for one in lineage if one.task and one.position), None)
    return f"{task.title}: {step}" if task else step
