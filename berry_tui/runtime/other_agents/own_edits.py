"""Telling the edits that an agent reports from those that the person makes during its turn.

Whatever changes during a long step may be the person's, and an undo keeps it by default. A file that the agent says it
has edited is surely the agent's, unless something else had changed it first.
"""

import asyncio
import time
from contextlib import suppress
from pathlib import Path

from berry_tui.base.failure import Failure
from berry_tui.runtime.steps.tool_step import ToolStep
from berry_tui.tools.acp.actions import Action
from berry_tui.tools.tracking.records import SURE_SECONDS


def _changed_at(path: Path) -> float:
    try:
        return path.stat().st_ctime
    except (OSError, ValueError):
        return 0


class OwnEdits:
    def __init__(self, step: ToolStep) -> None:
        self._step = step
        self._recorded_at = time.time()
        """All changes before this moment are on record."""
        self._doubted: set[tuple[Action, Path]] = set()
        self._recordings = 0

    def _paths(self, action: Action) -> list[Path]:
        """Work in a copy of the folder is on record only once it is merged."""
        return [
            self._step.scope.folder / path for path in action.paths if action.writes and not self._step.scope.origin
        ]

    def look(self, action: Action, *, may_have_begun: bool) -> None:
        """Note which files of an action have changed before it."""
        since = time.time() - SURE_SECONDS * may_have_begun
        changed = (path for path in self._paths(action) if self._recorded_at < _changed_at(path) < since)
        self._doubted.update((action, path) for path in changed)

    def record(self, action: Action) -> None:
        """Put a completed action's changes on record at once, so that no later edit is taken for a part of it."""
        if words := {f">{path.name}" for path in self._paths(action) if (action, path) not in self._doubted}:
            self._step.words.update(words)
            self._recordings += 1
            self._step.run.activity.spawn(self._record())

    async def _record(self) -> None:
        step, began = self._step, time.time()
        tracking, variables = step.run.changes.tracking(), step.scope.environment.variables
        with suppress(Failure):  # The step's end looks again, and reports it.
            await asyncio.to_thread(tracking.catch_up, step.journal.state.id, variables, for_good=False)
            self._recorded_at = max(self._recorded_at, began)
        self._recordings -= 1
        if not self._recordings:
            step.words.clear()
