"""What the overview shows of sessions that the client does not have open."""

from msgspec import Struct

from berry_tui.protocol.frames import Page, Recap
from berry_tui.protocol.standing import MARKS, State
from berry_tui.protocol.state import SessionState

EARLIER_SECONDS = 2 * 86400
EARLIER = len(MARKS)
"""The group, after those of the states, of sessions that were read and have had nothing going on for that long."""

_GROUPS = {state: number for number, state in enumerate(MARKS)}


class SessionInfo(Struct, omit_defaults=True):
    id: str
    title: str
    agent: str
    folder: str
    updated: float
    busy: bool = False
    runs: int = 0
    """Runs that have not ended."""
    requests: int = 0
    live: bool = False
    """A process owns it, and it has such runs."""
    waiting: str = ""
    """Why some of its work waits, such as an outage."""
    state: State = "done"
    doing: str = ""
    next: float | None = None
    scheduled: bool = False
    """These four are as in `Standing`."""
    since: float = 0
    """When a turn last began or ended, or there was last news."""
    unread: bool = False
    cost_today: float = 0
    """In dollars, since midnight on the host's machine."""
    interrupted: bool = False
    """It has failed because the process that worked on it is gone."""
    old_source: bool = False
    """Its resident, or one of its schedules, runs source that has been edited since."""

    def group(self, now: float) -> int:
        is_open = self.unread or self.requests or self.runs or self.scheduled or self.state == "working"
        return _GROUPS[self.state] if is_open or now - self.since < EARLIER_SECONDS else EARLIER

    def place(self, now: float) -> tuple[int, bool, bool, float]:
        """Sorts those that need the person first."""
        group = self.group(now)
        return group, not self.requests, group == EARLIER and self.state == "done", -self.since


class Cursor(Struct, frozen=True, omit_defaults=True):
    """What a client has been told of the sessions."""

    stamp: int = 0
    total: int = 0
    day: float = 0
    owners: dict[str, bool] = {}
    """For each session with unfinished work, whether a process owns it."""
    paused: bool = False
    """`berry pause` holds unattended work."""


class Changes(Struct, omit_defaults=True):
    rows: list[SessionInfo]
    cursor: Cursor
    whole: bool = False
    """The rows replace all that the client held."""


class Glance(Struct, omit_defaults=True):
    """The end of a session, and what it has open."""

    state: SessionState
    """Without its work and its mail."""
    page: Page
    recap: Recap | None = None
    old_source: bool = False
