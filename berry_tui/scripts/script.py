"""What the runtime knows of a running script, in any language.

A script never acts. It runs until it must wait, and hands over what it wants; the runtime then feeds it one
outcome at a time. Given the same start and the same outcomes in the same order, it asks for the same things.
"""

from typing import Literal, Protocol

from msgspec import Struct

from berry_tui.base.problem import Problem
from berry_tui.base.values import Json

EDITION = 1
"""Rises when the same JavaScript would ask for other things. In 0, a receive that had lost a race took a message."""


class Program(Struct, frozen=True):
    source: str
    file: str
    first_line: int
    """The line of `file` on which `source` starts."""
    tools: tuple[str, ...] = ()
    edition: int = 0


class Want(Struct, frozen=True):
    id: int
    operation: Literal["call", "receive", "withdraw", "emit", "sleep", "round", "bind", "open", "close"]
    """Only a prompt asks for a model round, for its bindings, and to open or close an arm of a fan-out.

    `withdraw` has the id of a `receive` that is no longer wanted. A message that it has already taken still comes.
    """
    name: str = ""
    """The tool, for a `call`."""
    input: Json = None
    """A call's input, what to emit, or the seconds to sleep."""
    arm: int = 0
    """The want that opened the arm which asks, if one does."""


class Advance(Struct, frozen=True):
    """What a script did until it had to wait, or ended."""

    wants: tuple[Want, ...] = ()
    logs: tuple[str, ...] = ()
    done: bool = False
    value: Json = None
    error: Problem | None = None


class Script(Protocol):
    """`now` is what the script's clock reads, in seconds since the epoch. Cancelling an await stops the script."""

    async def start(self, input: Json, *, seed: str, now: float) -> Advance: ...

    async def resume(self, want: int, value: Json, error: Problem | None, *, now: float) -> Advance: ...

    def close(self) -> None:
        """Free it, whether or not it has ended."""
