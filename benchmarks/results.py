"""Samples, their medians, and the verdict on each target: printed, and saved for the chart."""

import json
import os
import platform
import statistics
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

Figures = dict[str, float]


class Unfinished(Exception):
    """The program under measurement did not do the work."""


def percentiles(name: str, seconds: list[float]) -> Figures:
    return {f"{name}_p{rank}_ms": 1000 * sorted(seconds)[len(seconds) * rank // 100] for rank in (50, 95)}


@dataclass(frozen=True)
class Verdict:
    """A target holds when `value` is at most `factor` times `reference`."""

    title: str
    value: float
    against: str
    reference: float
    factor: float = 1

    @property
    def ratio(self) -> float | None:
        return self.value / self.reference if self.reference else None

    @property
    def holds(self) -> bool:
        return self.value <= self.factor * self.reference


class Results:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.samples: dict[str, dict[str, list[float]]] = {}
        """By figure, then by column."""
        self.verdicts: list[Verdict] = []
        self.unfinished: list[str] = []
        self._loads = [os.getloadavg()[0]]

    def add(self, measure: str, column: str, figures: Figures) -> None:
        for name, value in figures.items():
            self.samples.setdefault(f"{measure}.{name}", {}).setdefault(column, []).append(value)
        self._loads.append(os.getloadavg()[0])
        self._save()

    def fail(self, what: str, error: Exception) -> None:
        self.unfinished.append(what)
        print(f"{what} did not finish: {error}", file=sys.stderr)

    def median(self, figure: str, column: str) -> float | None:
        samples = self.samples.get(figure, {}).get(column)
        return statistics.median(samples) if samples else None

    def compare(self, title: str, mine: tuple[str, str], others: list[tuple[str, str]], factor: float) -> None:
        """Judge a (figure, column) against the lowest of the others that were measured."""
        value = self.median(*mine)
        references = [(median, other) for other in others if (median := self.median(*other)) is not None]
        if value is not None and references:
            reference, (figure, column) = min(references)
            self.verdicts.append(Verdict(title, value, figure if column == mine[1] else column, reference, factor))

    def bound(self, title: str, mine: tuple[str, str], limit: float) -> None:
        if (value := self.median(*mine)) is not None:
            self.verdicts.append(Verdict(title, value, "limit", limit))

    def print_medians(self, columns: list[str]) -> None:
        rows = [[figure, *(number(self.median(figure, column)) for column in columns)] for figure in self.samples]
        print_table(["median", *columns], rows)

    def finish(self) -> int:
        """Print the verdicts. The exit code says whether all was measured, not whether the targets hold."""
        rows = [
            [
                verdict.title,
                number(verdict.value),
                verdict.against,
                number(verdict.reference),
                number(verdict.ratio),
                number(verdict.factor),
                "holds" if verdict.holds else "MISSED",
            ]
            for verdict in self.verdicts
        ]
        print_table(["target", "Berry", "against", "its figure", "ratio", "at most", ""], rows)
        if self.unfinished:
            print("Did not finish:", ", ".join(self.unfinished))
        self._save()
        print(f"Load average {statistics.median(self._loads):.1f}. Every sample is in {self.path}.")
        return int(bool(self.unfinished))

    def _save(self) -> None:
        record = {
            "machine": {"system": platform.platform(), "cores": os.cpu_count(), "python": platform.python_version()},
            "load": self._loads,
            "samples": self.samples,
            "verdicts": [asdict(one) | {"ratio": one.ratio, "holds": one.holds} for one in self.verdicts],
            "unfinished": self.unfinished,
        }
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_text(json.dumps(record, indent=1))


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def print_table(header: list[str], rows: list[list[str]]) -> None:
    if not rows:
        return
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for first, *rest in (header, *rows):
        print(first.ljust(widths[0]), *map(str.rjust, rest, widths[1:]), sep="  ")
    print()
