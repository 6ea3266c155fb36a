"""Closing steps that were open at a crash and will never be admitted again."""

from berry_tui.base.failure import Problem
from berry_tui.protocol.events import Acting, Asked, Ended, Replied, Started
from berry_tui.runtime.past import Past
from berry_tui.runtime.session import Session
from berry_tui.runtime.step import CANCELLED, withdraw


def outcome_unknown(name: str) -> Problem:
    return Problem(
        "outcome_unknown", f"{name} was cut short, so it may or may not have taken effect. Check before repeating it."
    )


def abandon(session: Session, call: Past) -> None:
    for step, past in call.steps.items():
        opening, intent = past.opening, past.intent
        if past.outcome:
            continue
        abandon(session, past)
        withdraw(session, step)
        if isinstance(intent, Acting) or past.request:
            # A tool may ask for a further permission in the middle of its call.
            for request in [request for request in session.state.requests if request.startswith(f"{step}-")]:
                withdraw(session, request)
        if isinstance(opening, Started):
            error = outcome_unknown(opening.name) if isinstance(intent, Acting) else CANCELLED
            ended = Ended(step, opening.name, error=error, task=opening.task, slot=opening.slot)
            if not opening.task:
                ended.thread, ended.shown = opening.thread, opening.shown
            session.record(ended)
        elif isinstance(intent, Asked):
            session.record(Replied(step, intent.name, intent.model, error=CANCELLED, shown=intent.shown))
    call.steps.clear()


def stop_leftovers(session: Session, call: Past) -> None:
    """Have tools clean up after effects that were in flight, such as processes that outlived their host."""
    for past in call.steps.values():
        if not past.outcome:
            stop_leftovers(session, past)
            tool = session.services.tools.get(past.opening.name) if past.opening else None
            if isinstance(past.intent, Acting) and past.intent.note and tool and tool.recover:
                tool.recover(past.intent.note)
