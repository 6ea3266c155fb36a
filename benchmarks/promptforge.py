"""What prompts cost. Run from the repository's root: python -m benchmarks.promptforge

Each figure is the CPU time of `berry run` and its workers, against a model on loopback whose own time is left out.
A short run is taken from a long one, so starting up is left out too. Of several tries the least counts.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchmarks.processes import reaped_cpu_seconds
from berry_tui.base.home import Home
from tests.support.model_server import Call, ModelServer

TRIES = 5
FEW, MANY = 10, 310
MOST_RATIO = 1.5
LINEAR_SLACK = 1.5

_GENERATOR = "---\nname: {name}\nmodel: {{select: {{operation: generation}}}}\n{more}\n---\nAnswer.\n"
_PROMPT = """---
name: {name}
description: A benchmark.
promptforge: 0
max_tool_iterations: 1000
models: {{m: {{}}}}
capabilities: [berry/tools]
tools: {{look: berry/tools/runtime.session.state.read}}
---
# Benchmark
## Main
```lua
{code}
```
### Arm
Say something about {{{{ item }}}}.
```lua
return models.infer(m, prose)
```
"""
_ROUTINES = {
    "generator_rounds": _GENERATOR.format(name="generator_rounds", more="next: {to: generator_rounds, input: $.input}"),
    "generator_tools": _GENERATOR.format(name="generator_tools", more="tools: [runtime.session.state.read]"),
    **{
        name: _PROMPT.format(name=name, code=code)
        for name, code in {
            "lua_rounds": "while true do models.infer(m, args) end",
            "lua_tools": "tools.add('look') models.loop(m, messages.new():system('Answer.'):user(args))",
            "lua_fanout": "local all = {} for i = 1, args do all[i] = 'n' .. i end return #fanout('### Arm', all)",
        }.items()
    },
}


class Cost(NamedTuple):
    seconds: float
    mebibytes: float


Measure = Callable[[list[tuple[str, int]]], list[Cost]]


def _respond(body: dict[str, Any]) -> object:
    return Call(body["tools"][0]["function"]["name"], {"key": "k"}) if body.get("tools") else "A short reply."


def _run_once(folder: Path, server: ModelServer, routine: str, rounds: int) -> Cost:
    """The budget ends every routine but the fan-out, after exactly `rounds` requests."""
    server.requests.clear()
    command = [sys.executable, "-m", "berry_tui", "run", routine, str(rounds), "--max-calls", str(rounds)]
    environment = os.environ | {"BERRY_HOME": str(folder), "BERRY_LOCAL_SERVERS": ""}
    quiet = subprocess.DEVNULL
    before, peak = reaped_cpu_seconds(), 0
    with psutil.Popen(command, env=environment, cwd=folder, stdin=quiet, stdout=quiet, stderr=quiet) as process:
        while routine == "lua_fanout" and process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(one.memory_info().rss for one in (process, *process.children())))
            time.sleep(0.02)
    if len(server.requests) != rounds:
        raise SystemExit(f"{routine} made {len(server.requests)} requests instead of {rounds}.")
    return Cost(reaped_cpu_seconds() - before, peak / 2**20)


def _rounds(measure: Measure) -> bool:
    met = True
    for kind, label in (("rounds", "a lone round"), ("tools", "a round with a tool call")):
        costs = measure([(f"{side}_{kind}", rounds) for side in ("generator", "lua") for rounds in (FEW, MANY)])
        generator, lua = ((many.seconds - few.seconds) / (MANY - FEW) for few, many in (costs[:2], costs[2:]))
        print(f"{label}: generator {generator * 1000:.2f} ms, Lua {lua * 1000:.2f} ms, ratio {lua / generator:.2f}")
        met &= lua / generator <= MOST_RATIO
    return met


def _fanout(measure: Measure) -> bool:
    base, small, large = measure([("lua_fanout", members) for members in (FEW, 100, 1000)])
    each = [(cost.seconds - base.seconds) / (members - FEW) for members, cost in ((100, small), (1000, large))]
    for members, cost, seconds in zip((100, 1000), (small, large), each, strict=True):
        print(
            f"fan-out over {members}: {cost.seconds:.2f} s, {seconds * 1000:.2f} ms a member, "
            f"peak {cost.mebibytes:.1f} MiB ({cost.mebibytes - base.mebibytes:+.1f} over {FEW} members)"
        )
    grown = [max(cost.mebibytes - base.mebibytes, 1) for cost in (small, large)]
    return each[1] <= each[0] * LINEAR_SLACK and grown[1] <= grown[0] * 10 * LINEAR_SLACK


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch, ModelServer(_respond) as server:
        folder = Path(scratch)
        home = Home.at(folder)
        server.configure(home)
        home.agents.mkdir(exist_ok=True)
        for name, text in _ROUTINES.items():
            (home.agents / f"{name}.md").write_text(text)

        def measure(runs: list[tuple[str, int]]) -> list[Cost]:
            """The runs take turns, so that a busy spell of the machine falls on all of them."""
            tries = [[_run_once(folder, server, *run) for run in runs] for _ in range(TRIES)]
            return [Cost(*map(min, zip(*costs, strict=True))) for costs in zip(*tries, strict=True)]

        met = [_rounds(measure), _fanout(measure)]
    for target, reached in zip((f"A ratio of at most {MOST_RATIO}", "Linear growth"), met, strict=True):
        print(f"{target}: {'met' if reached else 'missed'}")
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
