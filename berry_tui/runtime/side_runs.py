"""What follows from the end of a run that went on beside the agent's own."""

from contextlib import suppress

from berry_tui.base.failure import Failure
from berry_tui.protocol.events import Ended, RunStarted
from berry_tui.runtime.builtin.processes import process_ended
from berry_tui.runtime.schedules import occurrence_ended
from berry_tui.runtime.session import Session
from berry_tui.runtime.shell import share_output
from berry_tui.runtime.talking.compacting import is_compaction


def side_run_ended(session: Session, started: RunStarted, ended: Ended) -> None:
    if is_compaction(started):
        if (waiting := session.state.main_run) and waiting.id in session.runs:
            session.runs[waiting.id].root.wake()
    elif started.schedule:
        occurrence_ended(session, started.schedule, ended.error)
    elif started.source == "process":
        process_ended(session, started, ended)
    elif started.source == "shell":
        with suppress(Failure):  # The agent's port may refuse it. The person has seen it all the same.
            share_output(session, started, ended)
