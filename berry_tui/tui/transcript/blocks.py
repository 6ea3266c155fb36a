"""The unit of layout. A block is small whatever the size of its message, and is laid out only when it is seen."""

from typing import Literal

from msgspec import Struct

from berry_tui.tui.transcript.rows import Spans

Kind = Literal["prose", "verbatim", "line", "label", "rule", "gap", "edge", "opening", "closing", "head", "cells"]
"""`prose` has inline Markdown and `verbatim` none. A `line` is wrapped and a `label` clipped, both from `spans`.
`opening` and `closing` frame code; `head` and `cells` are the rows of a table."""


class Column(Struct, frozen=True):
    title: str
    align: Literal["left", "center", "right"]
    widest: int = 1
    longest_word: int = 1


class Table:
    """Shared by the rows of one table, so that all of them follow when a new row widens a column."""

    def __init__(self, columns: tuple[Column, ...]) -> None:
        self.columns = columns


class Block(Struct, frozen=True, cache_hash=True):
    kind: Kind
    text: str = ""
    source: str | None = None
    """What a copy of the whole block gives, where that is not just its unwrapped rows."""
    lead: Spans = ()
    """The gutter of its first row, and `hang` that of the others."""
    hang: Spans = ()
    role: str = ""
    fill: str = ""
    language: str = ""
    growing: bool = False
    """More lines of code may follow."""
    joined: bool = False
    """It continues a line that was too long for one block."""
    spans: Spans = ()
    status: Spans = ()
    """What a label shows at its right end."""
    folds: bool = False
    """A click on it folds or unfolds its entry."""
    table: Table | None = None
