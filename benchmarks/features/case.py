"""What a feature's measurement consists of."""

from collections.abc import Callable
from dataclasses import dataclass, field

from benchmarks.results import Figures
from benchmarks.rig import Rig


@dataclass(frozen=True)
class Case:
    name: str
    measure: Callable[[Rig, int], Figures]
    sizes: tuple[int, int]
    limits: Figures = field(default_factory=dict)
    """The most that a figure may be at the larger size."""
    growth: Figures = field(default_factory=dict)
    """The most that a figure may grow between the sizes. Time and memory may otherwise grow as the size does."""
    fewest_runs: int = 1
