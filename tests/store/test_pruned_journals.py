"""Seeded journals of interleaved runs: whatever is pruned, every reader finds what the whole journal would give."""

import asyncio
from random import Random

import pytest
from msgspec.structs import replace

from berry_tui.base.limits import DEFAULT_LIMITS
from berry_tui.protocol import events
from berry_tui.protocol.events import run_of
from berry_tui.protocol.state import SessionState
from berry_tui.protocol.values import Schedule, Settings, Usage
from berry_tui.store import copying
from berry_tui.store.database import Database
from berry_tui.store.history import History
from berry_tui.store.journal import Journal
from berry_tui.store.records import StateRecords, session_scope
from tests.store.journals import check_file, comparable, folded, occurrences, stored

NAMES = "xyz"


class Life:
    """Two schedules and a chat change the same surfaces, records and files, and use the same large values."""

    def __init__(self, database, seed):
        self.chance = Random(seed)
        self.database = database
        self.journal = Journal(database, SessionState("s"), float, hosted=True)
        self.whole = []
        self.records = {}
        self.at_messages = {}
        """The State as it was before each of the person's messages, by its `seq`."""
        self.loud = set()
        self.record(events.Configured(Settings()))
        for name in "ab":
            self.record(events.Scheduled(Schedule(id=name, name=name), created=True))

    def record(self, event):
        self.journal.record(event)
        self.whole.append(event)

    def start(self, mode, **fields):
        run = str(self.journal.state.seq + 1)
        self.record(events.RunStarted(run, "r", "r", "0", mode, DEFAULT_LIMITS, self.value(), **fields))
        return run

    def value(self):
        return self.chance.choice(["small", *(letter * 300 for letter in NAMES), f"{self.chance.random():<300}"])

    def occurrence(self, name):
        run = self.start("side", source="timer", schedule=name)
        self.record(events.Scheduled(replace(self.journal.state.schedules[name], running=run)))
        yield from self.steps(run)
        if self.chance.random() < 0.1:
            self.loud.add(run)
            self.record(events.Emitted(f"{run}.9", "r", self.value(), shown=True))
        self.record(events.Ended(run, "r"))
        self.record(events.Scheduled(replace(self.journal.state.schedules[name], running="")))

    def turn(self):
        for _ in range(self.chance.randrange(60)):
            yield
        self.at_messages[self.journal.state.seq + 1] = dict(self.records)
        self.loud.add(run := self.start("chat", source="user", shown=True))
        yield from self.steps(run)
        self.record(events.Ended(run, "r"))

    def steps(self, run):
        for number in range(self.chance.randrange(4)):
            yield from self.chance.choice([self.write, self.publish, self.look, self.ask])(f"{run}.{number}")
            yield

    def write(self, call):
        key, deletes = self.chance.choice(NAMES), self.chance.random() < 0.2
        name = f"runtime.session.state.{'delete' if deletes else 'write'}"
        input = {"key": key} if deletes else {"key": key, "value": self.value()}
        self.record(events.Started(call, name, input=input))
        yield
        version = 0 if deletes else self.records.get(key, (None, 0))[1] + 1
        self.records[key] = input.get("value"), version
        self.record(events.Ended(call, name, {"version": version}))

    def publish(self, call):
        self.record(events.Started(call, "runtime.ui.publish"))
        yield
        version, removed = self.journal.state.seq, self.chance.random() < 0.2
        self.record(events.Published(self.chance.choice(NAMES), version, [{"text": self.value()}], removed=removed))
        self.record(events.Ended(call, "runtime.ui.publish"))

    def look(self, call):
        self.record(events.Started(call, "files.read"))
        yield
        self.record(events.Seen(self.chance.choice(NAMES), str(self.chance.random())))
        self.record(events.Ended(call, "files.read", self.value()))

    def ask(self, call):
        self.record(events.Asked(call, "r", "m", self.value()))
        yield
        self.record(events.Replied(call, "r", "m", self.value(), usage=Usage(1, 1, 0, self.chance.random())))

    async def live(self, moves):
        beginnings = [lambda: self.occurrence("a"), lambda: self.occurrence("b"), self.turn]
        going = [begin() for begin in beginnings]
        for _ in range(moves):
            which = self.chance.randrange(3)
            if next(going[which], "ended"):
                going[which] = beginnings[which]()
            if self.chance.random() < 0.05:
                await self.chance.choice([self.database.flush, self.let_a_commit_begin])()
            if not self.journal.state.runs and self.chance.random() < 0.5:
                self.journal.close()
                await self.database.flush()
                self.journal = Journal(self.database, await History(self.database, "s").state(), float, hosted=True)

    async def let_a_commit_begin(self):
        self.database.hurry()
        await asyncio.sleep(0)


def last_seen(whole):
    return dict.fromkeys(NAMES, "") | {one.path: one.content for one in whole if isinstance(one, events.Seen)}


async def seen_in(database, session):
    return {path: await History(database, session).last_seen(path) for path in NAMES}


@pytest.mark.parametrize("seed", range(8))
async def test_every_reader_finds_what_the_whole_journal_gives(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(copying, "SLICE_EVENTS", 150)
    database = await Database.open(tmp_path / "berry.db")
    life, history = Life(database, seed), History(database, "s")
    await life.live(900)
    journal = await stored(database, "s")
    whole, pruned = occurrences(journal)
    assert whole + pruned == occurrences(life.whole)[0] and pruned > 80
    expected = comparable(folded("s", life.whole))[0]
    assert comparable(folded("s", journal))[0] == comparable(await history.state())[0] == expected
    assert await seen_in(database, "s") == last_seen(life.whole)

    kept = [event.call for event in journal if isinstance(event, events.RunStarted)]
    assert life.loud <= set(kept)
    for run in kept:
        own = [event for event in life.whole if run_of(getattr(event, "call", "")) == run]
        assert [event async for event in history.of_runs([run])] == own
        assert [event async for event in history.of_runs([run], own[0].seq + 1, own[-1].seq - 1)] == own[1:-1]
        assert await history.run(run) == own[0] and await history.last_of_run(run, type(own[-1])) == own[-1]
    assert (await history.last_main_run()).seq == max(life.at_messages)

    for before, records in life.at_messages.items():
        await copying.fork(database, "s", copy := f"before{before}", before, float)
        copied = StateRecords(database, session_scope(copy))
        assert {key: await copied.get(key) for key in NAMES} == dict.fromkeys(NAMES, (None, 0)) | records
        assert await seen_in(database, copy) == last_seen(life.whole[: before - 1])
        assert sum(occurrences(await stored(database, copy))) == occurrences(life.whole[: before - 1])[0]
    await database.close()
    check_file(database.path)
