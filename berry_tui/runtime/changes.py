"""A session's changes to files: putting each step's on record, and ending a turn with a line about them."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from berry_tui.base.failure import Failure
from berry_tui.protocol.events import Noted
from berry_tui.protocol.review import CHANGED, FileChange, summary
from berry_tui.runtime.ledger import Ledger
from berry_tui.tools.disk import to_its_end

if TYPE_CHECKING:
    from berry_tui.tools.tracking.service import Tracking

NAMED_FILES = 3


class Changes:
    def __init__(self, journal: Ledger, tracking: Callable[[], "Tracking"]) -> None:
        """`tracking` is called only once a step may change a file, since it loads much."""
        self.tracking = tracking
        self.undoing = asyncio.Lock()
        self._journal = journal
        self._untold = bool(journal.state.runs)
        self._told = journal.state.seq
        self._open: set[asyncio.Task[object] | None] = set()

    @property
    def folder(self) -> str:
        return os.path.realpath(self._journal.state.settings.folder)

    @asynccontextmanager
    async def during(self, watching: AbstractContextManager[None], *, in_turn: bool) -> AsyncIterator[None]:
        """Be in a blocking context of `Tracking` during the block. A cancelled step's changes are recorded too."""
        stack = ExitStack()
        self._open.add(task := asyncio.current_task() if in_turn else None)
        try:
            await to_its_end(lambda: stack.enter_context(watching))
            yield
        finally:
            self._untold = self._untold or in_turn
            try:
                await to_its_end(stack.close)
            except Failure as failure:  # The step has acted, and the next look will find what it changed.
                if not self._journal.closed:
                    self._journal.notice(failure.message)
            finally:
                self._open.discard(task)
            if task and task.cancelling() and not self._journal.state.busy:
                await self.tell()

    def expect(self) -> None:
        """A process has been started, and what it changes before the turn ends belongs in that turn's line."""
        self._untold = True

    async def tell(self) -> None:
        """Say which files have changed since this was last said. A step that is being stopped does it afterwards."""
        if not self._untold or self._journal.closed:
            return
        if any(task and task.cancelling() for task in self._open):
            return
        self._untold = any(self._open)
        state, since = self._journal.state, self._told
        self._told = state.seq
        with suppress(Failure):  # The step that could not be recorded has said why.
            if (files := await asyncio.to_thread(self._untold_files, since)) and not self._journal.closed:
                names = ", ".join(file.name for file in files[:NAMED_FILES])
                names += f" and {len(files) - NAMED_FILES:,} more" * (len(files) > NAMED_FILES)
                ways = "/diff · /undo" if state.chat else f"berry diff {state.id} · berry undo {state.id}"
                self._journal.record(Noted(f"Changed {summary(files)}: {names} · {ways}", code=CHANGED, shown=True))

    def _untold_files(self, since: int) -> list[FileChange]:
        from berry_tui.tools.tracking.diffs import file_changes

        tracking, session = self.tracking(), self._journal.state.id
        tracking.catch_up(session, os.environ, for_good=True)
        if not (changes := tracking.store.changes(session, "NOT told AND NOT undo")):
            return []
        with tracking.store.transaction():
            tracking.store.mark_told(session, changes[-1].id)
        # What changes while an older process runs is as likely the person's own work.
        changes = [one for one in changes if one.cause.source != "process" or one.cause.origin > since]
        return file_changes(tracking.present(Path(self.folder), os.environ), changes)
