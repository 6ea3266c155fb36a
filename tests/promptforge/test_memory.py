import pytest

from tests.promptforge.writing import FIRST_LINE, failure, lua, main, run, write
from tests.scripts.workers import workers
from tests.support.processes import is_gone, until

KEEP = "local kept = {} for i = 1, %d do kept[i] = ('x'):rep(1 << 20) end "
TURNS = "for _ = 1, %d do store.exists('a') end "


@pytest.mark.parametrize(
    ("greedy", "innocent"),
    [
        pytest.param(KEEP % 10**6, TURNS % 9, id="it is refused itself"),
        pytest.param(KEEP % 230 + TURNS % 99, TURNS % 5 + KEEP % 40, id="another is refused"),
        pytest.param(KEEP % 200 + TURNS % 99, TURNS % 5, id="the pool shrinks"),
    ],
)
async def test_a_greedy_arm_ends_the_prompt_under_its_own_name(berry, greedy, innocent):
    rest = "### Arm\n" + lua(f"if item == 2 then call('#### Greedy') else {innocent} end")
    failed = await failure(berry, "pcall(fanout, '### Arm', {1, 2})", rest + "#### Greedy\n" + lua(greedy))
    assert failed.code == "quota"
    assert failed.message.startswith(f"p.md:{FIRST_LINE + 8}: in '#### Greedy': out of memory")


async def test_results_count_against_the_section_that_gathers_them(berry):
    code = "local all = {} for i = 1, 80 do all[i] = i end fanout('### Arm', all)"
    failed = await failure(berry, code, "### Arm\n" + lua("return ('x'):rep(1 << 20)"))
    assert failed.message.startswith(f"p.md:{FIRST_LINE}: in '## Main': out of memory")


@pytest.mark.parametrize("build", ["('x'):rep(4 << 20)", "table.concat({big, 'x'})", "big:upper()"])
async def test_garbage_does_not_count(berry, build):
    code = f"""local big = ('x'):rep(4 << 20) {KEEP % 45}
    for _ = 1, 12 do local copies = {{big .. 1, big .. 2}} copies = nil local made = {build} end"""
    assert await run(berry, code) == "done"


async def test_a_worker_keeps_nothing_of_prompts_that_have_ended(berry):
    berry.own_workers = True
    write(berry, main(KEEP % 40))
    for _ in range(4):
        await berry.run("p")
    await until(lambda: all(worker.memory_info().rss < 40 << 20 for worker in workers()))
    before = [worker.pid for worker in workers()]
    await failure(berry, KEEP % 100)
    await until(lambda: any(map(is_gone, before)))
