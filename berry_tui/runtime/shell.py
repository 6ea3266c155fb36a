"""The person's own shell lines, which run like any other effect and are then shared with the agent."""

from typing import TYPE_CHECKING

from berry_tui.base.home import shipped
from berry_tui.protocol.commands import Shell
from berry_tui.protocol.events import Ended, Posted, Read, RunStarted
from berry_tui.runtime.starting import launch, new_run

if TYPE_CHECKING:
    from berry_tui.runtime.session import Session


def run_line(session: "Session", command: Shell) -> None:
    if command.key not in session.state.keys:
        session.refresh()
        linked = session.link(str(shipped("agents") / "shell.md"))
        started = new_run(session, linked, "side", command.line)
        started.source, started.key, started.shown = "shell", command.key, True
        started.grants = ("process.run",)
        launch(session, linked, started)


def share_output(session: "Session", started: RunStarted, ended: Ended) -> None:
    """An idle agent finds it in its conversation, and is not woken for it."""
    text = f"The person ran: {started.input}\n{ended.error.message if ended.error else ended.value}"
    ready = session.agent.ready
    if session.state.main_run:
        session.agent.post(Posted(text, "shell"))
    elif thread := (ready and ready.agent) or session.state.agent:
        session.record(Read("", "shell", text, thread=thread))
        session.forget_conversations()
