"""What Berry adds to a tool round in small and large projects, and how long a large change takes to review and undo."""

import argparse
import json
import statistics
import sys
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import pairwise
from pathlib import Path

from benchmarks.answer_model import AnswerModel
from benchmarks.isolation import isolate
from benchmarks.load_model import LoadModel
from benchmarks.places import RESULTS, configure_berry
from benchmarks.results import Figures, Results, Unfinished
from benchmarks.rig import Rig

MOST_ROUND_MS = 24


class CommandModel(HTTPServer):
    """Has each of these commands run in a round of its own, and notes when each request arrives."""

    def __init__(self, commands: list[str]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.commands = commands
        self.arrivals: list[float] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    server: CommandModel

    def log_message(self, *arguments: object) -> None:
        pass

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        number, commands = len(self.server.arrivals), self.server.commands
        self.server.arrivals.append(time.monotonic())
        choice: dict[str, object] = {"delta": {"content": "Done."}, "finish_reason": "stop"}
        if number < len(commands):
            function = {"name": "process_run", "arguments": json.dumps({"command": commands[number]})}
            call = {"index": 0, "id": f"call{number}", "type": "function", "function": function}
            choice = {"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n".encode())


def fill(folder: Path, files: int) -> None:
    for number in range(files):
        (inner := folder / f"d{number // 100}").mkdir(exist_ok=True)
        (inner / f"f{number}.py").write_text("".join(f"x{line} = {number}\n" for line in range(50)))


def work(rig: Rig, mode: str, commands: list[str], *options: str) -> list[float]:
    """Run the assistant. Gives the milliseconds until its first request, those of each round, and those to its exit."""
    with CommandModel(commands) as model:
        configure_berry(rig.folder.parent, mock=f"http://127.0.0.1:{model.server_port}/v1")
        began, grants = time.monotonic(), ("--grant", "process.run") * (mode != "auto")
        rig.command("run", "assistant", "Go", "--mode", mode, *grants, *options, prints="Done.")
        moments = [began, *model.arrivals, time.monotonic()]
        model.shutdown()
    return [1000 * (later - earlier) for earlier, later in pairwise(moments)]


def rounds(rig: Rig, files: int, mode: str, count: int) -> Figures:
    fill(rig.folder, files)
    commands, output = [f"echo {number} > out.txt" for number in range(count)], rig.folder / "out.txt"
    first_request, first_round, *others, _ = work(rig, mode, commands)
    if not output.exists() or output.read_text() != f"{count - 1}\n":
        raise Unfinished("the commands did not run")
    return {
        "first_request_ms": first_request,
        "first_round_ms": first_round,
        "round_ms": statistics.median(others),
        "first_round_next_time_ms": work(rig, mode, ["echo again > out.txt"])[1],
    }


def change(rig: Rig, files: int, mode: str, _: int) -> Figures:
    fill(rig.folder, files)
    before = (sample := rig.folder / "d0/f0.py").read_text()
    append = 'for file in */*.py; do echo "y = 1" >> "$file"; done'
    figures = {"record_ms": work(rig, mode, ["true", append], "--session", "s")[2]}
    figures["diff_ms"] = rig.command("diff", "s", prints="+y = 1")["time_ms"]
    figures["undo_ms"] = rig.command("undo", "s", "--yes", prints="Restored")["time_ms"]
    if sample.read_text() != before:
        raise Unfinished("the change was not undone")
    return figures


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.rounds", description=__doc__)
    parser.add_argument("--files", nargs="*", type=int, default=[100, 20_000])
    parser.add_argument("--changed", nargs="*", type=int, default=[5000])
    parser.add_argument("--rounds", type=int, default=40)
    parser.add_argument("--modes", nargs="+", default=["auto", "ask"])
    parser.add_argument("--json", type=Path, default=RESULTS / "rounds.json")
    options = parser.parse_args()
    isolate(required=False)
    answers, results = AnswerModel(), Results(options.json)
    with closing(LoadModel()) as load:
        for measure, noun, sizes in ((rounds, "files", options.files), (change, "changed", options.changed)):
            for name, size, mode in ((f"{size:,} {noun}", size, mode) for size in sizes for mode in options.modes):
                try:
                    with Rig(answers, load) as rig:
                        results.add(name, mode, measure(rig, size, mode, options.rounds))
                except Unfinished as error:
                    results.fail(name, error)
    results.print_medians(options.modes)
    for name in (f"{size:,} files" for size in options.files):
        results.bound(f"A round among {name}, ms", (f"{name}.round_ms", options.modes[0]), MOST_ROUND_MS)
    return results.finish()


if __name__ == "__main__":
    sys.exit(main())
