"""A run: what a root call and all that it owns have in common."""

import msgspec

from berry_tui.protocol.events import Answered, Purpose, RunStarted
from berry_tui.runtime.activity import Activity
from berry_tui.runtime.builds import Builds
from berry_tui.runtime.changes import Changes
from berry_tui.runtime.ledger import Ledger
from berry_tui.runtime.limits.delays import Delays
from berry_tui.runtime.linking import Linked
from berry_tui.runtime.setup import Setup
from berry_tui.store.spending import Spending
from berry_tui.tools.scope import Scope


class Audience(msgspec.Struct):
    """Who is there for a session."""

    attended: bool = True
    """Someone can be asked, now or later."""
    watchers: int = 0
    """How many clients have it open."""
    gives_up: bool = False
    """Whether the client is a command, such as `berry run`, that exits when a wait lasts."""


class Stage(msgspec.Struct, frozen=True):
    """The parts of a session that every run of it stands on."""

    journal: Ledger
    activity: Activity
    setup: Setup
    delays: Delays
    audience: Audience
    spending: Spending
    changes: Changes
    builds: Builds


class Run:
    def __init__(self, stage: Stage, linked: Linked, started: RunStarted, *, restored: bool) -> None:
        self.journal = stage.journal
        self.activity = stage.activity
        self.setup = stage.setup
        self.delays = stage.delays
        self.audience = stage.audience
        self.spending = stage.spending
        self.changes = stage.changes
        self.builds = stage.builds
        self.linked = linked
        self.in_hook = False
        """True of the copy that a hook's steps have, whose `linked` is the hook's own."""
        self.started = started
        self.id = started.call
        self.purpose = started.purpose
        self.restored_at = stage.journal.state.seq if restored else 0
        """Events up to this one happened before the restart."""
        self.retired = False
        """It was ended to make way for the current source."""
        self._begun = stage.activity.now()
        self.early_answers: dict[str, Answered] = {}
        """Answers that came while the run was being restored, before their steps were admitted again."""
        self.early_cancellations: set[str] = set()

    def scope(self) -> Scope:
        scope = self.setup.scope()
        if scope.policy.has_sandbox and self.setup.is_untrusted(self.linked.entry):
            scope = scope.without_sandbox()
        return scope.for_the_person() if self.purpose is Purpose.SHELL_LINE else scope

    @property
    def asks_at_limits(self) -> bool:
        """A chat asks the person whether to go on. Any other run fails."""
        return self.purpose is Purpose.CHAT and self.audience.attended

    def is_watched_first(self, call: str) -> bool:
        """Whether a call makes the first request of something that the person has just started, and is watching."""
        state = self.journal.state
        if not self.audience.watchers or state.runs[self.id].answered or state.in_task(call):
            return False
        if self.restored_at and not self.audience.gives_up and state.spoken < self._begun:
            return False  # It was started before a restart, and they have only come back to it.
        return self.purpose is Purpose.SINGLE_RUN or not state.work[call].allowance
