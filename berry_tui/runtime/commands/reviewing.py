"""Reading what a session has changed in files, and what undoing it would do. Any process may."""

import asyncio
import os
from bisect import bisect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from berry_tui.base.failure import Failure
from berry_tui.base.masking import masked
from berry_tui.base.paths import lies_in
from berry_tui.base.text import one_line, well_formed
from berry_tui.protocol.content import subject_line, typed_text
from berry_tui.protocol.events import Acting, Event, Started
from berry_tui.protocol.review import FileChange, FileDiff, Review, Selection, TaskChanges, TurnChanges, UndoPlan
from berry_tui.protocol.state import SessionState
from berry_tui.protocol.work import AGENT_TURN
from berry_tui.store import rows
from berry_tui.store.history import History, field
from berry_tui.tools.tracking import diffs, planning, released
from berry_tui.tools.tracking.records import Change, with_whole_moves
from berry_tui.tools.tracking.renames import with_other_names
from berry_tui.tools.tracking.reverting import revert, revert_all
from berry_tui.tools.tracking.service import Tracking

NAMED_EFFECTS = 5

_STARTS_A_TURN = f"topic IN ('{rows.PERSONS_RUN}', '{rows.PERSONS_READ}', '{rows.OTHER_MAIN_RUN}')"
_NAME = field("name")
_REACHES_OUT = (
    f"kind = 'started' AND ({_NAME} GLOB 'mcp.*' OR {_NAME} IN ('process.run', 'process.start', '{AGENT_TURN}'))"
)

Item = TypeVar("Item")


class Reviewer:
    """One look at a session's changes, and at the files as they are now."""

    def __init__(self, tracking: Tracking, history: History, state: SessionState) -> None:
        self.tracking = tracking
        self.present = tracking.present(Path(state.settings.folder), os.environ)
        self.last_undo = 0
        self._history = history
        self._state = state
        self._standing: list[Change] = []
        self._undone: list[Change] = []
        """The last undo's own changes."""
        self._turns: dict[int, Event] = {}
        self._starts: list[int] = []

    async def load(self, *, for_good: bool = False, for_diff_of: str = "") -> "Reviewer":
        """`for_good` says that nothing which a crash has left of the session is still running.

        `for_diff_of` is a path whose diff is all that is wanted, so that a key in a large review reads little.
        """
        store, session = self.tracking.store, self._state.id
        only = "" if "\ufffd" in for_diff_of else self._relative(for_diff_of)  # That stands for bytes of any value.
        edits = [event async for event in self._history.changes_since(1)]

        def read() -> None:
            self.tracking.catch_up(session, os.environ, for_good=for_good)
            earlier = released.changes_of(self.present, edits, self._state.settings.former_folders)
            recorded = store.changes_about(session, only) if only else store.changes(session)
            self._standing, self.last_undo = [*earlier, *recorded], store.last_undo(session)
            self._undone = store.changes(session, "undo AND undo = ?", self.last_undo) if self.last_undo else []
            self.present.tell_apart(change.path for change in (*self._standing, *self._undone))

        await asyncio.to_thread(read)
        for origin in sorted({change.cause.origin for change in self._standing}, reverse=True):
            if not self._starts or origin < self._starts[0]:
                found = await self._history.latest(1, f"{_STARTS_A_TURN} AND seq <= ?", origin)
                self._starts.insert(0, found[0].seq if found else 1)
                self._turns.update((event.seq, event) for event in found)
        return self

    def _turn_of(self, change: Change) -> int:
        return self._starts[bisect(self._starts, change.cause.origin) - 1]

    def review(self) -> Review:
        turns = []
        for turn, changes in sorted(_grouped(self._standing, self._turn_of).items(), reverse=True):
            tasks = [
                TaskChanges(task, own[0].cause.title, files)
                for task, own in _grouped(changes, lambda change: change.cause.task).items()
                if task and (files := diffs.file_changes(self.present, own))
            ]
            if files := diffs.file_changes(self.present, changes):
                turns.append(TurnChanges(turn, _message_line(self._turns.get(turn)), files, tasks))
        is_one = len(turns) == 1 and len(self._starts) == 1
        whole = turns[0].files if is_one else diffs.file_changes(self.present, self._standing)
        return Review(whole, turns, bool(self.last_undo))

    def files_since(self, seq: int) -> list[FileChange]:
        return diffs.file_changes(self.present, self._selected(Selection(since=seq)))

    def diffs(self, selection: Selection) -> list[FileDiff]:
        return diffs.file_diffs(self.present, self._selected(selection))

    def _relative(self, path: str) -> str:
        """As a `Change` has it, or "" for the whole folder."""
        path = os.path.normpath(path).removeprefix(f"{self.present.folder}/")
        return "" if path in (".", self.present.folder) else path

    def _selected(self, selection: Selection) -> list[Change]:
        if selection.redo:
            return self._undone
        path = self._relative(selection.path)
        changes = [
            change
            for change in self._standing
            if change.cause.seq >= selection.since
            and selection.task in ("", change.cause.task)
            and (not selection.turn or selection.turn == self._turn_of(change))
        ]
        if not path:
            return changes
        named = {change.path for change in changes if lies_in(well_formed(change.path), path)}
        paths = with_other_names(self.present, named, changes)
        return [change for change in changes if change.path in paths]

    def plan(self, selection: Selection, *, unsure: bool) -> tuple[list[planning.Task], list[str]]:
        """What to do and, without `unsure`, the paths where changes stay because they may be the person's."""
        selected = with_whole_moves(self._selected(selection))
        spared = [] if unsure else [change for change in selected if change.unsure]
        found = revert_all(self.present, [change for change in selected if unsure or not change.unsure])
        if selection.hunk and not spared:
            if len(found) != 1:
                raise Failure("conflict", "That hunk is no longer among the changes. Look at them again.")
            if hunk := diffs.change_of_hunk(self.present, found[0], selection.hunk):
                found = [revert(self.present, hunk.path, [hunk])]
        tasks = planning.plan(self.present, [] if selection.hunk and spared else found, self._standing)
        return tasks, [one.path for one in diffs.listed(revert_all(self.present, spared))]

    async def preview(self, selection: Selection) -> UndoPlan:
        tasks, _ = await asyncio.to_thread(self.plan, selection, unsure=True)
        return planning.described(tasks, notes=await self.beyond_reach(selection))

    async def beyond_reach(self, selection: Selection) -> list[str]:
        """Sentences about what the selected steps may have done other than to the files on record."""
        is_in_the_journal = all(0 <= seq <= self._state.seq for seq in (selection.since, selection.turn))
        if selection.path or selection.redo or not is_in_the_journal:
            return []
        first, later = max(selection.since, selection.turn), self._history.since(selection.turn + 1, _STARTS_A_TURN)
        end = min([event.seq async for event in later] if selection.turn else (), default=self._state.seq + 1)
        condition = f"seq < ? AND ({_REACHES_OUT} OR kind = 'acting')"
        started: dict[str, Started] = {}
        named: dict[str, None] = {}
        unconfined = False
        async for event in self._history.since(first, condition, end):
            if isinstance(event, Started) and f"{event.call}.".startswith(selection.task and f"{selection.task}."):
                started[event.call] = event
            elif isinstance(event, Acting) and (step := started.get(event.call)):
                if step.name.startswith("mcp."):
                    named[step.name] = None
                elif step.name == AGENT_TURN:
                    named[event.note["agent"]] = None
                elif step.input.get("outside"):
                    named[f"`{one_line(masked(step.input['command']), 60)}`"] = None
                elif "group" in event.note:  # A command in the sandbox has no process group of its own to note.
                    unconfined = True
        calls = [*list(named)[-NAMED_EFFECTS:], *["other calls"] * (len(named) > NAMED_EFFECTS)]
        calls = ["commands", *calls] if unconfined else calls
        return [f"Not taken back: whatever {', '.join(calls)} did outside the workspace."] * bool(calls)


def _message_line(start: Event | None) -> str:
    """What began a turn. A press goes by its button's label, since its context may hold an obscured field's text."""
    content = getattr(start, start.BULK) if start else ""
    if getattr(start, "source", "") == "action" and isinstance(content, dict):
        content = content.get("label")
    return one_line(typed_text(content) or subject_line(content))


def _grouped(changes: Sequence[Change], key: Callable[[Change], Item]) -> dict[Item, list[Change]]:
    groups: dict[Item, list[Change]] = {}
    for change in changes:
        groups.setdefault(key(change), []).append(change)
    return groups
