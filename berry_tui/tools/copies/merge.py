"""The merge of a copy into the folder that it was made from."""

import asyncio
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from berry_tui.base.failure import Failure
from berry_tui.base.text import well_formed
from berry_tui.base.values import JsonObject
from berry_tui.tools import disk
from berry_tui.tools.copies import applying, wording
from berry_tui.tools.copies.base import Base, Content
from berry_tui.tools.copies.places import Copy
from berry_tui.tools.copies.planning import Plan, plan_merge
from berry_tui.tools.copies.repositories import has_commits, ignored_among
from berry_tui.tools.workspace import Guard


@contextmanager
def _explained(verb: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        name = well_formed(str(error.filename or "a file"))
        raise Failure("file_error", f"Cannot {verb} {name}: {error.strerror}.") from error


@dataclass
class Merge:
    base: Base
    folder: Path
    changes: dict[str, Content | None]
    """What has changed in the copy."""
    ignored: set[str]

    @classmethod
    async def find(cls, guard: Guard, copy: Copy) -> "Merge":
        folder = guard.workspace
        with _explained("read"):
            base = await asyncio.to_thread(Base.load, copy)
            changes = await asyncio.to_thread(base.changes, folder)
        ignored = await ignored_among(folder, changes, guard.scope.environment.variables) if changes else set()
        return cls(base, folder, changes, ignored)

    @property
    def copy(self) -> Copy:
        return self.base.copy

    @cached_property
    def stamp(self) -> str:
        """It differs if the copy's changes do."""
        marks = [(path, one and (one.kind, one.digest, one.mode)) for path, one in self.changes.items()]
        return disk.fingerprint(ascii(marks).encode())

    def plan(self) -> Plan:
        """Compare with the folder as it is now. It fails if anything conflicts."""
        with _explained("read"):
            plan = plan_merge(self.base, self.changes, self.folder, ignored=self.ignored)
        if plan.conflicts:
            raise Failure("conflict", f"It conflicts with the folder in {wording.conflicts(plan)}.")
        return plan

    def carry_out(self, allowed: Collection[str]) -> JsonObject:
        """`allowed` are the paths that may be changed."""
        with disk.changing:
            plan = self.plan()
            if other := next((change.path for change in plan.changes if change.path not in allowed), None):
                raise Failure("conflict", f"{well_formed(other)} changed while the merge waited to be allowed.")
            with _explained("write"):
                applying.set_aside(self.copy, plan.left_out)
                if plan.changes:
                    applying.apply(self.copy, self.folder, plan.changes, self.ignored, self.base.made)
        files = wording.files_of(plan.changes)
        return {"files": len(files), "note": wording.merged(self.copy, plan, committed=has_commits(self.copy.top))}
