"""A restart changes nothing about how rules, secrets and answers reach a run."""

import asyncio
import json
from dataclasses import replace

import pytest

from berry_tui.base.failure import Failure
from berry_tui.protocol import commands
from berry_tui.protocol.events import Delayed, Ended, RunStarted, Started
from berry_tui.runtime.builds import Builds
from berry_tui.store.environments import kept_environment
from tests.support.harness import js
from tests.support.mcp_servers import Mock, write_servers

ASK = "await tools.runtime.user.request({prompt: 'Now?'});"
LOOK = js(f"{ASK} return tools.files.list({{}}).catch((e) => e.code)", "runtime.user.request", "files.list")
DENY = '[permissions]\ndeny = ["files.list"]'


async def restart_host(berry, meanwhile=lambda: None):
    await berry.crash()
    meanwhile()
    await berry.open(berry.session)
    await berry.host.restore()


@pytest.mark.parametrize("goes_on_by", ["the host", "resume", "an answer"])
async def test_a_rule_added_before_a_restart_refuses_the_call_and_does_not_hold_the_run(berry, home, goes_on_by):
    berry.routines(look=LOOK)
    berry.hosted = goes_on_by == "the host"
    run = await berry.start("look")
    await berry.question()
    home.config_file.write_text(DENY)
    await (berry.resume() if goes_on_by == "resume" else restart_host(berry))
    await berry.answer("yes")
    assert (await until_ended(berry, run)).value == "denied"


async def until_ended(berry, run):
    """The agent's next run could not start, which the session reports. That is no reason to stop waiting."""
    async with asyncio.timeout(20):
        while not berry.events(Ended, call=run):
            await berry.follower.next_change()
    return berry.events(Ended, call=run)[0]


async def test_an_answer_is_not_refused_for_what_its_run_then_waits_for(berry, home, clock):
    berry.routines(look=LOOK)
    run = await berry.start("look")
    await berry.question()
    await restart_host(berry)
    home.config_file.write_text(DENY.removesuffix("]"))
    await berry.answer("yes")
    assert (await berry.event(Delayed)).problem.code == "config"
    home.config_file.write_text(DENY)
    assert (await berry.pass_time_until(lambda: berry.events(Ended, call=run)))[0].value == "denied"


@pytest.mark.parametrize("lacking", ["plan", "tick"])
async def test_a_run_that_has_lost_its_server_holds_back_no_other(berry, home, clock, tmp_path, lacking):
    write_servers(servers := home.settings / "mcp.json", mock=Mock(tmp_path / "mock").entry)
    create = "await tools.runtime.schedule.create({agent: 'tick', after: 1});"
    routines = {
        "plan": js(f"{create} await context.sleep(100)", "runtime.schedule.create"),
        "tick": js("await context.sleep(100)", tools=[], port={"input": True}),
    }
    routines[lacking]["tools"].append("mcp.mock.*")
    berry.routines(**routines)
    berry.hosted = True
    plan = await berry.start("plan", grants=("runtime.schedule.create",))
    await berry.event(Started, name="context.sleep")
    clock.advance(1)
    tick = await berry.event(RunStarted, source="timer")
    servers.unlink()
    await berry.event(Started, 2, name="context.sleep")
    await restart_host(berry, lambda: clock.advance(200))
    assert not (await until_ended(berry, tick.call)).error
    if lacking == "tick":
        assert not (await until_ended(berry, plan)).error
    else:
        assert plan in berry.state.runs


async def test_a_run_may_be_cancelled_while_the_builds_of_others_are_read(berry, monkeypatch):
    berry.routines(look=LOOK)
    run = await berry.start("look")
    await berry.question()
    await berry.do(commands.Shell, "sleep 60")
    shell = await berry.event(RunStarted, 2)
    stored, reading, cancelled = Builds.stored, asyncio.Event(), asyncio.Event()

    async def slow_at_first(builds, revision):
        if not reading.is_set():
            reading.set()
            await cancelled.wait()
        return await stored(builds, revision)

    monkeypatch.setattr(Builds, "stored", slow_at_first)
    resuming = asyncio.create_task(berry.resume())
    await reading.wait()
    await berry.do(commands.Cancel, shell.call)
    cancelled.set()
    assert await resuming == run


async def test_a_cause_that_is_mended_during_a_try_is_not_waited_for(berry, clock):
    async def access(context, input):
        if not looked.is_set():
            looked.set()
            await mended.wait()
            raise Failure("missing_secret", "Not yet.")
        return await listing.access(context, input)

    looked, mended, listing = asyncio.Event(), asyncio.Event(), berry.tools["files.list"]
    berry.tools["files.list"] = replace(listing, access=access)
    berry.routines(look=js("await tools.files.list({}); return 'listed'", "files.list"))
    run = await berry.start("look")
    await looked.wait()
    await berry.open(berry.session)
    mended.set()
    assert await berry.result(run) == "listed"


async def test_a_key_stays_secret_when_the_session_is_opened_while_the_file_that_names_it_is_broken(
    berry, home, monkeypatch
):
    monkeypatch.setenv("OFFICE", "zq17")
    berry.serve(provider='api_key_env = "OFFICE"')
    berry.routines(look=js("return 1"))
    await berry.run("look")
    home.config_file.write_text("[")
    await restart_host(berry)
    await berry.host.services.database.flush()
    stored = await kept_environment(berry.host.services.database, berry.session)
    assert "OFFICE" in stored.digests and "zq17" not in json.dumps(stored.plain)
