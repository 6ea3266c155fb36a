"""What a session has open: its runs and calls with their budgets, its unread mail, and its requests to models."""

from msgspec import Struct

from berry_tui.base.limits import TOKENS_PER_DOLLAR, Limits
from berry_tui.base.problem import Problem
from berry_tui.base.values import Json
from berry_tui.protocol.events import Purpose, Source, titled
from berry_tui.protocol.values import Allowance

AGENT_TURN = "runtime.acp.turn"
"""The step that is one turn of another agent."""


def used(spent: Limits, limit: str) -> float:
    """How much counts against a limit. Tokens of unknown price count against `cost`, at a fixed rate."""
    return spent.get(limit, 0) + (spent.get("unpriced", 0) / TOKENS_PER_DOLLAR if limit == "cost" else 0)


class Budget(Struct, omit_defaults=True):
    """Limits, and the totals at which each runs out."""

    limits: Limits = {}
    ceilings: Limits = {}

    def lower(self, limits: Limits, spent: Limits) -> None:
        for name, limit in limits.items():
            if name not in self.limits or limit < self.limits[name]:
                ceiling = used(spent, name) + limit
                self.limits[name] = limit
                self.ceilings[name] = min(ceiling, self.ceilings.get(name, ceiling))

    def renew(self, spent: Limits) -> None:
        self.ceilings = {name: used(spent, name) + limit for name, limit in self.limits.items()}


class Work(Struct, omit_defaults=True):
    """A call that has not ended. Its parent is `parent_of(id)`."""

    id: str
    name: str
    started: float
    position: str = ""
    """The routine that it is in now; empty for a host tool."""
    task: bool = False
    spent: Limits = {}
    """Its `calls`, `steps`, `cost`, `tokens`, `unpriced` tokens and active seconds (`deadline`), with all it owns."""
    budget: Budget | None = None
    unread: list[int] = []
    """The mail that is addressed to it, oldest first."""
    messages: int = 0
    """How many messages it has taken in, and their size."""
    message_bytes: int = 0
    subject: str = ""
    """What tells it from other calls: a command, a path, or the start of its input."""
    allowance: Allowance | None = None
    """Set while it does work that no person's message started."""
    label: str = ""
    """As in `Started`."""
    copy: str = ""
    """The name of the copy of the folder that the task works in."""
    until: float = 0
    """When a sleep ends."""

    @property
    def title(self) -> str:
        return titled(self.name, self.label) if self.task else self.label or self.name


class OpenRun(Struct, omit_defaults=True):
    id: str
    purpose: Purpose
    revision: str
    budget: Budget
    hosted: bool = False
    answered: bool = False
    """A model has replied to it, tasks aside, since the person began the turn."""


class Mail(Struct, omit_defaults=True):
    """A message or a completion that has not been read."""

    id: int
    to: str
    source: Source
    content: Json = None
    queued: bool = False
    sender: str = ""
    name: str = ""
    error: Problem | None = None
    subject: str = ""
    size: int = 0
    """Of a message, in bytes. A completion counts against no limit."""
    allowance: Allowance | None = None
    label: str = ""
    note: str = ""
    origin: str = ""


class Stream(Struct, omit_defaults=True):
    """A model request in flight, and what has arrived of its reply."""

    name: str
    started: float
    shown: bool = False
    text: list[str] = []
    reasoning: list[str] = []
