import asyncio
import json
import os
import re
import signal

import pytest

from berry_tui.base.failure import Failure
from berry_tui.protocol.commands import Cancel
from berry_tui.protocol.events import Ended, Posted, Replied
from berry_tui.protocol.frames import Printed
from tests.support.harness import PORTS, calls, command_line, js, run_command
from tests.support.processes import is_gone, until

TOOLS = ["process.start", "process.read", "process.stop"]
STUBBORN = "trap '' TERM; sleep 60 & echo $$ $! > draft; mv draft pids; echo ready; wait"


async def pids_of(workspace):
    await until((workspace / "pids").exists)
    return [int(pid) for pid in (workspace / "pids").read_text().split()]


async def all_end(pids):
    await until(lambda: all(map(is_gone, pids)))


async def chat_starts(berry, command):
    berry.routines(agent={"tools": TOOLS, "port": PORTS})
    berry.replies(agent=[calls(("process.start", {"command": command})), "started", "noted"])
    await berry.chat("agent")
    await berry.send("go")
    assert (await berry.question()).detail == command
    await berry.answer("once")
    await berry.turn_end()
    return berry.events(Ended, name="process.start")[0].value["process"]


async def woken_with(berry):
    await berry.event(Replied, text="noted")
    await berry.settle()
    assert len(berry.events(Posted, source="process")) == 1
    assert not (berry.state.work or berry.state.unknown)
    return berry.told("agent")[-1]


async def test_it_outlives_its_run_and_its_exit_wakes_the_agent_once(berry, workspace):
    process = await chat_starts(berry, r"until [ -e go ]; do sleep 0.01; done; printf '\033[31mbroken'; exit 3")
    await berry.settle()
    assert (list(berry.state.runs), berry.state.work[process].name[:12]) == ([process], "until [ -e g")
    (workspace / "go").touch()
    assert "exited with status 3. Its last output:\\n\\n    broken" in await woken_with(berry)


async def test_the_person_can_cancel_it(berry, workspace):
    process = await chat_starts(berry, STUBBORN)
    pids = await pids_of(workspace)
    await berry.do(Cancel, process)
    assert "Cancelled" in await woken_with(berry)
    await all_end(pids)


async def test_it_keeps_the_background_host_and_stops_with_it(berry, workspace):
    berry.hosted = True
    await chat_starts(berry, STUBBORN)
    pids = await pids_of(workspace)
    await berry.follower.close()
    berry.follower = None
    assert not berry.host.idle
    await berry.stop()
    await all_end(pids)
    (workspace / "pids").unlink()
    await berry.open(berry.session, chat=True)
    assert "stopped because Berry stopped" in await woken_with(berry)
    assert not (workspace / "pids").exists()


async def test_code_can_read_it_and_stop_it(berry, workspace):
    source = """const {process} = await tools['process.start']({command: input});
        const results = [await tools['process.read']({process, until: 'ready'})];
        for (const name of ['read', 'stop', 'stop', 'read']) results.push(await tools['process.' + name]({process}));
        return [...results, await tools['process.read']({process: '1'}).catch(error => error.code)];"""
    berry.routines(lead=js(source, *TOOLS))
    running, stopped = {"running": True, "exit": None}, {"running": False, "exit": 137, "output": ""}
    results = await berry.run("lead", STUBBORN, grants=("process.start",))
    assert results == [running | {"output": "ready\n"}, running | {"output": ""}, *[stopped] * 3, "no_process"]
    await all_end(await pids_of(workspace))
    assert not berry.events(Posted)


async def test_reading_neither_splits_a_character_nor_misses_a_text_far_back(berry):
    source = """const {process} = await tools['process.start']({command: input});
        const read = async (until) => (await tools['process.read']({process, until, wait: 3600})).output;
        const first = await read('caf');
        await tools['process.run']({command: 'echo > gate'});
        const second = await read('!');
        await tools['process.run']({command: 'echo > go; cat done'});
        return [first, second, (await read('early')).includes('left out')];"""
    berry.routines(lead=js(source, "process.run", *TOOLS))
    for name in ("gate", "go", "done"):
        os.mkfifo(berry.workspace / name)
    command = r"printf 'caf\303'; read < gate; printf '\251!'; read < go; echo early; seq 99999; : > done; sleep 60"
    assert await berry.run("lead", command, grants=("process.*",)) == ["caf", "é!", True]


async def test_an_exit_does_not_start_a_run_again(berry):
    source = "return tools['process.read']({...await tools['process.start']({command: 'echo hi'}), wait: 20})"
    berry.routines(lead=js(source, *TOOLS))
    assert await berry.run("lead", grants=("process.start",)) == {"running": False, "exit": 0, "output": "hi\n"}
    await berry.settle()
    assert berry.path == ["lead"]


async def test_it_is_no_way_round_a_deny_rule(call, configure):
    configure('[permissions]\ndeny = ["process.run:touch"]')
    with pytest.raises(Failure, match="denied"):
        await call("process.start", "process.*", command="true && touch a")


async def test_nothing_is_started_outside_the_sandbox_in_read_only_mode(berry):
    berry.routines(lead=js("await tools['process.start']({command: 'true', outside: true})", *TOOLS))
    assert "read-only" in (await berry.failure("lead", grants=("process.*",), mode="read-only")).message


def server_routine(berry, then):
    source = "await tools['process.read']({...await tools['process.start']({command: input}), until: 'ready'});"
    berry.routines(lead=js(source + then, *TOOLS))
    return ("run", berry.source / "lead.md", STUBBORN, "--grant", "process.start")


async def test_it_does_not_keep_a_run_command_from_ending_and_the_person_is_told(berry, workspace):
    done = run_command(*server_routine(berry, "return 'done'"), cwd=workspace)
    assert (done.returncode, done.stdout) == (0, "done\n")
    assert re.search(r"had not finished when the run ended, and was stopped. Its last output:\s+ready", done.stderr)
    await all_end(await pids_of(workspace))
    await berry.open(latest_session(workspace))
    assert not berry.state.runs


def latest_session(workspace):
    return json.loads(run_command("sessions", "--json", cwd=workspace).stdout)[0]["id"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
async def test_no_process_outlives_berry_for_good(berry, workspace, how):
    arguments = server_routine(berry, "await context.sleep(60)")
    running = await asyncio.create_subprocess_exec(*command_line(*arguments), cwd=workspace)
    pids = await pids_of(workspace)
    running.send_signal(how)
    await running.wait()
    if how == signal.SIGKILL:
        assert not any(map(is_gone, pids))
        await berry.open(latest_session(workspace), chat=True)
        await berry.until(lambda: any("Berry stopped" in str(end.value) for end in berry.events(Ended, shown=True)))
    await all_end(pids)


async def test_live_output_is_harmless_and_not_sent_for_every_chunk(berry, begin, workspace):
    command = r"seq 200000; printf 'a\033'; sleep 0.15; printf '[?1049h\033[2J\033]0;title\007b\rc'; sleep 60"
    run = await begin("process.run", ["process.run"], command=command)

    def printed():
        return [frame for frame in berry.frames if isinstance(frame, Printed)]

    await berry.until(lambda: printed() and printed()[-1].tail.endswith("200000\nab\nc"))
    seconds = berry.host.services.clock.now() - berry.state.work[run].started
    assert len(printed()) <= 10 * seconds + 1
    assert all(frame.call == f"{run}.1" and "\x1b" not in frame.tail for frame in printed())
    assert printed()[-1].tail.count("\n") == 9


async def test_the_model_gets_an_excerpt_of_huge_output_and_the_journal_all_of_it(berry):
    berry.routines(agent={"tools": ["process.run"]})
    command = r"head -c 2000000 /dev/zero | tr '\0' x"
    berry.replies({"context": 8000}, agent=[calls(("process.run", {"command": command})), "ok"])
    assert await berry.run("agent", grants=("process.run",)) == "ok"
    assert "characters cut" in berry.told("agent")[-1]
    assert len(berry.told("agent")[-1]) < 24_000
    assert berry.events(Ended, name="process.run")[0].value["output"] == "x" * 2_000_000
