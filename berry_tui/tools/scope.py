"""Where a call works, with which environment, and what it may do there."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from berry_tui.base.environment import Environment
from berry_tui.base.problem import Problem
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
    has_sandbox: bool = False
    """The sandbox has passed its probes, and the agent may use it. Without that, `auto` asks as `ask` does."""
    programs: tuple[tuple[str, ...], ...] = ()
    """What Berry itself runs outside the sandbox: for each a folder, a program and its arguments."""
    only: tuple[str, ...] = ()
    """A tool that any of these rules names may do only what they cover. They grant nothing."""

    @property
    def sandboxed(self) -> bool:
        """Whether commands run in the sandbox, unasked."""
        return self.has_sandbox and self.mode in ("auto", "read-only")


@dataclass(frozen=True, slots=True)
class Scope:
    """A run has its session's scope, and a call has its caller's or a narrower one."""

    folder: Path
    environment: Environment = field(default_factory=Environment)
    policy: Policy = Policy()
    origin: Path | None = None
    """The session's folder, when `folder` is a task's own copy of it."""
    added: tuple[Path, ...] = ()
    """The real paths of further folders that count as the workspace."""
    copies: Path | None = None
    """Where the session's tasks have their copies. One that is kept after a conflict can be read."""

    @property
    def writable(self) -> tuple[Path, ...]:
        """The folders that an agent may have written to unasked."""
        return self.folder, self.real_folder, *self.added

    @property
    def real_folder(self) -> Path:
        """The folder that the person knows. Grants, trust and MCP servers belong to it, also in a copy."""
        return self.origin or self.folder

    def in_mode(self, mode: Mode) -> "Scope":
        return replace(self, policy=replace(self.policy, mode=mode))

    def read_only(self) -> "Scope":
        return self.in_mode("read-only")

    def kept_to(self, only: tuple[str, ...], deny: tuple[str, ...]) -> "Scope":
        return replace(self, policy=replace(self.policy, only=only, deny=self.policy.deny + deny))

    def without_sandbox(self) -> "Scope":
        return replace(self, policy=replace(self.policy, has_sandbox=False))

    def for_the_person(self) -> "Scope":
        """For a shell line that they have typed: the session's mode holds for its agent, and not for them."""
        return replace(self, policy=replace(self.policy, mode="ask", asks=False))
