"""Each benchmark runs to its end on tiny sizes, with Berry alone."""

import json
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The benchmarks need Linux.")

RUNS = {
    "client --clients berry --measures burst --runs 1 --deltas 100": {"burst.shown_s"},
    "runtime --contenders berry-api --runs 1 --scale 0.001": {"commit.cpu_ms", "loop.cpu_ms", "chat.database_mb"},
    "features -k table-tui export restore --scale 0.001": {"table-tui.time_ms", "export.time_ms", "restore.time_ms"},
    "rounds --files 3 --changed 3 --rounds 3 --modes ask --runs 1": {"3 files.round_ms", "3 changed.undo_ms"},
    "triggers --latency 2 --load 20 --idle 2 --runs 1": {
        "latency.reach_ms",
        "load.taken_a_second",
        "idle.written_bytes",
    },
    "ceiling --tasks 3 --steps 8 --residents 1 --runs 1": {
        "3 tasks.reply_ms",
        "8 steps.a_second",
        "1 residents.each_kib",
    },
}


def run(cache, module, *arguments):
    done = subprocess.run(
        [sys.executable, "-m", f"benchmarks.{module}", *arguments],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"BERRY_BENCHMARK_CACHE": str(cache)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("command", RUNS, ids=lambda command: command.split()[0])
def test_a_benchmark_saves_figures_that_can_be_charted(command, tmp_path):
    run(tmp_path, *command.split())
    (path,) = (tmp_path / "results").iterdir()
    results = json.loads(path.read_text())
    assert RUNS[command] <= results["samples"].keys()

    run(tmp_path, "chart", path, "--output", tmp_path / "chart.svg")
    labels = set(ElementTree.parse(tmp_path / "chart.svg").getroot().itertext())
    assert {path.stem.capitalize(), *(verdict["title"] for verdict in results["verdicts"])} <= labels
