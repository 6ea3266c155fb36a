import subprocess
import threading
from collections import Counter

import pytest

from berry_tui.protocol import commands
from berry_tui.protocol.events import Ended, Replied
from berry_tui.tui.work.rows import work_rows
from tests.promptforge.writing import failure, last_text, lua, main, run, write
from tests.support.harness import command_line, run_command
from tests.support.processes import until

MEMBERS = "local members = {} for i = 1, %d do members[i] = 'n' .. i end "
JOIN = "return table.concat(fanout('### Arm', members), ' ')"


def arm(code):
    return "### Arm\n" + lua(code)


async def test_members_results_and_private_var(berry):
    code = """var.t = {n = 0}
    local r = fanout('### Arm', {'x', {1}, false, z = 2, a = 1})
    assert(not pcall(function() r[1].ok = false end) and r[4].item.key == 'a' and r[3].item == false)
    return table.concat(r, ' ') .. '|' .. r[1] .. var.t.n"""
    rest = "### Arm\n{{ sys.index }}={{ item }}\n" + lua(
        "var.t.n = var.t.n + 1 if item ~= 'x' then return prose .. var.t.n end"
    )
    assert await run(berry, code, rest) == ' 2=[1]1 3=false1 4={"key":"a","value":1}1 5={"key":"z","value":2}1|0'


async def test_arms_nest_and_jump(berry):
    rest = arm("if item == 'j' then jump('#### Leaf') end return table.concat(fanout('#### Leaf', {1, 2}))")
    rest += "#### Leaf\n" + lua("return item or 'no item'")
    assert await run(berry, "members = {'f', 'j'} " + JOIN, rest) == "12 no item"


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("fanout('### Arm', 'text')", "must be a table"),
        ("fanout('### Arm', {log})", "got function"),
        ("fanout('### Arm', {[{}] = 1})", "table as a key"),
        ("fanout('### List', {1})", "list section"),
        ("fanout('### Arm', {1, 2})", "in '### Arm': arms 1 and 2 of a fanout both write same"),
    ],
)
async def test_refusals(berry, call, words):
    assert words in (await failure(berry, call, arm("store.write('same', '')") + "### List\n- a\n")).message


async def test_eight_arms_show_as_work_and_cancelling_one_ends_them_all(berry, release):
    berry.serve(lambda body: release.wait() and "ok")
    code = MEMBERS % 20 + "return select(2, pcall(fanout, '### Arm', members)).kind"
    write(berry, main(code, arm("while true do pcall(models.infer, m, item) end")))
    running = await berry.start("p")
    await berry.until(lambda: len(berry.state.streams) == 8)
    rows = work_rows(berry.state)
    assert [berry.state.work[row.call].name for row in rows] == [f"Arm {n}/20: n{n}" for n in range(1, 9)]
    assert all(row.stream for row in rows)
    await berry.do(commands.Cancel, rows[2].call)
    assert await berry.result(running) == "cancelled"
    assert not (berry.state.work or berry.state.streams or berry.state.mail)


async def test_a_failure_cancels_the_siblings_and_a_restored_call_agrees(berry):
    berry.replies(p=[{"when": "n1", "delay": 600}, {"when": "n2", "error": "down"}])
    code = MEMBERS % 2 + "local _, e = pcall(fanout, '### Arm', members) return e.message .. user_input()"
    write(berry, main(code, arm("return models.infer(m, item)")))
    await berry.start("p")
    await berry.question()
    assert [event.error.code for event in berry.events(Ended)] == ["arm_failed", "cancelled"]
    running = await berry.resume()
    await berry.answer("!")
    assert await berry.result(running) == "down!"
    assert len(berry.events(Replied)) == 2


async def test_killed_in_the_middle_it_repeats_no_recorded_round(berry, release):
    killed = threading.Event()

    def respond(body):
        if int(last_text(body)[1:]) > 10 and not killed.is_set():
            release.wait()
        return last_text(body).upper()

    server = berry.serve(respond)
    code = MEMBERS % 24 + "fanout('### Arm', members) return #store.glob('*') .. store.read('n1') .. store.read('n24')"
    path = write(berry, main(code, arm("store.write(item, models.infer(m, item))")))
    command = command_line("run", path, "go", "--session", "fan")
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, cwd=berry.workspace) as process:
        # An arm starts only when another has ended, and asks only once that is on disk.
        await until(lambda: len(server.requests) == 18)
        process.kill()
    killed.set()
    resumed = run_command("resume", "fan", cwd=berry.workspace)
    assert resumed.stdout.strip() == "24N1N24", resumed.stderr
    assert Counter(map(last_text, server.requests)) == {f"n{n}": 2 if 10 < n <= 18 else 1 for n in range(1, 25)}


async def test_an_arm_can_poll_the_store_for_anothers_answer(berry):
    berry.replies(p=["answer"])
    code = """if item == 'n2' then return store.write('box', models.infer(m, 'x')) end
    while not store.exists('box') do end
    return store.read('box')"""
    assert await run(berry, MEMBERS % 2 + JOIN, arm(code)) == "answer "


async def test_a_section_called_from_a_callback_can_use_the_store_but_not_wait(berry):
    berry.replies(p=["answer"] * 2)
    code = """local function each(text) return (text:gsub('.', function(one) return call('#### Inner', one) end)) end
    return each('ab') .. select(2, pcall(each, '?')):match('cannot wait') .. models.infer(m, 'x')"""
    inner = "#### Inner\n" + lua("store.append('a', args) return args == '?' and models.infer(m, args) or args:upper()")
    assert await run(berry, MEMBERS % 2 + JOIN, arm(code) + inner) == "ABcannot waitanswer ABcannot waitanswer"


async def test_a_restored_arm_does_not_log_again(berry):
    berry.replies(p=["a", "b", "c"])
    code = "for i = 1, 3 do log('round ' .. i) models.infer(m, 'x') end return (user_input())"
    write(berry, main(MEMBERS % 1 + JOIN, arm(code)))
    await berry.start("p")
    await berry.question()
    running = await berry.resume()
    await berry.answer("end")
    assert await berry.result(running) == "end"
    assert [line["text"] for line in berry.trace("log")] == [f"Arm: round {number}" for number in (1, 2, 3)]


def test_trace_graph_and_test_work_on_a_fanout(berry):
    berry.serve()
    path = write(berry, main(MEMBERS % 2 + JOIN, arm("return models.infer(m, item)")))
    assert run_command("run", path, "--session", "fan", cwd=berry.workspace).stdout == "ok ok\n"
    assert "Arm 2/2: n2" in run_command("trace", "fan").stdout
    assert "◈ p" in run_command("graph", path).stdout
    cases = berry.source / "p.test.yaml"
    assert run_command("test", "--record", "fan", "--to", cases).returncode == 0
    assert "1 passed" in run_command("test", berry.source).stdout
