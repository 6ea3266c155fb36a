"""The unit of layout. A block is small whatever the size of its message, and is laid out only when it is seen."""

from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from berry_tui.tui.transcript.rows import Spans

if TYPE_CHECKING:
    from berry_tui.tui.diffs.diff import Diff

MARGIN: Spans = (("  ", ""),)
BAR: Spans = (*MARGIN, ("│ ", "faint"))
MARK_ROLES = {"✓": "success", "✗": "error", "↻": "warning", "◆": "secondary"}

Kind = Literal[
    "prose", "verbatim", "line", "label", "rule", "gap", "edge", "opening", "closing", "head", "cells", "diff"
]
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
    ending: Spans = ()
    """What follows a label's text, even where that is cut short."""
    folds: bool = False
    """A click on it folds or unfolds its entry."""
    table: Table | None = None
    diff: "Diff | None" = None
    lines: tuple[int, ...] = ()
    """Which lines of its `diff` it shows."""


def fold_row(spans: Spans, unfolded: bool) -> Block:
    return Block("label", lead=(("▾ " if unfolded else "▸ ", "muted"),), spans=spans, folds=True)


def marked_line(mark: str, mark_role: str, text: str, role: str, indent: Spans = ()) -> Block:
    return Block("line", lead=(*indent, (f"{mark} ", mark_role)), hang=indent + MARGIN, spans=((text, role),))
