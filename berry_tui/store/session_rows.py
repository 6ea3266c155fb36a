"""How a session's row in `sessions`, and its spending in `costs`, are written."""

from typing import Any

from berry_tui.protocol import events
from berry_tui.protocol.standing import standing_of
from berry_tui.protocol.state import SessionState

PERIOD_SECONDS = 900
"""Spending is added up by the quarter of an hour, so that it can be split at midnight in any time zone."""

_STAMP = "max(?, (SELECT coalesce(max(stamp), 0) + 1 FROM sessions))"
"""It is given the time, so that a deleted session's stamp is not used again."""
_FOLDED = (
    *("title", "agent", "folder", "busy", "runs", "requests", "hosted", "spoken", "waiting"),
    *("state", "doing", "next", "needs_owner", "scheduled", "since", "news"),
)
_MISSED = ("missed_runs", "missed_failures", "missed_cost")
LIST = f"""
    INSERT INTO sessions (id, updated, {", ".join(_FOLDED + _MISSED)}, stamp)
    VALUES (?, ?, {"?, " * len(_FOLDED + _MISSED)}{_STAMP})
    ON CONFLICT DO UPDATE SET
        {", ".join(f"{name} = excluded.{name}" for name in ("updated", "stamp", *_FOLDED))},
        {", ".join(f"{name} = {name} + excluded.{name}" for name in _MISSED)}
"""
SEEN = f"""
    UPDATE sessions SET seen = ?, seen_at = ?, {", ".join(f"{name} = 0" for name in _MISSED)}, stamp = {_STAMP}
    WHERE id = ?
"""
_ADDING = "ON CONFLICT DO UPDATE SET dollars = dollars + excluded.dollars, tokens = tokens + excluded.tokens"
SPEND = f"INSERT INTO costs VALUES (?, ?, ?, ?, ?) {_ADDING}"
DISOWN_COSTS = f"INSERT INTO costs SELECT '', period, agent, dollars, tokens FROM costs WHERE session = ? {_ADDING}"
"""What a deleted session has spent still counts."""


def folded(state: SessionState, *, hosted: bool) -> tuple[Any, ...]:
    """The values of `_FOLDED`."""
    to_restore = any(run.hosted for run in state.runs.values()) or (hosted and not state.runs and bool(state.mail))
    waiting = next((delay.problem.message for delay in state.delays.values() if delay.problem), "")
    return (
        *(state.title, state.agent or state.settings.agent, state.settings.folder),
        *(state.busy, len(state.runs), len(state.requests), to_restore, state.spoken, waiting),
        *(*standing_of(state), state.gist.since, state.gist.news),
    )


def spent(state: SessionState, event: events.Replied) -> tuple[str, int, str, float, int] | None:
    """The row for `SPEND`."""
    cost, tokens = event.usage.cost or 0, event.usage.input_tokens + event.usage.output_tokens
    agent = state.agent or state.settings.agent or event.name
    return (state.id, int(event.at // PERIOD_SECONDS), agent, cost, tokens) if cost or tokens else None
