"""What a call that works in a copy of the folder knows of that copy."""

from dataclasses import replace

from berry_tui.base.environment import Environment
from berry_tui.base.problem import Problem
from berry_tui.protocol.events import Ended
from berry_tui.runtime.steps.invocation import Invocation
from berry_tui.runtime.steps.run import Run
from berry_tui.tools.copies.places import Copy
from berry_tui.tools.scope import Scope

MAKE = "runtime.copy.make"
MERGE = "files.merge"
"""The steps before such a task's first position and after its last."""


class OwnCopy:
    def __init__(self, run: Run, name: str, *, is_open: bool) -> None:
        self.name = name
        self.place = Copy.named(run.setup.home, run.journal.state.id, name)
        self.is_open = is_open
        """The call works in it now. The steps that make it and merge it work in the folder."""
        self.merging: Invocation | None = None
        self._environments: tuple[Environment, Environment] | None = None
        """The last one that it was given, and the copy's own version of that."""

    def narrow(self, scope: Scope) -> Scope:
        from berry_tui.tools.copies.dependencies import redirecting, variables_for

        if not self.is_open:
            return scope
        folder = self.place.folder
        if not self._environments or self._environments[0] != scope.environment:
            variables = variables_for(scope.environment.variables, redirecting(scope.folder, folder))
            self._environments = scope.environment, replace(scope.environment, variables=variables)
        return replace(scope, folder=folder, environment=self._environments[1], origin=scope.real_folder)

    def close(self, ended: Ended) -> None:
        """Say in the task's outcome what has become of the copy, and remove it if it has been merged."""
        merged = self.merging.outcome if self.merging else None
        if merged and not merged.error:
            ended.note = merged.value["note"]
            self.place.discard()
        elif self.place.folder.is_dir():
            reason = f" {merged.error.message}" if merged and merged.error else ""
            again = f" A message to {ended.label} has it go on there, with the folder's changes." * bool(ended.label)
            ended.note = f"Nothing was merged.{reason} Its copy is kept in {self.place.folder}.{again}"
            if merged and merged.error and not ended.error:
                ended.error = Problem(merged.error.code, ended.note)
        elif merged:
            ended.error = ended.error or merged.error
