"""A terminal's title, which tells the state of the session that it shows."""

from berry_tui.base.text import one_line
from berry_tui.protocol.standing import MARKS, standing_of, state_words
from berry_tui.protocol.state import SessionState


def terminal_title(state: SessionState) -> str:
    name = standing_of(state).state
    lead = f"{MARKS[name]} {state_words(name)}" if state.title or name != "done" else ""
    return " · ".join(filter(None, (lead, one_line(state.title or state.agent, 60), "Berry")))
