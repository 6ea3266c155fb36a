"""Starting a shell line: what it is started with, and the handle by which it is watched and stopped."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Protocol


class Streams(NamedTuple):
    """The descriptors that a command gets. Whoever opened them closes them once it has started."""

    output: int
    """Its standard output and standard error."""
    input: int | None = None
    """With none, it reads /dev/null."""
    terminal: bool = False
    """`output` is a pseudo-terminal, which becomes its controlling terminal."""


class Launch(NamedTuple):
    arguments: list[str]
    """The program's whole path comes first."""
    cwd: Path
    variables: Mapping[str, str]
    streams: Streams
    lasting: bool = False
    """It is a started process, which may run for days."""


class Running(Protocol):
    """A command and all that it has started."""

    @property
    def asking(self) -> bool:
        """Whether it waits for the person's answer."""

    async def wait(self) -> int:
        """The exit status of the command itself, as a shell would give it."""

    def signal(self, number: int) -> None:
        """Send a signal to all of it."""

    async def close(self, output: str) -> str:
        """Called last, with the ends of its output. Gives what the model should be told beside that, if anything."""
