"""A slice of `benchmarks/year.py`, for its sizes and counts."""

import json
import subprocess
import sys
from pathlib import Path

from benchmarks.year import Year
from berry_tui.protocol.events import Acting, Ended
from tests.store.journals import stored
from tests.support.harness import ManualClock


def test_a_day_adds_only_its_change_however_many_checks_it_has(tmp_path):
    words = f"--days 4 --checks-a-day 20 --output-bytes 39000 --rounds 1 --json {tmp_path / 'year.json'}".split()
    line = [sys.executable, "-m", "benchmarks.year", *words]
    subprocess.run(line, cwd=Path(__file__).parents[2], check=True, capture_output=True)
    samples = json.loads((tmp_path / "year.json").read_text())["samples"]
    first, last = ({name: days[day][0] for name, days in samples.items()} for day in ("day 1", "day 4"))
    # Besides the last ten and each change, the first is whole: it had no last time.
    assert (last["database.whole_checks"], last["database.pruned_checks"]) == (10 + 4 + 1, 80 - 15)
    assert last["database.events"] - first["database.events"] <= 3 * 40
    assert last["database.pages_mb"] - first["database.pages_mb"] < 3 * 0.14 and last["database.largest_mb"] < 7


async def test_the_stand_in_records_what_the_real_command_does(berry, tmp_path):
    def shape(journal):
        calls = {one.call for one in journal if isinstance(one, Acting)}
        effects = [one for one in journal if isinstance(one, Acting | Ended) and one.call in calls]
        return [(type(one), sorted(one.note if isinstance(one, Acting) else one.value)) for one in effects]

    year = Year(tmp_path / "year", checks_a_day=1, output_bytes=20)
    (tmp_path / "year").mkdir()
    await year.begin()
    standing_in = await stored(year.host.services.database, "year")
    await year.host.close()
    berry.clock = ManualClock()
    await berry.chat("watcher", grants=("*",))
    await berry.say("true every 30s")
    assert shape(standing_in) == shape(berry.journal) != []
    assert list(map(type, standing_in)) == list(map(type, berry.journal))
