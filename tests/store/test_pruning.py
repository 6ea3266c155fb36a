"""Quiet occurrences are pruned, by a real host on a clock that the test moves."""

import asyncio
import json
import sqlite3
from contextlib import closing

import pytest

from berry_tui.host.local import LocalClient
from berry_tui.protocol import commands
from berry_tui.protocol.events import Ended, Noted, Pruned, Replied, RunStarted, Scheduled
from berry_tui.store import history, pruning
from berry_tui.store.database import Database
from berry_tui.store.history import History
from berry_tui.store.listing import list_schedules
from berry_tui.store.records import StateRecords, session_scope
from tests.store.journals import check_file, comparable, folded, occurrences, stored
from tests.support.harness import PORTS, ManualClock, js, run_command, task
from tests.support.processes import until

KEPT = pruning.KEPT_OCCURRENCES
TOOLS = [
    *(f"runtime.session.{name}" for name in ("state.read", "state.write", "state.delete", "send")),
    *("runtime.ui.publish", "runtime.user.request", "runtime.notify", "runtime.task.send", "runtime.state.write"),
    *("runtime.schedule.create", "runtime.schedule.next", "process.run", "process.start", "files.read", "files.write"),
]
COUNTING = """
    const {state} = tools.runtime.session, key = input.key;
    const {value, version} = await state.read({key});
    const count = (value?.count ?? 0) + 1;
    await state.write({key, value: {count, filler: String(count).padEnd(input.bytes ?? 0, '.')}, version});
"""
PUBLISHING = """
    const components = [{id: 'root', component: 'Text', text: `Check ${count}`.padEnd(300, '.')}];
    await tools.runtime.ui.publish({surface: key, components});
"""
DESK = """
    const {source, content} = await context.receive();
    if (source !== 'user') return;
    if (content[0] === '{') await tools.runtime.schedule.create({interval: 60, ...JSON.parse(content)});
    await context.emit(`Heard ${content}`);
"""


@pytest.fixture(autouse=True)
def clock(berry):
    berry.clock = ManualClock()


async def scheduled(berry, statements, *inputs, tools=(), **fields):
    """A chat with a schedule for each input. Each occurrence counts itself in State, and then runs the statements."""
    berry.routines(
        desk=js(DESK, "runtime.schedule.create", "check", port=PORTS),
        check=js(COUNTING + statements, *TOOLS, *tools, port={"output": True}),
    )
    await berry.chat("desk", grants=("*",))
    for input in inputs or [{"key": "a"}]:
        await berry.say(json.dumps({"entry": "check", "input": input, **fields}))
    return berry.host.services.database


async def fire(berry, times):
    """Let each schedule have that many occurrences. It needs no window."""
    database = berry.host.services.database
    for _ in range(times):
        berry.clock.advance(60)
        async with asyncio.timeout(20):
            while any(
                one.schedule.running or one.schedule.next <= berry.clock.now() for one in await list_schedules(database)
            ):
                await asyncio.sleep(0.001)
    await until(lambda: database.idle)
    if berry.follower:
        berry.follower.catch_up()


async def close_window(berry):
    await berry.follower.close()
    berry.follower = None


async def ask(berry, command):
    return await LocalClient(berry.host).request_once(command)


async def test_the_last_ten_stay_whole_and_the_rest_are_a_count_and_a_cost(berry):
    berry.routines(judge={})
    berry.serve(model="price = {input = 1000}")
    database = await scheduled(berry, PUBLISHING + "await tools.judge('x')", tools=["judge"])
    await fire(berry, 25)
    journal = await stored(database, berry.session)
    (total,) = [event for event in journal if isinstance(event, Pruned) and event.count]
    started = berry.events(RunStarted, source="timer")
    tokens = sum(one.usage.input_tokens + one.usage.output_tokens for one in berry.events(Replied)[:15])
    assert (total.count, total.cost, total.tokens, total.name) == (15, pytest.approx(0.15), tokens, "check")
    assert (total.since, total.at) == (started[0].at, started[14].at)
    assert journal[journal.index(started[15]) :] == berry.journal[started[15].seq - 1 :]
    assert comparable(folded(berry.session, journal)) == comparable(berry.state)
    assert sum(isinstance(event, Scheduled) for event in journal) == 1 + 2 + 2 * KEPT

    runs = await berry.do(commands.ListRuns)
    assert [run.call for run in runs if run.name == started[0].name] == [run.call for run in started[:14:-1]]
    assert await berry.do(commands.Trace, started[0].call) == []
    assert (await berry.do(commands.Trace, started[-1].call))[-1]["event"] == "end"
    exported = json.loads(run_command("export", berry.session, "--json").stdout)["events"]
    assert [event["seq"] for event in exported] == [event.seq for event in journal]
    trace = run_command("trace", berry.session).stdout
    assert trace.count("· timer") == KEPT and "15 quiet occurrences of check pruned" in trace
    assert "26 runs" in trace and trace.strip().endswith("$0.2500")
    lines = map(json.loads, run_command("trace", berry.session, "--json").stdout.splitlines())
    assert [line["count"] for line in lines if line["event"] == "pruned"] == [15]


QUIET = {
    "a file that is read": "await tools.files.read({path: 'note'})",
    "a failure that is caught": "await tools.files.read({path: 'absent'}).catch(() => {})",
    "the application's State": "await tools.runtime.state.write({key: `${count}`, value: 1})",
    "a record that comes and goes": """
        await state.write({key: 'b', value: 1});
        await state.delete({key: 'b', version: 1})
    """,
    "a surface that comes and goes": PUBLISHING + "await tools.runtime.ui.publish({surface: key, remove: true})",
    "a moved start": """
        const own = await tools.runtime.schedule.next({});
        await tools.runtime.schedule.next({version: own.version, at: new Date(Date.now() + 59_000).toISOString()})
    """,
    "its schedule made again": "await tools.runtime.schedule.create({entry: 'check', input, after: 60, key: 'k'})",
    "a message to its own task": """
        const {call} = await tools.helper({});
        await tools.runtime.task.send({call, content: 'x'.repeat(300) + count});
        await state.read({key})
    """,
    "a line in the log": "console.log(count)",
}


@pytest.mark.parametrize("what", QUIET)
async def test_what_is_quiet_stops_growing(berry, workspace, what):
    (workspace / "note").write_text("unchanged")
    berry.routines(helper=js("await context.receive()", port={"input": True}))
    database = await scheduled(berry, QUIET[what], tools=[task("helper")], key="k")
    await fire(berry, KEPT + 3)
    before = await stored(database, berry.session)
    await fire(berry, 2)
    after = await stored(database, berry.session)
    assert occurrences(after) == (KEPT, 5) and len(after) == len(before)
    assert comparable(folded(berry.session, after)) == comparable(berry.state)
    check_file(database.path)


LOUD = {
    "output": "await context.emit('News')",
    "a message to the agent": "await tools.runtime.session.send({content: 'News'})",
    "a changed file": "await tools.files.write({path: 'note', content: 'News'})",
    "a notification": "await tools.runtime.notify({title: 'News'})",
    "a command": "await tools.process.run({command: 'true'})",
    "a process": "await tools.process.start({command: 'true'})",
    "a question": "await Promise.race([tools.runtime.user.request({prompt: 'News?'}), state.read({key})])",
    "a failure": "throw new Error('News')",
}


@pytest.mark.parametrize("what", LOUD)
async def test_what_is_not_quiet_stays_whole(berry, what):
    database = await scheduled(berry, f"if (count === 2) {{ {LOUD[what]} }}")
    await fire(berry, KEPT + 4)
    await berry.settle()
    journal, run = await stored(database, berry.session), berry.events(RunStarted, source="timer")[1]
    whole = berry.journal[run.seq - 1 : berry.events(Ended, call=run.call)[0].seq]
    assert occurrences(journal) == (KEPT + 1, 3) and all(event in journal for event in whole)


async def test_a_command_is_quiet_only_if_it_is_that_of_last_time(berry):
    commands_run = "[, 'a', 'a', 'b', 'b', '', 'b', 'a'][count]"
    running = f"const word = {commands_run}; if (word) await tools.process.run({{command: `echo ${{word}}`}})"
    database = await scheduled(berry, running)
    await close_window(berry)
    await fire(berry, 7 + KEPT)
    journal = await stored(database, berry.session)
    outputs = [event.value["output"] for event in journal if isinstance(event, Ended) and event.name == "process.run"]
    assert outputs == ["a\n", "b\n", "a\n"] and occurrences(journal) == (3 + KEPT, 4)


async def test_two_schedules_with_large_values_and_a_chat_between(berry):
    inputs = [{"key": key, "bytes": 39_000} for key in "ab"]
    database = await scheduled(berry, PUBLISHING, *inputs)
    session, messages = berry.session, {}
    for count in (3, 6, 9):
        await close_window(berry)
        await fire(berry, 3)
        await berry.open(session, chat=True)
        await berry.say(f"cranberry {count}")
        messages[count] = berry.events(RunStarted, source="user")[-1].seq
    markdown = await berry.do(commands.Export)
    await close_window(berry)
    await fire(berry, KEPT + 2)

    journal = await stored(database, session)
    state = await History(database, session).state()
    assert comparable(folded(session, journal)) == comparable(state)
    assert [occurrences(journal, schedule) for schedule in state.schedules] == [(KEPT, 11)] * 2
    assert await ask(berry, commands.Export(session)) == markdown.replace("Check 9.", "Check 21")
    assert len(await ask(berry, commands.Search("cranberry"))) == 6
    for count, before in (*messages.items(), (21, 0)):
        copy = await ask(berry, commands.Fork(session, before))
        assert sum(occurrences(await stored(database, copy))) == 2 * count
        for key in "ab":
            value, version = await StateRecords(database, session_scope(copy)).get(key)
            assert (value["count"], len(value["filler"]), version) == (count, 39_000, count)
    check_file(database.path)
    await ask(berry, commands.Delete(session))
    assert run_command("trace", copy).returncode == 0


async def test_a_crash_at_any_commit_leaves_a_journal_that_folds_right(berry, tmp_path, monkeypatch):
    database = await scheduled(berry, PUBLISHING, {"key": "a", "bytes": 300}, {"key": "b"})
    await fire(berry, KEPT)
    commit, copies = Database._commit, []

    async def copying(self, batch):
        await commit(self, batch)
        copies.append(tmp_path / f"crash{len(copies)}.db")
        with closing(sqlite3.connect(self.path)) as source, closing(sqlite3.connect(copies[-1])) as copy:
            copy.execute("PRAGMA synchronous=OFF")
            source.backup(copy)

    with monkeypatch.context() as patch:
        patch.setattr(Database, "_commit", copying)
        await fire(berry, 3)
    assert occurrences(await stored(database, berry.session)) == (2 * KEPT, 6)
    for path in copies:
        check_file(path)
        left = await Database.open(path)
        journal, state = await stored(left, berry.session), await History(left, berry.session).state()
        await left.close()
        heard = berry.journal[: state.seq]
        assert folded(berry.session, journal) == folded(berry.session, heard) == state
        assert sum(occurrences(journal)) == sum(occurrences(heard))


async def test_pruning_goes_on_after_a_crash_and_keeps_the_occurrence_that_was_cut_short(berry):
    await scheduled(berry, "if (count === 13) await context.sleep(30)")
    await fire(berry, 12)
    berry.clock.advance(60)
    await berry.until(lambda: any(work.name == "context.sleep" for work in berry.state.work.values()))
    await berry.restart()
    database = berry.host.services.database
    berry.clock.advance(30)
    await berry.until(lambda: not berry.state.runs)
    await fire(berry, 12)
    journal = await stored(database, berry.session)
    assert occurrences(journal) == (KEPT + 1, 14) and folded(berry.session, journal) == berry.state


async def test_a_slow_reader_finds_whole_occurrences_and_pruning_catches_up_after_it(berry, home, monkeypatch):
    monkeypatch.setattr(history, "_CHUNK_EVENTS", 7)
    monkeypatch.setattr(pruning, "SLICE_EVENTS", 20)
    monkeypatch.setattr("berry_tui.store.database.PUT_OFF_SECONDS", 0.05)
    database = await scheduled(berry, "", {"key": "a", "bytes": 70_000})
    await fire(berry, KEPT + 1)
    elsewhere = await Database.open(home.database)
    reading = History(elsewhere, berry.session).since(1)
    read = [await anext(reading) for _ in range(20)]
    await fire(berry, 12)
    await database.empty_log()
    large = home.database.stat().st_size
    read += [event async for event in reading]
    await elsewhere.close()
    assert occurrences(read) == (KEPT + 12, 1) and folded(berry.session, read) == berry.state

    async with asyncio.timeout(20):
        while occurrences(await stored(database, berry.session)) != (KEPT, 13):
            await asyncio.sleep(0.06)
    await database.empty_log()
    assert home.database.stat().st_size < large * 0.6


async def test_a_timer_keeps_only_its_last_ticks_and_all_that_was_shown(berry):
    berry.routines(desk=js(DESK + "await tools.runtime.user.request({prompt: 'Busy'})", *TOOLS, port=PORTS))
    await berry.chat("desk", grants=("*",))
    await berry.send(json.dumps({"session": "current"}))
    await berry.question()
    await fire(berry, 2 * KEPT)
    journal = await stored(berry.host.services.database, berry.session)
    assert sum(isinstance(event, Scheduled) for event in journal) == 1 + KEPT
    assert [event for event in journal if isinstance(event, Noted)] == berry.events(Noted) != []
    assert folded(berry.session, journal) == berry.state


async def test_what_the_person_did_to_a_schedule_stays(berry):
    database = await scheduled(berry, "")
    await fire(berry, 2)
    for change in ("pause", "resume"):
        await berry.do(commands.ChangeSchedule, *berry.state.schedules, change)
    changes = berry.events(Scheduled)[-2:]
    await fire(berry, KEPT + 3)
    journal = await stored(database, berry.session)
    assert all(change in journal for change in changes) and occurrences(journal) == (KEPT, 5)
