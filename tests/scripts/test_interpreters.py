import asyncio
import os
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from berry_tui.base.failure import Failure
from berry_tui.base.problem import Problem
from berry_tui.scripts.interpreters import Interpreters
from berry_tui.scripts.script import Program
from tests.scripts.workers import workers
from tests.support.processes import is_gone, until

SPIN = "export default () => { for (;;) {} }"
BACKTRACK = "export default () => /(a+)+$/.test('a'.repeat(60) + '!')"
COUNT = """export default async (input, tools) => {
    for (let sum = 0; ; console.log(sum)) sum += (await tools.work(sum)).length;
}"""


def kill_workers():
    for worker in workers():
        worker.kill()


def is_spinning(worker):
    return worker.cpu_times().user > 0.15


@pytest.mark.parametrize("source", [SPIN, BACKTRACK, "export default async () => { for (;;) await 0 }"])
async def test_computing_without_end_fails_that_call_alone(source):
    interpreters = Interpreters(compute_seconds=0.3)
    waiting = interpreters.open("javascript", Program(COUNT, "count.md", 1, ("work",)))
    await waiting.start(None, seed="", now=0)
    advance = await interpreters.open("javascript", Program(source, "job.md", 1)).start(None, seed="", now=0)
    assert advance.error.message.startswith("job.md: computed for 0.3 s")
    assert (await waiting.resume(0, "abc", None, now=0)).wants[0].input == 3
    await interpreters.close()


async def test_others_go_on_while_scripts_spin_and_cancelling_ends_the_computing(begin, run):
    script, _ = await begin(COUNT)
    await script.resume(0, "ab", None, now=0)
    spinners = [asyncio.create_task(run(source)) for source in (SPIN, BACKTRACK)]
    await asyncio.sleep(0)
    advance = await script.resume(1, "cde", None, now=0)
    assert (advance.logs, [want.input for want in advance.wants]) == (("5",), [5])
    await until(lambda: sum(map(is_spinning, workers())) == 2)
    assert not any(spinner.done() for spinner in spinners)

    busy = [worker.pid for worker in workers() if is_spinning(worker)]
    for spinner in spinners:
        spinner.cancel()
    await until(lambda: all(map(is_gone, busy)))
    assert (await script.resume(2, "f", None, now=0)).wants[0].input == 6


async def test_a_script_cancelled_before_it_counts_as_stuck_is_stopped_too(run, monkeypatch):
    monkeypatch.setattr("berry_tui.scripts.worker.STUCK_SECONDS", 0.6)
    spinner = asyncio.create_task(run(SPIN))
    await until(lambda: any(map(is_spinning, workers())))
    [worker] = workers()
    spinner.cancel()
    await until(lambda: is_gone(worker.pid), seconds=8)
    assert (await run("export default () => 2")).value == 2


async def test_more_slow_scripts_than_workers_all_finish(run, monkeypatch):
    monkeypatch.setattr("berry_tui.scripts.pool.MOST_WORKERS", 3)
    monkeypatch.setattr("berry_tui.scripts.worker.STUCK_SECONDS", 0.005)
    source = "export default (n) => { for (let i = 0; i < 2e6; i++); return n }"
    advances = await asyncio.gather(*(run(source, n) for n in range(12)))
    assert [advance.value for advance in advances] == list(range(12))
    await until(lambda: len(workers()) <= 2)


async def test_a_long_history_survives_the_loss_of_its_worker(begin):
    script, _ = await begin(COUNT)
    for want in range(600):
        await script.resume(want, "x" * 5000, None, now=want)
    kill_workers()
    advance = await script.resume(600, "x", None, now=600)
    assert (advance.logs, advance.wants[0].id) == (("3000001",), 601)
    script.close()


async def test_a_script_whose_worker_keeps_dying_fails(run):
    spinner = asyncio.create_task(run(SPIN))
    while not spinner.done():
        await asyncio.wait([spinner], timeout=0.05)
        kill_workers()
    assert "died 3 times" in spinner.result().error.message


async def test_a_crowd_of_waiting_scripts(begin):
    source = "export default async (n, tools) => n + await tools.work() + await tools.work()"
    scripts = [script for script, _ in await asyncio.gather(*(begin(source, n) for n in range(1500)))]
    for want in (0, 1):
        advances = await asyncio.gather(*(script.resume(want, 10, None, now=0) for script in scripts))
    assert [advance.value for advance in advances] == list(range(20, 1520))


async def test_closing_ends_every_worker(interpreters, run):
    spinner = asyncio.create_task(run(SPIN))
    await until(workers)
    await interpreters.close()
    assert workers() == []
    with pytest.raises(Failure, match="closing"):
        await spinner


async def test_a_worker_has_no_keys_and_no_terminal(interpreters, run, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    monkeypatch.setenv("TZ", "JST-9")
    interpreters.warm("javascript")
    assert (await run("export default () => new Date().getTimezoneOffset()")).value == 0
    [worker] = workers()
    assert "OPENAI_API_KEY" not in worker.environ()
    assert os.getsid(worker.pid) == worker.pid


async def test_a_spinning_worker_dies_with_its_parent():
    code = f"""
import asyncio
from berry_tui.scripts.interpreters import Interpreters
from berry_tui.scripts.script import Program
asyncio.run(Interpreters(1000).open("javascript", Program({BACKTRACK!r}, "job.md", 1)).start(None, seed="", now=0))
"""
    parent = await asyncio.create_subprocess_exec(sys.executable, "-c", code)
    try:
        await until(lambda: any(map(is_spinning, workers(parent.pid))))
        [worker] = workers(parent.pid)
    finally:
        parent.kill()
        await parent.wait()
    await until(lambda: is_gone(worker.pid))


RACES = """export default async (input, tools, context) => {
    const seen = [];
    const lane = async (name) => {
        for (;;) {
            const asked = Math.random() < 0.5 ? tools.work({name, seen, at: Date.now()}) : context.sleep(Math.random());
            seen.push(await Promise.race([asked, context.receive()]).catch((error) => error.code));
            console.log(name, performance.now());
        }
    };
    await Promise.all(['a', 'b', 'c'].map(lane));
}"""
values = st.recursive(st.none() | st.integers() | st.text(), lambda inner: st.lists(inner, max_size=3), max_leaves=4)
outcomes = st.lists(st.tuples(st.integers(0, 99), values, st.booleans(), st.floats(0, 2e9)), min_size=1, max_size=20)


@settings(max_examples=25)
@given(st.text(), outcomes, st.sets(st.integers(0, 19), max_size=3))
def test_the_same_outcomes_give_the_same_advances_whenever_workers_die(seed, outcomes, deaths):
    async def play(deaths):
        interpreters = Interpreters()
        script = interpreters.open("javascript", Program(RACES, "job.md", 1, ("work",)))
        advances = [await script.start(None, seed=seed, now=0)]
        waiting = []
        for step, (choice, value, fails, now) in enumerate(outcomes):
            waiting += advances[-1].wants
            if step in deaths:
                kill_workers()
            want = waiting.pop(choice % len(waiting))
            advances.append(await script.resume(want.id, value, Problem("down", "Down.") if fails else None, now=now))
        await interpreters.close()
        return advances

    undisturbed = asyncio.run(play(()))
    assert not undisturbed[-1].done
    assert asyncio.run(play(deaths)) == undisturbed
