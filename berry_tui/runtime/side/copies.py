"""Clearing up after the tasks that worked in copies of the folder."""

import asyncio

from berry_tui.runtime.activity import Activity
from berry_tui.runtime.side.processes import Processes
from berry_tui.runtime.steps.own_copy import OwnCopy
from berry_tui.tools.copies.places import remove_discarded
from berry_tui.tools.sandbox.service import Sandboxes


class Copies:
    def __init__(self, activity: Activity, processes: Processes, sandboxes: Sandboxes) -> None:
        self._activity = activity
        self._processes = processes
        self._sandboxes = sandboxes
        self._chores: set[asyncio.Task[None]] = set()

    def leave(self, copy: OwnCopy) -> None:
        """Its task has ended: stop what runs in the copy, and delete what has been discarded."""
        self._processes.leave_copy(copy.name)
        self._chores.add(chore := self._activity.work_on(self._clear_up(copy)))
        chore.add_done_callback(self._chores.discard)

    async def _clear_up(self, copy: OwnCopy) -> None:
        await self._sandboxes.forget(copy.place.folder)
        await asyncio.to_thread(remove_discarded, copy.place.root.parent)

    async def cleared(self) -> None:
        """Wait for what earlier tasks have left, since a follow-up works at the same path."""
        await self._activity.unwound()
        if self._chores:
            await asyncio.wait(self._chores)
