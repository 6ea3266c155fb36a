"""How long the same work takes inside the sandbox (`auto`) and outside it (`ask`), by the shell's own clock."""

import argparse
import sys
from contextlib import closing
from pathlib import Path

from benchmarks.answer_model import AnswerModel
from benchmarks.isolation import isolate
from benchmarks.load_model import LoadModel
from benchmarks.places import RESULTS
from benchmarks.results import Results, Unfinished
from benchmarks.rig import Rig
from benchmarks.rounds import fill, work

MODES = ["auto", "ask"]
MOST_RATIO = 1.1
JOBS = {
    "reading": "for pass in $(seq 10); do cat */*.py; done > /dev/null",
    "writing": "mkdir node_modules && cp -r d* node_modules && rm -r node_modules",
    "processes": "for file in d0/*.py d1/*.py d2/*.py; do wc $file | sort; done > /dev/null",
    "computing": "awk '{ for (i = 0; i < 20; i++) sum += length($0) }' */*.py",
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sandbox", description=__doc__)
    parser.add_argument("--files", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--json", type=Path, default=RESULTS / "sandbox.json")
    options = parser.parse_args()
    isolate(required=False)
    results = Results(options.json)
    timed = [f"TIMEFORMAT='{name} %R'; {{ time {{ {line}; }}; }} 2>> times" for name, line in JOBS.items()]
    with closing(LoadModel()) as load, Rig(AnswerModel(), load) as rig:
        fill(rig.folder, options.files)
        for mode in MODES * options.repeats:
            (times := rig.folder / "times").write_text("")
            work(rig, mode, timed)
            found = dict(line.split(maxsplit=1) for line in times.read_text().splitlines())
            if found.keys() != JOBS.keys():
                results.fail(mode, Unfinished(f"the commands printed {found}"))
                break
            results.add("work", mode, {f"{name}_ms": 1000 * float(seconds) for name, seconds in found.items()})
    results.print_medians(MODES)
    for name in JOBS:
        figure = f"work.{name}_ms"
        results.compare(f"{name.capitalize()} in the sandbox, ms", (figure, "auto"), [(figure, "ask")], MOST_RATIO)
    return results.finish()


if __name__ == "__main__":
    sys.exit(main())
