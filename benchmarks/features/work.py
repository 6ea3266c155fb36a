"""Building, running and restoring routines, the workspace's files, and typing while much goes on."""

import json
import random
import re
import statistics
import subprocess
import time
from itertools import pairwise

from benchmarks.answer_model import Answer, marker
from benchmarks.features.case import Case
from benchmarks.features.fixtures import NEEDLE, source_tree
from benchmarks.places import ROUTINES
from benchmarks.prose import prose
from benchmarks.results import Figures, Unfinished, percentiles
from benchmarks.rig import Rig, wait_until

KEYS, TYPING_SECONDS = 50, 5
DELTAS_A_SECOND = 50
TURNS = 20
_PATH = ("--path", str(ROUTINES))
_STEP = """---
name: step{number}
description: Step {number} of a long chain.
model: {{}}
input: {{type: object, properties: {{field{number}: {{type: string}}}}}}
output: {{type: object}}
{onward}
---
Do step {number}.
"""


def show_help(rig: Rig, _: int) -> Figures:
    return rig.command("--help", prints="berry run")


def build(rig: Rig, routines: int) -> Figures:
    for number in range(routines):
        onward = f"next: step{number + 1}" if number + 1 < routines else ""
        (rig.folder / f"step{number}.md").write_text(_STEP.format(number=number, onward=onward))
    return rig.command("build", ".")


def transfers(rig: Rig, steps: int) -> Figures:
    return rig.command("run", "count", *_PATH, "--input", json.dumps({"steps": steps, "text": "x" * 64}), prints="done")


def restore(rig: Rig, steps: int) -> Figures:
    rig.command("run", "tally", *_PATH, "--input", str(steps), "--session", "tally", status=3)
    rig.command("answer", "tally", "yes")
    return rig.command("resume", "tally", prints=str(steps))


def mention(rig: Rig, files: int) -> Figures:
    rig.folder = source_tree(files)
    terminal = rig.chat()
    began = terminal.send("@needle")
    return rig.figures(terminal.when_shown(NEEDLE) - began)


def search_files(rig: Rig, files: int) -> Figures:
    """`files.search` from a routine, in turn with ripgrep. The first round only warms both."""
    rig.folder = source_tree(files)
    program, ripgrep = rig.program("find"), ["rg", NEEDLE, "."]
    ours, theirs = [], []
    for _ in range(6):
        began = time.monotonic()
        if NEEDLE not in (found := program.ask(json.dumps(NEEDLE))):
            raise Unfinished(f"it found {found[:200]}")
        between = time.monotonic()
        subprocess.run(ripgrep, cwd=rig.folder, check=True, capture_output=True)
        ours.append(between - began)
        theirs.append(time.monotonic() - between)
    seconds = statistics.median(ours[1:])
    return rig.figures(seconds) | {"times_ripgrep": seconds / statistics.median(theirs[1:])}


def turn_with_skills(rig: Rig, skills: int) -> Figures:
    """The CPU for a turn of the default agent, with this many skills in the project."""
    chance = random.Random(4)
    for number in range(skills):
        (folder := rig.folder / f".agents/skills/skill{number}").mkdir(parents=True)
        (folder / "SKILL.md").write_text(f"---\ndescription: {prose(chance, 200)}\n---\n{prose(chance, 2000)}")
    chat, used = rig.piped("chat"), []
    for turn in range(TURNS):
        answer = rig.answers.add(Answer(900 + turn, f"Done {marker(900, turn)}."))
        if answer.last not in (reply := chat.ask(answer.prompt)):
            raise Unfinished(f"the reply was {reply[:200]!r}")
        used.append(rig.tree.cpu_seconds())
    return {"cpu_ms": 1000 * statistics.median(after - before for before, after in pairwise(used))}


def type_during_tasks(rig: Rig, tasks: int) -> Figures:
    """Each task streams, and a surface is updated 50 times a second."""
    rig.configure(slow=rig.load.url(characters=4 * DELTAS_A_SECOND * 60, rate=DELTAS_A_SECOND))
    terminal = rig.chat("foreman", *_PATH)
    terminal.submit(f"tasks {tasks}")
    wait_until(lambda: rig.load.in_flight() == tasks, "the tasks to stream")
    began, cpu = terminal.submit("publish"), rig.tree.cpu_seconds()
    delays = terminal.type_keys(KEYS, TYPING_SECONDS)
    screen, seconds = terminal.text(), time.monotonic() - began
    if not (update := re.search(r"update (\d+)", screen)) or rig.load.in_flight() != tasks:
        raise Unfinished(f"the surface or the tasks are missing:\n{screen}")
    return percentiles("key", list(delays.values())) | {
        "updates_a_second": int(update[1]) / seconds,
        "cpu_pct": 100 * (rig.tree.cpu_seconds() - cpu) / seconds,
        "memory_mib": rig.tree.peak_mib(),
    }


def type_during_output(rig: Rig, megabytes: int) -> Figures:
    """The command goes on, in pieces of 10 MB, until it has printed that much and the typing has ended."""
    typed, done = rig.folder / "typed", rig.folder / "done"
    (rig.folder / "flood.sh").write_text(
        f"n=0; until [ $n -ge {megabytes} ] && [ -e typed ]; do\n"
        "  yes 'compiling one more of the very many files in this project' | head -c 10000000; n=$((n + 10))\n"
        "done; echo $n > count; mv count done\n"
    )
    terminal = rig.chat()
    began = terminal.submit("!sh flood.sh")
    delays = terminal.type_keys(KEYS, 2, typed.touch)
    wait_until(done.exists, "the command to end")
    seconds = time.monotonic() - began
    figures = {"mb_a_second": int(done.read_text()) / seconds, "memory_mib": rig.tree.peak_mib()}
    return percentiles("key", list(delays.values())) | figures


_FLAT = {"memory_mib": 1.1}
CASES = [
    Case("help", show_help, (1, 1), fewest_runs=3),
    Case("build", build, (100, 1000), {"time_ms": 1000}),
    Case("build-large", build, (1000, 10_000)),
    Case("transfers", transfers, (10_000, 100_000), growth=_FLAT),
    Case("restore", restore, (10_000, 100_000)),
    Case("mention", mention, (10_000, 100_000)),
    Case("files-search", search_files, (5000, 50_000), {"times_ripgrep": 2}),
    Case("skills", turn_with_skills, (30, 300)),
    Case("busy-typing", type_during_tasks, (20, 200), {"key_p95_ms": 16}),
    Case("gigabyte", type_during_output, (100, 1000), {"key_p95_ms": 16}, _FLAT),
]
