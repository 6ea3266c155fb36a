"""What Berry adds to a tool round in small and large projects, and how long a large change takes to review and undo."""

import argparse
import json
import statistics
import subprocess
import sys
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import pairwise
from pathlib import Path

from benchmarks.answer_model import AnswerModel
from benchmarks.client.clients import filled, read_clients
from benchmarks.isolation import isolate
from benchmarks.load_model import LoadModel
from benchmarks.places import RESULTS, configure_berry
from benchmarks.results import Figures, Results, Unfinished
from benchmarks.rig import Rig

SHELLS = {"process_run": "command", "bash": "command", "exec_command": "cmd"}
"""Each client's tool that runs a command, and its field for the line."""
PEER_WORDS = {"codex": ["exec", "-s", "workspace-write", "Go"], "opencode": ["run", "Go"], "pi": ["-p", "Go"]}


class CommandModel(HTTPServer):
    """Has each of these commands run in a round of its own, and notes when each request arrives."""

    def __init__(self, commands: list[str]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.commands = commands
        self.arrivals: list[float] = []
        self.first_request_bytes = 0
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    server: CommandModel

    def log_message(self, *arguments: object) -> None:
        pass

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        tools = [tool.get("function", tool) for tool in json.loads(body).get("tools", [])]
        number, call = len(self.server.arrivals), None
        if shell := next((tool for tool in tools if tool.get("name") in SHELLS), None):  # A title's request has none.
            self.server.arrivals.append(time.monotonic())
            self.server.first_request_bytes = self.server.first_request_bytes or len(body)
            if number < len(self.server.commands):
                given = dict.fromkeys(shell["parameters"].get("required", []), "x")
                given[SHELLS[shell["name"]]] = self.server.commands[number]
                call = {"name": shell["name"], "arguments": json.dumps(given)}
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        events = (_responses if self.path.endswith("responses") else _chat)(call, f"call{number}")
        self.wfile.write("".join(f"data: {event}\n\n" for event in events).encode())


def _chat(call: dict | None, id: str) -> list[str]:
    calls = [{"index": 0, "id": id, "type": "function", "function": call}]
    delta, reason = ({"tool_calls": calls}, "tool_calls") if call else ({"content": "Done."}, "stop")
    return [json.dumps({"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}), "[DONE]"]


def _responses(call: dict | None, id: str) -> list[str]:
    text = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
    item = {"type": "function_call", "call_id": id, **call} if call else text
    events = {"type": "response.output_item.done", "item": item}, {"type": "response.completed", "response": {"id": id}}
    return [*map(json.dumps, events)]


def fill(folder: Path, files: int) -> None:
    for number in range(files):
        (inner := folder / f"d{number // 100}").mkdir(exist_ok=True)
        (inner / f"f{number}.py").write_text("".join(f"x{line} = {number}\n" for line in range(50)))


def work(rig: Rig, client: str, commands: list[str], *options: str) -> tuple[list[float], int]:
    """Run a peer, or the assistant in the mode that `client` names.

    Gives the milliseconds until its first request, of each round and to its exit; and that request's bytes.
    """
    with CommandModel(commands) as model:
        url, began = f"http://127.0.0.1:{model.server_port}/v1", time.monotonic()
        if client in PEER_WORDS:
            _run_peer(client, rig.folder.parent, url)
        else:
            configure_berry(rig.folder.parent, mock=url)
            grants = ("--grant", "process.run") * (client != "auto")
            rig.command("run", "assistant", "Go", "--mode", client, *grants, *options, prints="Done.")
        moments = [began, *model.arrivals, time.monotonic()]
        model.shutdown()
    return [1000 * (later - earlier) for earlier, later in pairwise(moments)], model.first_request_bytes


def _run_peer(name: str, home: Path, url: str) -> None:
    client = read_clients()[name]
    client.write_files(home, url)
    command = [filled(client.command[0], home, url), *PEER_WORDS[name]]
    variables = client.variables(home, url) | {"SHELL": "/bin/bash", "PWD": str(home / "project")}
    subprocess.run(command, env=variables, cwd=home / "project", input=b"", capture_output=True, timeout=120)


def rounds(rig: Rig, files: int, client: str, count: int) -> Figures:
    fill(rig.folder, files)
    commit = "git init -q && git add . && git -c user.name=a -c user.email=a@b -c gc.auto=0 commit -qm Start"
    subprocess.run(commit, shell=True, cwd=rig.folder, check=True)
    commands, output = [f"echo {number} > out.txt" for number in range(count)], rig.folder / "out.txt"
    times, size = work(rig, client, commands)
    if not output.exists() or output.read_text() != f"{count - 1}\n":
        raise Unfinished("the commands did not run")
    first_request, first_round, *others, _ = times
    return {
        "first_request_ms": first_request,
        "first_request_kb": size / 1000,
        "first_round_ms": first_round,
        "round_ms": statistics.median(others),
        "first_round_next_time_ms": work(rig, client, ["echo again > out.txt"])[0][1],
    }


def change(rig: Rig, files: int, mode: str, _: int) -> Figures:
    fill(rig.folder, files)
    before = (sample := rig.folder / "d0/f0.py").read_text()
    append = 'for file in */*.py; do echo "y = 1" >> "$file"; done'
    figures = {"record_ms": work(rig, mode, ["true", append], "--session", "s")[0][2]}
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
    parser.add_argument("--peers", nargs="*", choices=PEER_WORDS, default=[], help="benchmarks.client installs them")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--json", type=Path, default=RESULTS / "rounds.json")
    options = parser.parse_args()
    isolate(required=bool(options.peers))
    answers, results, clients = AnswerModel(), Results(options.json), options.modes + options.peers
    plan = [(rounds, f"{size:,} files", size, client) for size in options.files for client in clients]
    plan += [(change, f"{size:,} changed", size, mode) for size in options.changed for mode in options.modes]
    with closing(LoadModel()) as load:
        for measure, name, size, client in plan * options.runs:
            try:
                with Rig(answers, load) as rig:
                    results.add(name, client, measure(rig, size, client, options.rounds))
            except Unfinished as error:
                results.fail(f"{client}, {name}", error)
    results.print_medians(clients)
    for name in (f"{size:,} files" for size in options.files):
        figure = f"{name}.round_ms"
        results.compare(f"A round among {name}, ms", (figure, options.modes[0]), [(figure, "codex")], 0.5)
    for figure in (f"{size:,} files.first_request_kb" for size in options.files[:1]):
        results.compare("The first request, KB", (figure, options.modes[0]), [(figure, "opencode")], 0.4)
    return results.finish()


if __name__ == "__main__":
    sys.exit(main())
