"""The person's own shell lines, which run like any other effect and are then shared with the agent."""

from berry_tui.base.home import shipped
from berry_tui.base.masking import MASK, masked
from berry_tui.protocol.commands import Shell
from berry_tui.protocol.events import Ended, Posted, Read, RunStarted, Source
from berry_tui.runtime.session import Session
from berry_tui.runtime.starting import launch, new_run


def run_line(session: Session, command: Shell) -> None:
    if command.key not in session.state.keys:
        session.setup.refresh()
        linked = session.builds.current(str(shipped("agents") / "shell.md"))
        started = new_run(session, linked, "side", masked(command.line))
        started.source, started.key, started.shown = "shell", command.key, True
        started.grants = ("process.run",)
        run = launch(session, linked, started)
        if MASK in started.input:
            session.tool_memory[f"shell.{run}"] = command.line


def share_output(session: Session, started: RunStarted, ended: Ended) -> None:
    text = f"The person ran: {started.input}\n{ended.error.message if ended.error else ended.value}"
    if session.state.main_run:
        session.agent.post(Posted(text, "shell"))
    else:
        tell_idle_agent(session, "shell", text)


def tell_idle_agent(session: Session, source: Source, text: str) -> None:
    """It finds this in its conversation, and is not woken for it."""
    ready = session.agent.ready
    if thread := (ready and ready.agent) or session.state.agent:
        session.record(Read("", source, text, thread=thread))
        session.conversations.forget()
