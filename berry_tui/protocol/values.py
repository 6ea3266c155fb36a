"""The values that events carry. Like the events, these classes are the stored format."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from berry_tui.base.limits import Limits
from berry_tui.base.values import Json

Mode = Literal["read-only", "ask", "accept-edits", "auto"]


class EditorServers(Struct, frozen=True, omit_defaults=True):
    """The MCP servers that an editor has given a session."""

    entries: dict[str, Json] = {}
    """By name: the entry or, if that may hold a secret, its keyed digest."""
    problems: tuple[str, ...] = ()
    """Why others were left out."""


class Settings(Struct, frozen=True, omit_defaults=True):
    """What the person chose for a session. An empty value stands for the default."""

    folder: str = ""
    agent: str = ""
    paths: tuple[str, ...] = ()
    model: str = ""
    grants: tuple[str, ...] = ()
    limits: Limits = {}
    replies: str = ""
    mode: Mode | Literal[""] = ""
    effort: str = ""
    """For generators that set none of their own, where the model takes one."""
    former_folders: tuple[str, ...] = ()
    """Where the folder was before the person pointed the session elsewhere, oldest first."""
    editor_servers: EditorServers | None = None
    before_plan: Mode | Literal[""] | None = None
    """During /plan: the mode to go back to once the person approves."""

    @property
    def planning(self) -> bool:
        return self.before_plan is not None

    def after_plan(self) -> "Settings":
        return self if self.before_plan is None else replace(self, mode=self.before_plan, before_plan=None)

    added_folders: tuple[str, ...] = ()
    """The real paths of further folders that count as the workspace."""

    def as_first_named(self, path: str) -> str:
        """The name that a path in the folder had when the session began. What is stored by path is found by it."""
        for folder in (self.folder, *self.former_folders) if self.former_folders else ():
            if f"{path}/".startswith(f"{folder}/"):
                return self.former_folders[0] + path[len(folder) :]
        return path


class Usage(Struct, frozen=True, omit_defaults=True):
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    """The part of `input_tokens` that was read from the provider's cache."""
    cost: float | None = None
    """In dollars, where the price is known."""
    unpriced_tokens: int = 0
    """What counts against the limits instead, for a model that is billed at a price which Berry does not know."""


class Account(Struct, frozen=True):
    """One of the daily allowances."""

    key: str
    limit: float
    owner: str
    """Whose allowance it is, worded to start a sentence."""


class Allowance(Struct, frozen=True, omit_defaults=True):
    """Marks work that no person's message started. Such work draws on the home's daily allowance."""

    schedule: str = ""
    cost_per_day: float = 0
    """The lower allowance of that schedule, if it has one."""
    accounts: tuple[Account, ...] = ()
    """The lower allowances of the routines whose messages, from other sessions, started the work."""
    outside: str = ""
    """The origin of the outside data that started the work, if any did."""
    watch: str = ""
    """The queue of the file trigger that did, which the work's own changes must not fire."""


class ToolCall(Struct, frozen=True, omit_defaults=True):
    id: str
    name: str
    input: Json
    fault: str = ""
    """Why the arguments cannot be used, when they were cut off or are not JSON."""


class Choice(Struct, frozen=True, omit_defaults=True):
    id: str
    label: str
    description: str = ""


class Trigger(Struct, frozen=True, omit_defaults=True):
    """What starts a schedule that has no times: calls to a webhook, or changes to files."""

    queue: str
    """The name of its deliveries. One that replaces it has the same."""
    webhook: str = ""
    secret: str = ""
    """The name of a secret."""
    files: str = ""
    root: str = ""
    pattern: str = ""
    """The glob as it was given, the folder that it starts with, and the rest of it."""

    @property
    def origin(self) -> str:
        return f"webhook {self.webhook}" if self.webhook else f"files {self.files}"

    @property
    def address(self) -> str:
        return f"/hooks/{self.queue}/{self.webhook}"


class Schedule(Struct, frozen=True, omit_defaults=True, kw_only=True):
    id: str
    name: str
    status: Literal["active", "paused", "failed", "done", "deleted"] = "active"
    version: int = 1
    next: float | None = None
    interval: float | None = None
    cron: str = ""
    timezone: str = ""
    key: str = ""
    claim: str = ""
    """Its key, with the application and the folder in which that is unique."""
    session: str = ""
    """The session whose agent gets `input`. Without it, each occurrence is a run of `routine`."""
    routine: str = ""
    revision: str = ""
    input: Json = None
    limits: Limits = {}
    notifies: bool = False
    """The person, asked about the schedule, let its routine notify them."""
    read_only: bool = False
    """The call that made it was narrowed to read-only, and so is each occurrence."""
    running: str = ""
    """The occurrence that has not ended."""
    failures: int = 0
    """How many occurrences in a row have failed."""
    skipping: bool = False
    """Its last start was skipped, and the person has been told."""
    counted: float = 0
    """What the clock said when `next` was worked out from it; 0 when `next` is a time that was named."""
    planned: float | None = None
    """What `next` was before it was brought forward because the clock had been set back."""
    trigger: Trigger | None = None
    retrying: bool = False
    """Its latest delivery had failed before. Another failure of that is no reason to hold up the rest."""

    @property
    def noun(self) -> str:
        return "trigger" if self.trigger else "schedule"
