"""The person's own shell lines, which run like any other effect and are then shared with the agent."""

from contextlib import suppress

from berry_tui.base.failure import Failure
from berry_tui.base.home import shipped_agents
from berry_tui.base.masking import MASK, masked
from berry_tui.protocol.events import Ended, Posted, Purpose
from berry_tui.runtime.agent import Agent
from berry_tui.runtime.builds import Builds
from berry_tui.runtime.runs import Runs
from berry_tui.runtime.steps.run import Run
from berry_tui.store.journal import Journal


class ShellLines:
    def __init__(self, journal: Journal, runs: Runs, builds: Builds, agent: Agent, typed: dict[str, str]) -> None:
        self._state = journal.state
        self._runs = runs
        self._builds = builds
        self._agent = agent
        self._typed = typed

    def run(self, line: str, key: str) -> None:
        if key not in self._state.keys:
            linked = self._builds.current(str(shipped_agents() / "shell.md"))
            started = self._runs.opening(Purpose.SHELL_LINE, linked, masked(line))
            started.key, started.shown = key, True
            run = self._runs.launch(linked, started)
            if MASK in started.input:
                self._typed[run] = line

    def share_output(self, run: Run, ended: Ended) -> None:
        text = f"The person ran: {run.started.input}\n{ended.error.message if ended.error else ended.value}"
        if not self._state.main_run:
            self._agent.tell_idle("shell", text)
            return
        with suppress(Failure):  # The agent's port may refuse it. The person has seen it all the same.
            self._agent.post(Posted(text, "shell"))
