"""Where a call works, with which environment, and what it may do there."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from berry_tui.base.environment import Environment
from berry_tui.base.failure import Problem
from berry_tui.protocol.values import Mode


@dataclass(frozen=True, slots=True)
class Policy:
    mode: Mode = "ask"
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    """Both hold rules, as `tools.rules` reads them."""
    asks: bool = True
    """False for what the person does themselves, which only a deny rule stops."""
    unreadable: Problem | None = None
    """Why the rules cannot be read now. Nothing is allowed until they can."""


@dataclass(frozen=True, slots=True)
class Scope:
    """A run has its session's scope, and a call has its caller's or a narrower one."""

    folder: Path
    environment: Environment = field(default_factory=Environment)
    policy: Policy = Policy()

    def read_only(self) -> "Scope":
        return replace(self, policy=replace(self.policy, mode="read-only"))

    def for_the_person(self) -> "Scope":
        """For a shell line that they have typed: the session's mode holds for its agent, and not for them."""
        return replace(self, policy=replace(self.policy, mode="ask", asks=False))
