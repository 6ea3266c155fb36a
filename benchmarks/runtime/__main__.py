"""Measure Berry and other durable runtimes in turn, and judge Berry's targets."""

import argparse
import sys
from contextlib import closing
from pathlib import Path

from benchmarks.install import install_runtimes
from benchmarks.isolation import isolate
from benchmarks.load_model import LoadModel
from benchmarks.places import PEERS, RESULTS
from benchmarks.results import Results, Unfinished
from benchmarks.runtime.workloads import PEER_PYTHON, WORKLOADS, Bench

BERRIES = {"berry-api": "Python API", "berry-run": "command"}
RIVALS = ("langgraph", "langgraph-deltas", "dbos")
CONTENDERS = [*BERRIES, *RIVALS, "floor"]
TARGETS = (
    ("Code step with a commit each, ms", "commit.wall_ms", 0.5),
    ("Code step that writes State, ms", "state.wall_ms", 0.5),
    ("Code step, Berry sharing commits, ms", "code.wall_ms", 0.5),
    ("Model step, CPU ms", "loop.cpu_ms", 0.5),
    ("Parallel calls of 100 ms, ms", "fan.wall_ms", 0.5),
    ("Process start to first reply, ms", "cold.wall_ms", 0.5),
    ("Last turn of a long chat, CPU ms", "chat.last_cpu_ms", 0.33),
    ("Its database less the search index, MB", "chat.without_index_mb", 1),
)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.runtime", description=__doc__)
    parser.add_argument("--install", action="store_true", help=f"fetch the peers into {PEERS}, and stop")
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the steps, calls and turns")
    parser.add_argument("--json", type=Path, default=RESULTS / "runtime.json")
    options = parser.parse_args()
    if options.install:
        install_runtimes()
        return 0
    with_peers = any(name not in BERRIES for name in options.contenders)
    if with_peers and not PEER_PYTHON.exists():
        sys.exit("The peers are not installed. Run with --install first, or choose others with --contenders.")
    isolate(required=with_peers)
    results = Results(options.json)
    with closing(LoadModel()) as model:
        for workload in options.workloads:
            for name in options.contenders * options.runs:
                if (name == "langgraph-deltas" and workload != "chat") or (name, workload) == ("berry-run", "commit"):
                    continue
                try:
                    results.add(workload, name, getattr(Bench(name, model, options.scale), workload)())
                except Unfinished as error:
                    results.fail(f"{name} {workload}", error)
    results.print_medians(options.contenders)
    for title, figure, factor in TARGETS:
        for name, interface in BERRIES.items():
            results.compare(f"{title} ({interface})", (figure, name), [(figure, rival) for rival in RIVALS], factor)
    return results.finish()


if __name__ == "__main__":
    sys.exit(main())
