"""Closing steps that were open at a crash and will never be admitted again."""

from collections.abc import Mapping

from berry_tui.base.problem import Problem
from berry_tui.protocol.events import Acting, Asked, Ended, Replied, Started
from berry_tui.runtime.ledger import Ledger
from berry_tui.runtime.recovery.past import Past
from berry_tui.runtime.steps.step import CANCELLED
from berry_tui.tools.tool import AnyTool


def outcome_unknown(name: str) -> Problem:
    return Problem(
        "outcome_unknown", f"{name} was cut short, so it may or may not have taken effect. Check before repeating it."
    )


def abandon(journal: Ledger, call: Past) -> None:
    for step, past in call.steps.items():
        opening, intent = past.opening, past.intent
        if past.outcome:
            continue
        abandon(journal, past)
        journal.withdraw(step)
        if isinstance(intent, Acting) or past.request:
            # A tool may ask for a further permission in the middle of its call.
            journal.withdraw_all(f"{step}-")
        if isinstance(opening, Started):
            error = outcome_unknown(opening.name) if isinstance(intent, Acting) else CANCELLED
            ended = Ended(step, opening.name, error=error, task=opening.task, slot=opening.slot, label=opening.label)
            if not opening.task:
                ended.thread, ended.shown = opening.thread, opening.shown
            journal.record(ended)
        elif isinstance(intent, Asked):
            journal.record(Replied(step, intent.name, intent.model, error=CANCELLED, shown=intent.shown))
    call.steps.clear()


def stop_leftovers(tools: Mapping[str, AnyTool], call: Past) -> None:
    """Have tools clean up after effects that were in flight, such as processes that outlived their host."""
    for past in call.steps.values():
        if not past.outcome:
            stop_leftovers(tools, past)
            tool = tools.get(past.opening.name) if past.opening else None
            if isinstance(past.intent, Acting) and past.intent.note and tool and tool.recover:
                tool.recover(past.intent.note)
