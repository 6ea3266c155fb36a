"""Draw the benchmarks' ratios as an SVG bar chart. A shorter bar is better, and a tick marks each target."""

import argparse
import json
import sys
from html import escape
from pathlib import Path
from typing import Any

from benchmarks.places import RESULTS

WIDTH, ROW_HEIGHT = 900, 24
BARS_LEFT, UNIT_WIDTH, LONGEST_RATIO = 390, 150, 2
INK, HOLDS, MISSES = "#24292f", "#2e7d6b", "#c2571a"


def _text(x: float, y: float, words: str, anchor: str = "start", weight: str = "normal") -> str:
    return (
        f'<text x="{x:.0f}" y="{y}" text-anchor="{anchor}" font-weight="{weight}" fill="{INK}">{escape(words)}</text>'
    )


def _place(ratio: float) -> float:
    return BARS_LEFT + UNIT_WIDTH * max(0, min(ratio, LONGEST_RATIO))


def _row(verdict: dict[str, Any], y: int) -> list[str]:
    ratio, holds = verdict["ratio"], verdict["holds"]
    width, target = _place(ratio) - BARS_LEFT, _place(verdict["factor"])
    against = "a new chat" if "." in verdict["against"] else verdict["against"]
    label = f"{ratio:.2f} × {against}" + ("" if holds else ", missed")
    return [
        _text(BARS_LEFT - 10, y, verdict["title"], "end"),
        f'<rect x="{BARS_LEFT}" y="{y - 12}" width="{width:.1f}" height="15" fill="{HOLDS if holds else MISSES}"/>',
        f'<path d="M{target:.1f} {y - 15}v21" stroke="{INK}" stroke-width="2"/>',
        _text(_place(LONGEST_RATIO) + 10, y, label),
    ]


def draw(groups: dict[str, list[dict[str, Any]]]) -> str:
    parts = [_text(16, ROW_HEIGHT, "Berry's figure as a ratio. Shorter is better, and a tick marks each target.")]
    parts += [_text(_place(ratio), 2 * ROW_HEIGHT, f"{ratio:g}×", "middle") for ratio in (0, 0.5, 1, 1.5, 2)]
    y = 2 * ROW_HEIGHT
    for name, verdicts in groups.items():
        y += ROW_HEIGHT
        parts.append(_text(16, y, name.capitalize(), weight="bold"))
        for verdict in verdicts:
            if verdict["ratio"] is not None:
                y += ROW_HEIGHT
                parts += _row(verdict, y)
    size = f'width="{WIDTH}" height="{y + ROW_HEIGHT}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13" role="img">',
            "<title>Berry against its performance targets</title>",
            f'<rect {size} fill="#ffffff"/>',
            f'<path d="M{_place(1):.0f} {2 * ROW_HEIGHT + 6}V{y + 10}" stroke="#afb8c1" stroke-dasharray="3"/>',
            *parts,
            "</svg>\n",
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chart", description=__doc__)
    usual = [RESULTS / "client.json", RESULTS / "runtime.json"]
    parser.add_argument("results", nargs="*", type=Path, default=usual, help="default: the client's and the runtime's")
    parser.add_argument("--output", type=Path, default=Path("docs/performance.svg"))
    options = parser.parse_args()
    if missing := [str(path) for path in options.results if not path.exists()]:
        sys.exit(f"There is no {' or '.join(missing)}. Run that benchmark first.")
    options.output.write_text(draw({path.stem: json.loads(path.read_text())["verdicts"] for path in options.results}))
    print(options.output)


if __name__ == "__main__":
    main()
