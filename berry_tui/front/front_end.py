"""What a /command may ask of the front end that it was typed in."""

import os
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from berry_tui.base.failure import Failure
from berry_tui.base.values import Json
from berry_tui.front.editor import LendTerminal
from berry_tui.protocol.commands import Send
from berry_tui.protocol.follower import Follower
from berry_tui.protocol.values import Settings

AS_MESSAGE = "Start with a space to send it as a message."


class Option(NamedTuple):
    """A row of a list to choose from."""

    value: str
    """In a command's list, the command line that choosing it runs, or "" for a row that does nothing."""
    label: str
    description: str = ""
    note: str = ""
    urgent: bool = False
    current: bool = False
    """A list that has a cursor starts on this row."""


class Choices(NamedTuple):
    """A list that a command offers. The full screen shows its title at once, and its rows once they are loaded."""

    title: str
    load: Callable[["FrontEnd"], Awaitable[Sequence[Option]]]
    empty: str = "There are none yet."


def setting_options(command: str, described: Iterable[tuple[str, str]], current: str) -> list[Option]:
    return [
        Option(f"{command} {name}", name, description, "in use" * (name == current), current=name == current)
        for name, description in described
    ]


class FrontEnd(ABC):
    def __init__(self, follower: Follower, *, typed: bool, key_prefix: str = "") -> None:
        """Lines are `typed` when a person gives them. Piped text may be anybody's."""
        self.follower = follower
        self.request = follower.request
        self.typed = typed
        self.entered: dict[tuple[str, str], dict[str, str]] = {}
        """By session and surface, what /set has put into its inputs since the last /press."""
        self.own: Mapping[str, Callable[[str], bool]] = {}
        """The commands that this front end has its own way to do. Each says whether it took these arguments."""
        self.lend_terminal: LendTerminal | None = None
        """Gives the terminal to another program during a block. None where there is no terminal."""
        self._key_prefix = key_prefix

    @abstractmethod
    def say(self, text: str) -> None:
        """Tell the person a sentence or two."""

    @abstractmethod
    def show(self, title: str, lines: Sequence[str]) -> None:
        """Show lines to read, such as a listing."""

    @abstractmethod
    async def offer(self, choices: Choices) -> None:
        """Let the person choose. It returns once the list is shown, and their choice is run as a command line."""

    async def confirm(self, title: str, lines: Sequence[str], options: Sequence[Option]) -> None:
        """Offer a choice about something that `lines` describe."""

        async def load(_: FrontEnd) -> list[Option]:
            from textwrap import wrap

            # A row is cut at the window's edge, and a sentence's warning is at its end.
            rows = (row for line in lines for row in wrap(line, 72, break_on_hyphens=False))
            return [*options, *(Option("", row) for row in rows)]

        await self.offer(Choices(title, load))

    @abstractmethod
    def draft(self, text: str) -> None:
        """Hand the person a message to edit and send."""

    @property
    def session(self) -> str:
        return self.follower.id

    def new_key(self) -> str:
        return self._key_prefix + os.urandom(8).hex()

    async def send(self, content: Json, to: str = "") -> None:
        await self.request(Send(self.session, content, self.new_key(), to=to), mends=True)

    async def open(self, session: str, settings: Settings | None = None) -> None:
        """Go to another session, or to a new one with these settings."""
        self.require_own_session()
        await self.follower.switch(session, settings)

    def path_on_host(self, typed_path: str) -> Path:
        """A whole path on the session's machine. Links are left in it, since only that machine can follow them."""
        if (machine := self.follower.client.machine) and typed_path.startswith("~"):
            raise Failure("usage", f"Write the folder's whole path on {machine.name}, without ~.")
        return Path(self.follower.state.settings.folder, os.path.expanduser(typed_path))  # noqa: PTH111

    def require_typed(self, instead: str) -> None:
        if not self.typed:
            raise Failure("usage", f"Piped text cannot widen what the agent may do. Use {instead}.")

    def require_own_session(self) -> None:
        """Another session has other grants and other people's words, and a fork brings back an earlier mode."""
        if not self.typed:
            raise Failure("usage", "Piped text stays in its own session. Use 'berry sessions', or a terminal.")

    def require_stored(self) -> None:
        if not self.follower.stored:
            raise Failure("usage", "This session is empty so far. Write a message first.")
