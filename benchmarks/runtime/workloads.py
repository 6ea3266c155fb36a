"""The work, the same for each contender, in a fresh process and database. CPU covers all its processes."""

import json
import random
import sqlite3
import statistics
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.load_model import LoadModel
from benchmarks.pipe import Pipe
from benchmarks.places import BERRY, PEERS, ROUTINES, configure_berry, environment, module_command
from benchmarks.processes import ProcessTree
from benchmarks.prose import prose
from benchmarks.results import Figures, Unfinished
from benchmarks.runtime.serving import DATABASE

WORKLOADS = ("commit", "state", "code", "loop", "fan", "chat", "cold")
PEER_PYTHON = PEERS / "runtimes/bin/python"
WARM_UP = 2
KILOBYTE = 1024


class Bench:
    def __init__(self, contender: str, model: LoadModel, scale: float) -> None:
        self._contender, self._model, self._scale = contender, model, scale
        self._chance = random.Random(2)
        self._text = prose(self._chance, KILOBYTE)

    def commit(self) -> Figures:
        """`code`, with each step synced to the disk before the next, as the peers' always are."""
        return self.code("synced" if self._contender == "berry-api" else "count")

    def state(self) -> Figures:
        """The same, where each of Berry's steps also writes State. That is how a routine can ask for a sync."""
        return self.code("keep" if self._contender.startswith("berry") else "count")

    def code(self, entry: str = "count") -> Figures:
        """2,000 steps, each of which changes a payload of 1 KB. Berry's share their commits."""
        steps = self._scaled(2000)
        inputs = [{"steps": size, "text": self._text} for size in (WARM_UP, steps)]
        return self._repeated(entry, self._model.url(), inputs, {"verdict": "done"}, steps)

    def loop(self) -> Figures:
        """500 model requests, by a generator and a classifier in turn."""
        rounds = self._scaled(250)
        inputs = [{"text": self._text, "draft": f"left={size}"} for size in (WARM_UP // 2, rounds)]
        return self._repeated("generate", self._model.url(), inputs, {"verdict": "done"}, 2 * rounds)

    def fan(self) -> Figures:
        """500 model requests of 100 ms, at once."""
        calls = self._scaled(500)
        if self._contender == "berry-run":
            # The short run's time is taken off, so it must not wait for the model.
            short = self._command("fan", self._model.url(), {"calls": WARM_UP, "text": self._text})
            full = self._command("fan", self._model.url(100), {"calls": calls, "text": self._text}, {"replies": calls})
            return {name: full[name] - short[name] for name in full}
        inputs = [{"calls": size, "text": self._text} for size in (WARM_UP, calls)]
        return self._repeated("fan", self._model.url(100), inputs, {"replies": calls}, 1)

    def chat(self) -> Figures:
        """300 turns of 1 KB each way."""
        with self._started("chat", self._model.url(characters=KILOBYTE)) as (pipe, tree, home):
            used = [0.0]
            for _ in range(self._scaled(300)):
                if len(reply := pipe.ask(prose(self._chance, KILOBYTE))) != KILOBYTE:
                    raise Unfinished(f"the reply was {reply[:200]!r}")
                used.append(tree.cpu_seconds())
            pipe.finish()
            costs = [1000 * (after - before) for before, after in pairwise(used)]
            medians = {"first_cpu_ms": statistics.median(costs[:5]), "last_cpu_ms": statistics.median(costs[-5:])}
            return medians | _database_size(home)

    def cold(self) -> Figures:
        """From the start of the process to its first reply."""
        if self._contender == "berry-run":
            return {"wall_ms": self._command("ask", self._model.url(), self._text)["wall_ms"]}
        with self._started("ask", self._model.url()) as (pipe, _, _):
            pipe.ask(json.dumps(self._text))
            return {"wall_ms": 1000 * (time.monotonic() - pipe.began)}

    def _scaled(self, size: int) -> int:
        return max(2 * WARM_UP, round(size * self._scale))

    def _repeated(self, entry: str, url: str, inputs: list[dict], expected: dict, units: int) -> Figures:
        """The cost of a unit of the second input. The first warms a process up, or gives a command's fixed cost."""
        if self._contender == "berry-run":
            short, full = self._command(entry, url, inputs[0]), self._command(entry, url, inputs[1], expected)
            return {name: (full[name] - short[name]) / (units - WARM_UP) for name in full}
        with self._started(entry, url) as (pipe, tree, _):
            pipe.ask(json.dumps(inputs[0]))
            cpu, began = tree.cpu_seconds(), time.monotonic()
            result = pipe.ask(json.dumps(inputs[1]))
            seconds = {"wall_ms": time.monotonic() - began, "cpu_ms": tree.cpu_seconds() - cpu}
            _check(result, expected)
            pipe.finish()
            return {name: 1000 * spent / units for name, spent in seconds.items()}

    def _command(self, entry: str, url: str, given: object, expected: dict | None = None) -> Figures:
        command = [BERRY, "run", entry, "--path", str(ROUTINES), "--json", "--input", json.dumps(given)]
        with self._started(entry, url, command) as (pipe, tree, _):
            result, seconds = pipe.read(), time.monotonic() - pipe.began
            pipe.finish()
            if expected:
                _check(result, expected)
            return {"wall_ms": 1000 * seconds, "cpu_ms": 1000 * tree.cpu_seconds()}

    @contextmanager
    def _started(
        self, entry: str, url: str, command: list[str] | None = None
    ) -> Iterator[tuple[Pipe, ProcessTree, Path]]:
        with TemporaryDirectory() as folder, closing(ProcessTree()) as tree:
            home = Path(folder)
            configure_berry(home, mock=url)
            variables = environment(home) | {"LANGSMITH_TRACING": "false", "OTEL_SDK_DISABLED": "true"}
            yield Pipe(command or self._program(entry, url), variables, home), tree, home

    def _program(self, entry: str, url: str) -> list[str]:
        if self._contender == "berry-run":
            return [BERRY, "chat", "chat"]
        if self._contender == "berry-api":
            return module_command("runtime.with_berry", entry)
        name, *variant = self._contender.split("-")
        return module_command(f"runtime.with_{name}", entry, url, *variant, python=PEER_PYTHON)


def _check(result: str, expected: dict) -> None:
    if not expected.items() <= json.loads(result).items():
        raise Unfinished(f"the result was {result[:200]}, without {expected}")


def _database_size(home: Path) -> Figures:
    path = home / DATABASE if (home / DATABASE).exists() else home / "berry/berry.db"
    with closing(sqlite3.connect(path)) as database:
        (whole,) = database.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()
        (index,) = database.execute("SELECT total(pgsize) FROM dbstat WHERE name GLOB 'search_*'").fetchone()
    return {"database_mb": whole / 1e6, "search_index_mb": index / 1e6, "without_index_mb": (whole - index) / 1e6}
