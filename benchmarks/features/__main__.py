"""Measure each feature at two sizes, and judge its limits and its growth."""

import argparse
import sys
from contextlib import closing
from pathlib import Path

from benchmarks.answer_model import AnswerModel
from benchmarks.features import answers, overview, review, sessions, work
from benchmarks.features.case import Case
from benchmarks.isolation import isolate
from benchmarks.load_model import LoadModel
from benchmarks.places import RESULTS
from benchmarks.results import Results, Unfinished, Verdict, number, print_table
from benchmarks.rig import Rig
from berry_tui.base.failure import Failure

CASES = [*answers.CASES, *sessions.CASES, *overview.CASES, *work.CASES, *review.CASES]
SMALLEST = 20


def scaled(case: Case, scale: float) -> list[int]:
    return [max(min(size, SMALLEST), round(size * scale)) for size in case.sizes]


def judge(results: Results, case: Case, sizes: list[int]) -> list[list[str]]:
    """Add the case's verdicts, and give its rows. Growth with the size gets a verdict only where it is too fast."""
    rows = []
    for figure in results.samples:
        owner, _, name = figure.partition(".")
        if owner != case.name:
            continue
        small, large = results.median(figure, "small"), results.median(figure, "large")
        growth = large / small if small and large is not None else None
        rows.append([figure, *(f"{size:,}" for size in sizes), number(small), number(large), number(growth)])
        if name in case.limits:
            results.bound(f"{figure} at {sizes[1]:,}", (figure, "large"), case.limits[name])
        if small and large and sizes[0] < sizes[1]:
            factor = case.growth.get(name, sizes[1] / sizes[0])
            verdict = Verdict(f"{figure} at {sizes[1]:,}", large, f"at {sizes[0]:,}", small, factor)
            if name in case.growth or (name in ("time_ms", "memory_mib") and not verdict.holds):
                results.verdicts.append(verdict)
    return rows


def main() -> int:
    names = ", ".join(case.name for case in CASES)
    parser = argparse.ArgumentParser(prog="python -m benchmarks.features", description=__doc__, epilog=names)
    parser.add_argument("-k", nargs="+", default=[""], metavar="WORD", help="only the cases whose names hold one")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the sizes")
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--json", type=Path, default=RESULTS / "features.json")
    options = parser.parse_args()
    if not (chosen := [case for case in CASES if any(word in case.name for word in options.k)]):
        parser.error(f"no case has such a name. There are: {names}")
    isolate(required=False)
    model, results, rows = AnswerModel(), Results(options.json), []
    with closing(LoadModel()) as load:
        for case in chosen:
            sizes = scaled(case, options.scale)
            for _ in range(max(options.runs, case.fewest_runs)):
                for column, size in zip(("small", "large"), sizes, strict=True):
                    try:
                        with Rig(model, load) as rig:
                            results.add(case.name, column, case.measure(rig, size))
                    except (Unfinished, Failure, TimeoutError) as error:
                        results.fail(f"{case.name} at {size:,}", error)
            rows += judge(results, case, sizes)
    print_table(["median", "size", "larger", "at the size", "at the larger", "growth"], rows)
    return results.finish()


if __name__ == "__main__":
    sys.exit(main())
