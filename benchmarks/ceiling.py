"""Find what one host can hold: tasks in flight, steps a second, and residents."""

import argparse
import asyncio
import resource
import statistics
import sys
import time
from contextlib import closing
from pathlib import Path

from benchmarks.answer_model import Answer, AnswerModel, marker
from benchmarks.isolation import isolate
from benchmarks.load_model import LoadModel
from benchmarks.places import RESULTS, ROUTINES
from benchmarks.results import Figures, Results, Unfinished, percentiles
from benchmarks.rig import Rig, wait_until
from benchmarks.terminal import Terminal
from berry_tui.base.failure import Failure
from berry_tui.protocol.commands import Open, Send, Start
from berry_tui.protocol.events import Emitted
from berry_tui.protocol.follower import Follower
from berry_tui.protocol.frames import AnyFrame, Update
from berry_tui.protocol.socket_client import SocketClient
from berry_tui.protocol.values import Settings

HELD_MS = 3_600_000
MOST_MIB = 500
PARALLEL_RUNS = 8


def tasks(rig: Rig, count: int) -> Figures:
    """The model holds each task's request open, while the chat that started them is talked to and typed in."""
    rig.configure(slow=rig.load.url(latency_ms=HELD_MS))
    terminal = rig.chat("foreman", "--path", str(ROUTINES))
    _reply_seconds(rig, terminal, 0)
    before_mib = rig.tree.resident_mib()
    began = terminal.submit(f"tasks {count}")
    try:
        wait_until(lambda: rig.load.in_flight() == count, "the requests")
    except Unfinished as error:
        raise Unfinished(f"{error}; {rig.load.in_flight():,} arrived:\n{terminal.text()}") from None
    start_seconds = time.monotonic() - began
    rig.tree.settle(10)
    memory_mib = rig.tree.resident_mib()
    return {
        "start_s": start_seconds,
        "memory_mib": memory_mib,
        "each_kib": 1024 * (memory_mib - before_mib) / count,
        "reply_ms": 1000 * statistics.median(_reply_seconds(rig, terminal, turn) for turn in (1, 2, 3)),
        **percentiles("key", list(terminal.type_keys(50, 2).values())),
    }


def _reply_seconds(rig: Rig, terminal: Terminal, turn: int) -> float:
    answer = rig.answers.add(Answer(900 + turn, f"Done {marker(900, turn)}."))
    began = terminal.submit(answer.prompt)
    return terminal.when_shown(answer.last) - began


def steps(rig: Rig, count: int) -> Figures:
    """Code steps, shared among several sessions that each have a client."""
    rig.start_host()
    each = max(1, count // PARALLEL_RUNS)

    async def run(steps: int) -> None:
        follower = Follower(SocketClient(rig.home, may_start=False), lambda frame: None)
        await follower.open(Open(_settings(rig), chat=False))
        call = await follower.client.request(Start(follower.state.id, "count", {"steps": steps, "text": "x" * 64}))
        await follower.until(lambda: call in follower.results)
        await follower.close()
        if error := follower.results[call].error:
            raise Failure.of(error)

    async def run_all() -> float:
        await run(2)
        began = time.monotonic()
        await asyncio.gather(*(run(each) for _ in range(PARALLEL_RUNS)))
        return time.monotonic() - began

    return {"a_second": each * PARALLEL_RUNS / asyncio.run(run_all()), "memory_mib": rig.tree.peak_mib()}


def residents(rig: Rig, count: int) -> Figures:
    """Code residents, each in a session of its own, that have answered once and have a task in flight."""
    rig.configure(slow=rig.load.url(latency_ms=HELD_MS))
    rig.start_host()

    async def start() -> None:
        replies = []

        def hear(frame: AnyFrame) -> None:
            if isinstance(frame, Update):
                replies.extend(event for event in frame.events if isinstance(event, Emitted))

        follower = Follower(SocketClient(rig.home, may_start=False), hear)
        await follower.open(Open(_settings(rig, "foreman")))
        for message in ("tasks 1", "Hello"):
            await follower.client.request(Send(follower.state.id, message))
        await follower.until(lambda: replies)
        await follower.close()

    async def start_all(how_many: int) -> None:
        for _ in range(how_many):
            await asyncio.wait_for(start(), 60)

    asyncio.run(start_all(1))
    before_mib, began = rig.tree.resident_mib(), time.monotonic()
    asyncio.run(start_all(count))
    wait_until(lambda: rig.load.in_flight() == count + 1, "the requests")
    seconds, memory_mib = time.monotonic() - began, rig.tree.resident_mib()
    return {"start_s": seconds, "memory_mib": memory_mib, "each_kib": 1024 * (memory_mib - before_mib) / count}


def _settings(rig: Rig, agent: str = "") -> Settings:
    return Settings(str(rig.folder), agent, (str(ROUTINES),))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.ceiling", description=__doc__)
    parser.add_argument("--tasks", nargs="*", type=int, default=[100, 1000, 10_000])
    parser.add_argument("--steps", nargs="*", type=int, default=[40_000])
    parser.add_argument("--residents", nargs="*", type=int, default=[100, 1000])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--json", type=Path, default=RESULTS / "ceiling.json")
    options = parser.parse_args()
    isolate(required=False)
    print(f"Berry starts with this shell's limit of {resource.getrlimit(resource.RLIMIT_NOFILE)[0]:,} open files.\n")
    model, results = AnswerModel(), Results(options.json)
    with closing(LoadModel()) as load:
        for measure, counts in ((tasks, options.tasks), (steps, options.steps), (residents, options.residents)):
            for count in counts * options.runs:
                name = f"{count:,} {measure.__name__}"
                try:
                    with Rig(model, load) as rig:
                        results.add(name, "berry", measure(rig, count))
                except (Unfinished, Failure, TimeoutError) as error:
                    results.fail(name, error)
    results.print_medians(["berry"])
    most = f"{max(options.tasks, default=0):,} tasks"
    results.bound(f"Memory with {most} in flight, MiB", (f"{most}.memory_mib", "berry"), MOST_MIB)
    return results.finish()


if __name__ == "__main__":
    sys.exit(main())
