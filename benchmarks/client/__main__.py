"""Measure Berry and other terminal chat clients in turn, and judge Berry's targets."""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from benchmarks.answer_model import AnswerModel
from benchmarks.client.clients import read_clients
from benchmarks.client.measures import MEASURES, Bench, Sizes
from benchmarks.install import install_clients
from benchmarks.isolation import isolate
from benchmarks.places import PEERS, RESULTS
from benchmarks.results import Results, Unfinished

FEWEST_STARTS = 5
NOT_PEERS = ("berry", "textual")
TARGETS = (
    ("CPU for the stream, s", "stream.cpu_s", 0.5),
    ("Delta to screen, p95, ms", "stream.marker_p95_ms", 0.5),
    ("Key echo during a stream, p95, ms", "typing.key_p95_ms", 0.25),
    ("The same answer at once, s", "burst.shown_s", 0.33),
    ("Start to a live prompt, s", "start.echo_s", 1),
    ("Start to first reply, s", "start.reply_s", 0.75),
    ("Resume a long chat, s", "long.resume_s", 1),
    ("Memory at rest, MiB", "idle.memory_mib", 0.67),
)
IN_A_LONG_CHAT = (
    ("CPU for the stream", "stream", "cpu_s"),
    ("delta to screen", "stream", "marker_p95_ms"),
    ("key echo", "typing", "key_p95_ms"),
    ("memory at rest", "idle", "memory_mib"),
)


def judge(results: Results, peers: list[str]) -> None:
    for title, figure, factor in TARGETS:
        results.compare(title, (figure, "berry"), [(figure, peer) for peer in peers], factor)
    resumes = [("long.resume_s", peer) for peer in peers]
    results.compare("Resume with the host up, s", ("reopen.resume_s", "berry"), resumes, 0.5)
    results.compare("Start against bare Textual, s", ("start.echo_s", "berry"), [("start.echo_s", "textual")], 1.5)
    results.bound("Idle CPU, %", ("idle.cpu_pct", "berry"), 0)
    for title, measure, name in IN_A_LONG_CHAT:
        results.compare(f"In a long chat: {title}", (f"long.{name}", "berry"), [(f"{measure}.{name}", "berry")], 1.1)


def parse(names: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.client", description=__doc__)
    parser.add_argument("--install", action="store_true", help=f"fetch the peers into {PEERS}, and stop")
    parser.add_argument("--clients", nargs="+", choices=names, default=names)
    parser.add_argument("--measures", nargs="+", choices=MEASURES, default=MEASURES)
    parser.add_argument("--runs", type=int, default=3, help=f"start and reopen run at least {FEWEST_STARTS} times")
    for name, default in asdict(Sizes()).items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=int, default=default, help=f"default: {default}")
    parser.add_argument("--work", type=Path, help="keep the prepared homes here, for later runs")
    parser.add_argument("--json", type=Path, default=RESULTS / "client.json")
    return parser.parse_args()


def in_turns(options: argparse.Namespace) -> Iterator[tuple[str, str]]:
    """Each measure with each client, round after round, so that a drift in the machine's speed reaches all alike."""
    for run in range(max(options.runs, FEWEST_STARTS)):
        for measure in options.measures:
            if run < options.runs or measure in ("start", "reopen"):
                yield from ((measure, name) for name in options.clients)


def main() -> int:
    clients = read_clients()
    options = parse(list(clients))
    if options.install:
        install_clients()
        return 0
    peers = [name for name in options.clients if name not in NOT_PEERS]
    if missing := [name for name in peers if not Path(clients[name].command[0].format(peers=PEERS)).exists()]:
        sys.exit(f"Not installed: {', '.join(missing)}. Run with --install first, or choose others with --clients.")
    isolate(required=bool(peers))
    sizes = Sizes(options.deltas, options.rate, options.turns, options.idle_seconds)
    model, results = AnswerModel(), Results(options.json)
    with tempfile.TemporaryDirectory() as scratch:
        work = (options.work or Path(scratch)).resolve() / f"turns-{sizes.turns}"
        for measure, name in in_turns(options):
            if (client := clients[name]).takes(measure):
                try:
                    for figures in getattr(Bench(client, model, work / name, sizes), measure)():
                        results.add(measure, name, figures)
                except Unfinished as error:
                    results.fail(f"{name} {measure}", error)
    results.print_medians(options.clients)
    judge(results, peers)
    return results.finish()


if __name__ == "__main__":
    sys.exit(main())
