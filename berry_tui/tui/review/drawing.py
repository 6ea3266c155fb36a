"""The review's layout: the list beside the diff in a wide window, and above it in a narrow one."""

from itertools import zip_longest
from typing import NamedTuple

from berry_tui.base.text import printable
from berry_tui.tui.listing import window
from berry_tui.tui.review.changes import Changes
from berry_tui.tui.review.tree import Node, file_line, summary
from berry_tui.tui.transcript.rows import Row, spread, wrap

SIDE_BY_SIDE_COLUMNS = 110
_EMPTY = "No file has changed in this session, or all of it has been undone."


class Cell(NamedTuple):
    """A row of one pane. A click on it gives `target`."""

    row: Row
    width: int
    target: str = ""


def lay_out(changes: Changes, width: int, height: int, *, in_diff: bool, focused: bool) -> list[list[Cell]]:
    """Each line of the screen, as its cells from the left."""
    tree, blank = changes.tree, Cell(Row(), width)
    if not (node := tree.node):
        lines = [
            _title(changes, width),
            blank,
            *_note(changes.problem or (_EMPTY if tree.review else "Loading…"), width),
        ]
    elif width >= SIDE_BY_SIDE_COLUMNS:
        narrow = min(52, width * 3 // 10)
        listed, shown = _list(changes, narrow, height - 2, focused and not in_diff)
        left = [_title(changes, narrow), *listed, Cell(Row(((f" {shown}", "muted"),)), narrow)]
        right = _detail(changes, node, width - narrow - 1, height, focused and in_diff)
        rule = Cell(Row((("│", "faint"),)), 1)
        pairs = zip_longest(left, right, range(height))
        return [[one or Cell(Row(), narrow), rule, *filter(None, [other])] for one, other, _ in pairs][:height]
    elif in_diff:
        lines = _detail(changes, node, width, height, focused)
    else:
        listed, shown = _list(changes, width, max(2, (height - 2) * 3 // 5), focused)
        rule = Cell(Row((("─" * (width - len(shown) - 1), "faint"), (shown, "muted"), ("─", "faint"))), width)
        lines = [_title(changes, width), *listed, rule, *_detail(changes, node, width, height - len(listed) - 2, False)]
    return [[line] for line in [*lines, *[blank] * height][:height]]


def _title(changes: Changes, width: int) -> Cell:
    tree = changes.tree
    name = (" Changes", "heading2"), (" by turn" if tree.by_turn and tree.nodes else "", "muted")
    return Cell(Row(spread(name, tree.summary, width)), width)


def _list(changes: Changes, width: int, height: int, focused: bool) -> tuple[list[Cell], str]:
    """The rows in view and, if there are more, which those are."""
    tree = changes.tree
    shown = window(tree.index, len(tree.nodes), height)
    cells = [Cell(tree.row(index, width, focused=focused), width, f"node {index}") for index in shown]
    return cells, f" {shown.start + 1:,}–{shown.stop:,} of {len(tree.nodes):,} " * (len(shown) < len(tree.nodes))


def _detail(changes: Changes, node: Node, width: int, height: int, focused: bool) -> list[Cell]:
    if node.kind != "file":
        heading = spread(((f" {node.kind.capitalize()}", "strong"),), summary(node.files, node.counts), width)
        said = _note(node.title, width)[:3] if node.kind != "session" else []
        files = [
            Row((("  ", ""), *file_line(file, width - 2, with_note=True))) for file in node.files[: max(0, height)]
        ]
        return [Cell(Row(heading), width), *said, *(Cell(row, width) for row in files)]
    page = changes.page
    place = f"hunk {page.hunk + 1:,} of {len(page.source.hunks):,}  " if page and focused and page.diff.lines else ""
    heading = (" ", ""), *file_line(node.files[0], width - 1 - len(place), with_note=True)
    heading = (*heading[:-1], ("  " * bool(place) + place.rstrip(), "muted"), (" ", ""))
    cells = [Cell(Row(heading, fill="band" if focused else "panel"), width)]
    if not page or not page.diff.lines:
        why = "Only its name has changed." if node.files[0].former_path else "There are no lines to show."
        return cells + _note(why if page else changes.problem, width)
    rows = page.draw(width - 1, height - 1, focused=focused)
    return cells + [Cell(row, width - 1, f"line {index} {part}") for (index, part), row in rows]


def _note(text: str, width: int) -> list[Cell]:
    lines = wrap(((" ".join(printable(text).split()), "muted"),), width - 3)
    return [Cell(Row(spans, (("  ", ""),)), width) for spans, _ in lines]
