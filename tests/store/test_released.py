"""What each released version stored opens whole."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from berry_tui.host.local import LocalClient
from berry_tui.protocol import commands
from berry_tui.protocol.events import Ended
from berry_tui.store.database import Database
from tests.support.harness import PORTS, ManualClock

FIXTURES = sorted(Path(__file__).with_name("released").glob("*.db"))


@pytest.fixture(params=FIXTURES, ids=lambda file: file.stem)
def stored(request, berry):
    berry.home.folder()
    shutil.copy(request.param, berry.home.database)
    with closing(sqlite3.connect(berry.home.database)) as database:
        database.execute("PRAGMA journal_mode=WAL")
    berry.clock = ManualClock()
    return json.loads(request.param.with_suffix(".json").read_text())


async def test_a_chat_has_all_its_events_and_goes_on(berry, stored):
    server = berry.serve()
    berry.routines(lead={"port": PORTS})
    assert await LocalClient(berry.home).request_once(commands.Export(stored["chat"])) == stored["export"]
    await berry.open(stored["chat"], chat=True, model="test/mock")
    assert [event.seq for event in berry.journal][: stored["events"]] == list(range(1, stored["events"] + 1))
    assert len(await berry.follower.client.request(commands.Search("pineapple"))) == 1
    await berry.say("And now?")
    contents = [message.get("content") for message in server.requests[0]["messages"]]
    assert contents[1].endswith("Hello, pineapple") and contents[2] == "Café 東京 " * 100 and contents[-1] == "And now?"


async def test_its_button_and_its_schedule_still_run_their_revision(berry, stored):
    await berry.open(stored["chat"])
    await berry.do(commands.Press, "board", berry.state.surfaces["board"].version, "root")
    berry.clock.advance(366 * 86400)
    runs = await berry.until(lambda: [one for one in berry.events(Ended, name="tick") if "." not in one.call][1:])
    assert [run.value for run in runs] == ["ticked"]


async def test_a_waiting_run_is_finished_with_its_state(berry, stored):
    await berry.open(stored["waiting"], model="test/mock")
    await berry.answer("b")
    result = await berry.result(await berry.do(commands.Resume))
    assert result == ["given", "b", {"value": "in State", "version": 1}]


async def test_it_ends_with_the_tables_of_a_new_home(berry, stored, tmp_path):
    def tables(file):
        with closing(sqlite3.connect(file)) as database:
            columns = "SELECT m.name, c.name, c.type FROM sqlite_schema m LEFT JOIN pragma_table_info(m.name) c"
            return set(database.execute(columns))

    for file in (berry.home.database, tmp_path / "new.db"):
        await (await Database.open(file)).close()
    assert tables(berry.home.database) == tables(tmp_path / "new.db")
