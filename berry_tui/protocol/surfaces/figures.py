"""What a Table, a Progress and a Chart say, however they are drawn."""

from typing import NamedTuple

from rich.cells import cell_len

from berry_tui.base.text import one_line
from berry_tui.base.values import Json
from berry_tui.protocol.surfaces.functions import list_of, number_of, short_number, text_of
from berry_tui.protocol.surfaces.tree import Node


class Grid:
    """A table's cells, made into text only when asked for, since most of a long table is never on screen."""

    def __init__(self, table: Node) -> None:
        columns = [{"key": column} if isinstance(column, str) else column for column in table.properties["columns"]]
        self.rows = list_of(table.properties["rows"])
        self.keys = [column["key"] for column in columns]
        self.headings = [one_line(text_of(column.get("label", column["key"]))) for column in columns]
        early = zip(*map(self._values, self.rows[:10] or [None]), strict=True)
        first = [next((value for value in column if value not in (None, "")), None) for column in early]
        self.at_end = [
            column["align"] == "end" if "align" in column else type(value) in (int, float)
            for column, value in zip(columns, first, strict=True)
        ]

    def narrow(self, columns: int) -> None:
        del self.keys[columns:], self.headings[columns:], self.at_end[columns:]

    def cells(self, index: int) -> list[str]:
        return [one_line(text_of(value), 1000) for value in self._values(self.rows[index])]

    def texts(self, column: int) -> set[str]:
        """All the different texts in a column. They are not printable yet."""
        key = self.keys[column]
        values = (row.get(key) if isinstance(row, dict) else self._values(row)[column] for row in self.rows)
        return {value if type(value) is str else text_of(value) for value in values}

    def line(self, cells: list[str], widths: list[int], first: int = 0) -> str:
        """The cells from column `first` on, each aligned in its column."""
        paddings = (" " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=False))
        return "  ".join(
            padding + cell if at_end else cell + padding
            for cell, padding, at_end in zip(cells, paddings, self.at_end[first:], strict=False)
        )

    def _values(self, row: Json) -> list[Json]:
        if isinstance(row, dict):
            return [row.get(key) for key in self.keys]
        values = row[: len(self.keys)] if isinstance(row, list) else [row]
        return values + [None] * (len(self.keys) - len(values))


def progress(node: Node) -> tuple[float, str]:
    """The part that is done, from 0 to 1, and its caption."""
    value, most = number_of(node.properties["value"]) or 0, number_of(node.properties.get("max"))
    if most is None:
        return fraction(value, 0, 100), f"{value:.0f}%"
    return fraction(value, 0, most), f"{short_number(value)}/{short_number(most)}"


def fraction(value: float, least: float, most: float) -> float:
    return min(max((value - least) / (most - least), 0), 1) if most > least else 0


class Series(NamedTuple):
    values: list[float]
    labels: list[Json]
    least: float
    most: float

    def label(self, index: int) -> str:
        return one_line(text_of(self.labels[index]))


def series(chart: Node) -> Series:
    """A chart's points and range. Values that are not numbers are left out, with their labels."""
    numbers = list(map(number_of, list_of(chart.properties["values"])))
    labels = list_of(chart.properties.get("labels")) + [None] * len(numbers)
    values = [number for number in numbers if number is not None]
    labels = [label for label, number in zip(labels, numbers, strict=False) if number is not None]
    least, most = number_of(chart.properties.get("min")), number_of(chart.properties.get("max"))
    extent = [*values, 0] if chart.properties.get("variant") == "bar" or not values else values
    return Series(values, labels, min(extent) if least is None else least, max(extent) if most is None else most)


def sparkline(points: Series, width: int) -> str:
    """The latest `width` values."""
    return "".join(
        "▁▂▃▄▅▆▇█"[round(fraction(value, points.least, points.most) * 7)] for value in points.values[-max(width, 1) :]
    )
