"""How fast a webhook reaches its routine, how many deliveries the host holds, and what idle triggers cost."""

import argparse
import asyncio
import json
import sys
import time
from contextlib import closing
from pathlib import Path
from statistics import median, quantiles

import aiohttp

from benchmarks.answer_model import AnswerModel
from benchmarks.isolation import isolate
from benchmarks.load_model import LoadModel
from benchmarks.places import RESULTS, ROUTINES
from benchmarks.results import Figures, Results, Unfinished
from benchmarks.rig import Rig
from berry_tui.base.failure import Failure
from berry_tui.base.values import JsonObject
from berry_tui.protocol.commands import Open, Start
from berry_tui.protocol.events import Emitted
from berry_tui.protocol.follower import Follower
from berry_tui.protocol.frames import AnyFrame, Update
from berry_tui.protocol.socket_client import SocketClient
from berry_tui.protocol.values import Settings
from berry_tui.store.database import Database
from berry_tui.store.history import History

SECRET = "benchmark-0123456789"
MOST_MS, RATE = 20, 500
PAYLOAD = {"action": "completed", "text": "x" * 2000}


async def _create(rig: Rig, triggers: list[JsonObject]) -> tuple[str, str]:
    """Gives the session, and the address of the first trigger. No client is left, as when nobody is there."""
    results = []

    def hear(frame: AnyFrame) -> None:
        if isinstance(frame, Update):
            results.extend(event.content for event in frame.events if isinstance(event, Emitted))

    follower = Follower(SocketClient(rig.home, may_start=False), hear)
    settings = Settings(str(rig.folder), paths=(str(ROUTINES),), grants=("runtime.trigger.create",))
    await follower.open(Open(settings, chat=False))
    call = await follower.client.request(Start(follower.state.id, "listen", triggers))
    await follower.until(lambda: call in follower.results)
    await follower.close()
    if error := follower.results[call].error:
        raise Failure.of(error)
    return follower.state.id, results[0]


def _start(rig: Rig, triggers: list[JsonObject]) -> tuple[str, str]:
    with rig.home.config_file.open("a") as config:
        config.write(f'\nsecrets.hook.cmd = "echo {SECRET}"\n')
    (rig.home.data / "told-of-reboots").touch()
    rig.start_host()
    made = asyncio.run(_create(rig, triggers))
    rig.tree.settle(60)
    return made


async def _send(url: str, count: int, rate: float) -> tuple[list[float], float]:
    """Sends at a steady rate, whatever the answers do. Gives the time to each answer, and to the last."""

    async def one(number: int) -> float:
        body, sent = json.dumps(PAYLOAD | {"sent": time.time()}), time.monotonic()
        async with client.post(url, data=body, headers={"Idempotency-Key": str(number)}) as answer:
            if answer.status != 202:
                raise Unfinished(f"a delivery was answered {answer.status}: {await answer.text()}")
        return time.monotonic() - sent

    async with aiohttp.ClientSession(headers={"Authorization": f"Bearer {SECRET}"}) as client:
        began, sending = time.monotonic(), []
        for number in range(count):
            await asyncio.sleep(began + number / rate - time.monotonic())
            sending.append(asyncio.create_task(one(number)))
        return await asyncio.gather(*sending), time.monotonic() - began


async def _arrivals(rig: Rig, session: str, count: int) -> list[tuple[float, float]]:
    """When each delivery was sent, and when its routine's first output was recorded."""
    database, found, seq = await Database.open(rig.home.database), list[tuple[float, float]](), 1
    try:
        async with asyncio.timeout(600):
            while len(found) < count:
                await asyncio.sleep(0.2)
                async for event in History(database, session).since(seq, "kind = 'emitted'"):
                    seq = event.seq + 1
                    if isinstance(event, Emitted) and event.name == "arrive":
                        found.append((event.content, event.at))
    finally:
        await database.close()
    return found


def _p95_ms(seconds: list[float]) -> float:
    return 1000 * quantiles(seconds, n=20, method="inclusive")[-1]


def _deliver(rig: Rig, count: int, rate: float) -> Figures:
    session, url = _start(rig, [{"webhook": "load", "secret": "hook"}])
    cpu = rig.tree.cpu_seconds()
    answers, seconds = asyncio.run(_send(url, count, rate))
    arrivals = asyncio.run(_arrivals(rig, session, count))
    waits = [reached - sent for sent, reached in arrivals]
    return {
        "reach_ms": 1000 * median(waits),
        "reach_p95_ms": _p95_ms(waits),
        "answer_p95_ms": _p95_ms(answers),
        "taken_a_second": count / max(seconds, count / rate),
        "behind_at_end_ms": 1000 * waits[-1],
        "cpu_each_ms": 1000 * (rig.tree.cpu_seconds() - cpu) / count,
    }


def latency(rig: Rig, count: int) -> Figures:
    """Five a second, so that each delivery finds the host at rest and its session closed."""
    return _deliver(rig, count, 5)


def load(rig: Rig, count: int) -> Figures:
    return _deliver(rig, count, RATE)


def idle(rig: Rig, count: int) -> Figures:
    """Half are webhooks, and half watch a folder each."""
    triggers: list[JsonObject] = [{"webhook": f"hook{number}", "secret": "hook"} for number in range(count // 2)]
    for number in range(count - count // 2):
        (rig.folder / f"in{number}").mkdir()
        triggers.append({"files": f"in{number}/*"})
    _start(rig, triggers)

    def written() -> int:
        return sum(process.io_counters().write_bytes for process in rig.tree.members())

    time.sleep(seconds := min(30, count / 10))
    cpu, before = rig.tree.cpu_seconds(), written()
    time.sleep(seconds)
    used = 100 * (rig.tree.cpu_seconds() - cpu) / seconds
    return {"cpu_percent": used, "written_bytes": written() - before, "memory_mib": rig.tree.resident_mib()}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.triggers", description=__doc__)
    parser.add_argument("--latency", type=int, default=200, help="how many deliveries; 0 leaves a measure out")
    parser.add_argument("--load", type=int, default=20 * RATE)
    parser.add_argument("--idle", type=int, default=1000, help="how many triggers")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--json", type=Path, default=RESULTS / "triggers.json")
    options = parser.parse_args()
    isolate(required=False)
    model, results = AnswerModel(), Results(options.json)
    with closing(LoadModel()) as load_model:
        for measure, count in ((latency, options.latency), (load, options.load), (idle, options.idle)) * options.runs:
            try:
                if count:
                    with Rig(model, load_model) as rig:
                        results.add(measure.__name__, "berry", measure(rig, count))
            except (Unfinished, Failure, TimeoutError) as error:
                results.fail(measure.__name__, error)
    results.print_medians(["berry"])
    results.bound("A webhook reaches its routine, p95 ms", ("latency.reach_p95_ms", "berry"), MOST_MS)
    results.bound(f"Behind at the end of {RATE} a second, ms", ("load.behind_at_end_ms", "berry"), 1000)
    results.bound("Idle triggers, % of a core", ("idle.cpu_percent", "berry"), 0.1)
    results.bound("Idle triggers, bytes written", ("idle.written_bytes", "berry"), 1)
    return results.finish()


if __name__ == "__main__":
    sys.exit(main())
