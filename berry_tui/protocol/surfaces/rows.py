"""Which rows of a surface form a grid. A2UI's own catalog has no table, so publishers make one out of rows."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

from berry_tui.protocol.surfaces.tree import Node

SPREAD = ("spaceBetween", "spaceAround", "spaceEvenly")


class Pattern(NamedTuple):
    """What the rows of one grid have in common."""

    justify: str
    weights: tuple[float, ...]
    template: str
    """The row's id, where only its own repeats are like it."""


def is_row(node: Node) -> bool:
    return node.kind == "Row" or node.properties.get("direction") == "horizontal"


def repeats(node: Node) -> bool:
    """Whether its children come from a template."""
    return bool(node.children) and node.children[0].scope != node.scope


def weight_of(node: Node) -> float:
    weight = node.properties.get("weight")
    return float(min(max(weight, 0), 1000)) if weight else 0


def pattern_of(row: Node) -> Pattern | None:
    """None for a row that lines up with no other."""
    justify, weights = row.properties.get("justify", "start"), tuple(map(weight_of, row.children))
    if len(weights) < 2:
        return None
    if any(weights):
        return Pattern("start", weights, "")
    if justify in ("center", "end"):
        return None
    if justify != "start" or all(child.kind == "Text" for child in row.children):
        return Pattern(justify, weights, "")
    return Pattern(justify, weights, row.id) if row.scope else None


def grid_names(patterns: Iterable[Pattern | None]) -> list[Hashable]:
    """A name for each item of a column, which the rows of one grid share. It is None where the pattern is.

    Rows with the same weights form a grid wherever they are. Other rows do only when they follow each other.
    """
    names: list[Hashable] = []
    run, above = 0, None
    for pattern in patterns:
        run += pattern != above
        names.append(pattern and (pattern if any(pattern.weights) else run))
        above = pattern
    return names
