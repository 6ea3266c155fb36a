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


class Running(Protocol):
    """A command and all that it has started."""

    async def wait(self) -> int:
        """The exit status of the command itself, as a shell would give it."""

    def signal(self, number: int) -> None:
        """Send a signal to all of it."""

    async def close(self) -> str:
        """Called last. Gives what the model should be told beside the command's output, if anything."""
