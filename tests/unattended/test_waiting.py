"""Work waits for a failure to pass, and then goes on."""

import asyncio
import json
import subprocess

import pytest

from berry_tui.protocol import commands
from berry_tui.protocol.entries import Fault, Notice, entries_of
from berry_tui.protocol.events import Delayed, Ended, Noted, RunStarted
from berry_tui.runtime.limits.delays import OUTAGE_SECONDS, TELL_SECONDS, pause_seconds
from tests.support.harness import PORTS, calls, command_line, js, run_command, task, write_routines
from tests.support.model_server import Call, HttpError, ModelServer, Whole
from tests.support.processes import until
from tests.support.windows import window

PASSING = [
    HttpError(529, "Overloaded"),
    HttpError(503),
    HttpError(500),
    HttpError(429, "Slow down", {"Retry-After": 180}),
    HttpError(402, "No credit"),
    HttpError(401),
    HttpError(403, "The security token included in the request is expired"),
    HttpError(403, "This API method requires billing to be enabled."),
    Whole(b"<html>Connect to the VPN</html>", 403, {"Content-Type": "text/html"}),
    HttpError(499, "The operation was cancelled."),
    HttpError(400, "Model unloaded."),
    ["Half an ans", b""],
]
COUNT = js("let n = 0; while (n < 3) n += Number(await tools.ask(n)); return n", "ask")


class Provider:
    """Answers `1`, and from request number `fails_from` on gives `fault` for as long as there is one."""

    def __init__(self, fault, fails_from=2):
        self.fault, self.fails_from, self.requests = fault, fails_from, 0

    def __call__(self, body):
        self.requests += 1
        return self.fault if self.fault and self.requests >= self.fails_from else "1"


@pytest.mark.parametrize("fault", PASSING, ids=repr)
async def test_a_run_outlasts_a_failure_and_neither_its_calls_nor_its_deadline_count_the_wait(berry, clock, fault):
    berry.routines(count=COUNT, ask={})
    berry.serve(provider := Provider(fault))
    began = clock.now()
    run = await berry.start("count", limits={"calls": 3 if isinstance(fault, HttpError) else 100, "deadline": 20})
    await berry.pass_time_until(lambda: clock.now() - began > 2 * TELL_SECONDS and provider.requests > 2)
    assert run in berry.state.runs
    if isinstance(fault, HttpError):
        assert len(berry.events(Noted, code="waiting")) == len(berry.events(Delayed, shown=True)) == 1
    provider.fault = None
    ended = await berry.pass_time_until(lambda: berry.events(Ended, call=run))
    assert ended[0].value == 3 and not berry.state.delays


async def test_a_request_that_the_provider_rejects_still_fails(berry):
    berry.routines(count=COUNT, ask={})
    berry.serve(Provider(HttpError(400, "No such parameter")))
    assert "No such parameter" in (await berry.failure("count")).message


async def test_a_wait_outlasts_a_restart_and_keeps_to_the_providers_time(berry, clock):
    berry.routines(desk={"port": PORTS, "tools": ["add"]}, add=js("return 1"))
    replies = iter([Call("add", {"input": 1}), HttpError(429, "Slow down", {"Retry-After": 3600}), "Done."])
    server = berry.serve(lambda body: next(replies))
    berry.hosted = True
    await berry.chat("desk")
    await berry.send("Go")
    await berry.until(lambda: berry.state.delays)
    (listed,) = await berry.follower.client.request(commands.ListSessions())
    assert listed.state == "waiting" and "Slow down" in listed.waiting
    began = clock.now()
    await berry.crash()
    await berry.open()
    await berry.host.restore()
    await berry.pass_time_until(lambda: len(server.requests) == 3)
    assert clock.now() - began >= 3600
    await berry.open(listed.id)
    await berry.until(lambda: berry.said == ["Done."])
    lines = [one for one in entries_of(berry.journal) if isinstance(one, Notice | Fault)]
    assert [line.text.partition(":")[0] for line in lines] == ["Waiting 1 h 0 min", "Still waiting after 30.0 s"]


async def test_only_a_first_request_that_someone_is_watching_fails_at_once(berry, clock):
    berry.routines(desk={"port": PORTS, "tools": [task("worker")]}, worker={"body": "Work."})
    down = HttpError(402, "No credit")
    desk = iter([Call("worker", {"input": "go"}), "Started.", down, "It is done."])
    worker = Provider(down, 1)
    berry.serve(lambda body: worker(body) if body["messages"][0]["content"] == "Work." else next(desk))
    await berry.chat("desk")
    await berry.say("Go")
    await berry.until(lambda: berry.state.delays)
    await berry.say("And?")
    assert berry.state.failed and [work.name for work in berry.state.work.values() if work.task] == ["worker"]
    worker.fault = None
    await berry.pass_time_until(lambda: berry.said[-1] == "It is done.")


async def test_escape_ends_a_wait(berry, clock):
    berry.routines(desk={"port": PORTS, "tools": ["add"]}, add=js("return 1"))
    replies = iter([Call("add", {"input": 1}), HttpError(503)])
    berry.serve(lambda body: next(replies))
    await berry.chat("desk")
    await berry.send("Go")
    await berry.until(lambda: berry.state.delays)
    await berry.do(commands.Interrupt)
    await berry.settle()
    assert not (berry.state.delays or berry.state.runs)


@pytest.mark.parametrize("timing", [{"interval": 1}, {"after": 1}])
@pytest.mark.parametrize("target", [{"entry": "ask"}, {"session": "current"}])
async def test_a_schedule_outlasts_an_outage(berry, clock, timing, target):
    create = json.dumps(timing | target | {"input": "tick"})
    plan = js(f"await tools.runtime.schedule.create({create})", "runtime.schedule.create", "ask")
    berry.routines(plan=plan, ask={"port": PORTS})
    berry.serve(provider := Provider(HttpError(503), 1))
    await berry.run("plan", agent="ask", grants=("runtime.schedule.create",))
    began = clock.now()
    await berry.pass_time_until(lambda: clock.now() - began > 9)
    assert len(berry.events(RunStarted, source="timer")) == 1 and not berry.events(Noted, level="error")
    provider.fault = None
    await berry.pass_time_until(lambda: berry.said.count("1") >= (3 if "interval" in timing else 1))
    assert not [event for event in berry.events(Ended) if event.error]


async def test_a_one_off_that_fails_is_told_of(berry, clock, notifications):
    plan = js("await tools.runtime.schedule.create({entry: 'fail', after: 1})", "runtime.schedule.create", "fail")
    berry.routines(plan=plan, fail=js("throw new Error('No luck')"))
    berry.hosted = True
    await berry.run("plan", grants=("runtime.schedule.create",))
    clock.advance(1)
    await until(lambda: "fail was to run once, and failed" in "".join(notifications()))


@pytest.mark.parametrize("broken", ["home/config.toml", "work/.berry/config.toml"])
async def test_a_call_waits_for_a_broken_file_of_rules_and_then_obeys_it(berry, clock, tmp_path, broken):
    reads = "await tools.runtime.user.request({prompt: 'Now?'}); return tools.files.list({}).catch((e) => e.code)"
    berry.routines(look=js(reads, "runtime.user.request", {"files.list": {"optional": True}}))
    run = await berry.start("look")
    await berry.question()
    (file := tmp_path / broken).parent.mkdir(exist_ok=True)
    file.write_text('[permissions]\ndeny = ["files.list"')
    await berry.answer("yes")
    assert "config.toml" in (await berry.event(Delayed)).problem.message
    file.write_text('[permissions]\ndeny = ["files.list"]')
    assert (await berry.pass_time_until(lambda: berry.events(Ended, call=run)))[0].value == "denied"


async def test_a_timer_waits_for_an_agent_whose_source_is_broken(berry, clock):
    create = "await tools.runtime.schedule.create({session: 'current', after: 5, input: 'Ring'})"
    berry.routines(plan=js(create, "runtime.schedule.create"), desk=js("return input"))
    berry.hosted = True
    await berry.run("plan", agent="desk", grants=("runtime.schedule.create",))
    (berry.source / "desk.md").write_text("---\nname: desk\nlanguage: [\n---\n")
    await berry.pass_time_until(lambda: berry.events(Noted, code="waiting"))
    berry.routines(desk=js("return input"))
    await berry.pass_time_until(lambda: berry.events(Ended, name="desk", value="Ring"))
    assert not berry.state.delays


async def test_with_no_terminal_the_person_is_told_once_and_the_work_goes_on(berry, clock, notifications):
    berry.routines(count=COUNT, ask={})
    berry.serve(provider := Provider(HttpError(503)))
    berry.hosted = True
    await berry.start("count")
    await berry.until(lambda: berry.state.delays)
    session, began = berry.session, clock.now()
    await berry.open()
    await berry.pass_time_until(lambda: clock.now() - began > 4 * TELL_SECONDS)
    await until(notifications)
    provider.fault = None
    await berry.open(session)
    await berry.pass_time_until(lambda: not berry.state.runs)
    assert len(notifications()) == 1 and "503" in notifications()[0]


@pytest.mark.parametrize(
    ("then", "told"),
    [
        ("throw new Error('No luck')", "worker has failed"),
        ("await tools.runtime.user.request({prompt: 'On?'})", "needs you"),
    ],
)
async def test_a_task_is_told_of_while_line_mode_shows_another_session(berry, clock, notifications, then, told):
    worker = js(f"await context.sleep(5); {then}", "runtime.user.request")
    berry.routines(desk={"port": PORTS, "tools": [task("worker")]}, worker=worker)
    berry.replies(desk=[calls(worker=1), "Started.", "It failed."])
    berry.hosted = True
    await berry.chat("desk")
    await berry.say("Go")
    await berry.open()
    await berry.follower.request(commands.WatchInbox(once=True))
    await until(lambda: clock.advance(5) or told in "".join(notifications()))


async def test_a_failure_that_nobody_sees_is_told_of(home, workspace, notifications, release):
    with ModelServer(lambda body: release.wait(30) and HttpError(400, "No such parameter")) as server:
        server.configure(home)
        async with window(home, workspace) as first:
            await first.do(commands.Send, "hi")
        await asyncio.sleep(0.05)
        release.set()
        await until(lambda: "chat has failed" in "".join(notifications()))


@pytest.mark.parametrize(
    ("fault", "fails_from"),
    [(HttpError(402, "No credit"), 1), (HttpError(429, "Slow down", {"Retry-After": OUTAGE_SECONDS * 6}), 3)],
)
def test_what_berry_run_gives_up_on_berry_resume_finishes(home, workspace, fault, fails_from):
    write_routines(workspace, {"count": COUNT, "ask": {}})
    with ModelServer(provider := Provider(fault, fails_from)) as server:
        server.configure(home)
        for _ in range(2 if fails_from == 1 else 1):  # A script that runs again is not locked out of its session.
            done = run_command("run", "count", "--path", workspace, "--session", "nightly")
            assert done.returncode == 1 and fault.message in done.stderr and "berry resume nightly" in done.stderr
        provider.fault, before = None, provider.requests
        done = run_command("resume", "nightly")
    assert (done.returncode, done.stdout) == (0, "3\n")
    assert provider.requests - before == 4 - fails_from


def test_berry_run_says_that_it_waits_and_goes_on(home, workspace):
    write_routines(workspace, {"count": COUNT, "ask": {}})
    with ModelServer(provider := Provider(HttpError(529, "Overloaded"))) as server:
        server.configure(home)
        line, pipe = command_line("run", "count", "go", "--path", workspace), subprocess.PIPE
        with subprocess.Popen(line, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, text=True) as running:
            assert any("Waiting" in said and "Overloaded" in said for said in running.stderr)
            provider.fault = None
            assert running.communicate(timeout=30)[0] == "3\n"


def test_a_day_of_waiting_takes_a_few_hundred_tries_and_a_short_one_ends_soon():
    waited = 0
    for tries in range(1, 500):
        pause = pause_seconds(tries)
        assert pause <= 0.4 + 0.4 * waited
        waited += pause
    assert waited > 86_400
