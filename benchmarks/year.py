"""Live through a year of the shipped watcher: a check every 30 seconds, and a change each day that is answered.

The host, the scheduler, the watcher's JavaScript and the journal are the real ones, and the clock is not. No window is
open during the day, so the session is loaded and unloaded around each check. The command is a stand-in that starts no
process. It records the same events as `process.run`, and gives the same kind of result.

The home is copied at the end of the first day. When the last day has ended, the two homes are timed in turns, so
that a machine that has become busier in between does not pass for a slower Berry.

Each check syncs the disk three times. To save that time, set TMPDIR to a folder in memory, such as /dev/shm.
"""

import argparse
import asyncio
import gc
import os
import shutil
import sys
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.places import RESULTS, environment
from benchmarks.results import Figures, Results, Unfinished
from berry_tui.base.home import Home
from berry_tui.base.values import Json
from berry_tui.host.host import Host
from berry_tui.host.local import LocalClient
from berry_tui.protocol import commands, events
from berry_tui.protocol.follower import Follower
from berry_tui.protocol.values import Settings
from berry_tui.runtime.builtin.registry import ALL_TOOLS
from berry_tui.store.history import History
from berry_tui.tools.tool import ToolContext

INTERVAL_SECONDS = 30
CHECKS_A_DAY = 86400 // INTERVAL_SECONDS
MOST_MEGABYTES = 20
NOISE = 1.25
"""How much more than on the first day a cost may be."""
TIMED_CHECKS = 50
SESSION = "year"
COSTS = {
    "opening.ms": "Opening the session",
    "restoring.ms": "Restoring its waiting run",
    "commit.ms": "A commit",
    "check.cpu_ms": "A check, host CPU",
}


class RacingClock:
    """A sleep until the next check ends at once, as far as `horizon`. Any other sleep, such as a deadline, lasts."""

    def __init__(self, now: float = 1_800_000_000.0) -> None:
        self.horizon = self._now = now
        self.at_horizon = asyncio.Event()
        self._moved = asyncio.Event()

    def now(self) -> float:
        return self._now

    def race(self, seconds: float) -> None:
        self.horizon += seconds
        self.at_horizon.clear()
        self._moved.set()
        self._moved = asyncio.Event()

    async def sleep_until(self, moment: float) -> None:
        while moment > min(self._now + INTERVAL_SECONDS, self.horizon):
            if moment <= self._now + INTERVAL_SECONDS:
                self.at_horizon.set()
            await self._moved.wait()
        self._now = max(self._now, moment)


class Year:
    def __init__(self, folder: Path, *, checks_a_day: int, output_bytes: int) -> None:
        self.home = Home.at(folder / "home")
        self.checks = 0
        """How often the command has run. The first time is not by the schedule."""
        self._folder = folder
        self.checks_a_day = checks_a_day
        self._output_bytes = output_bytes
        self._clock = RacingClock()
        self._tools = {**ALL_TOOLS, "process.run": replace(ALL_TOOLS["process.run"], act=self._command)}

    async def _command(self, context: ToolContext, input: Json) -> Json:
        await context.note({"group": 1 << 22, "started": self._clock.now(), "mark": os.urandom(8).hex()})
        day, self.checks = self.checks // self.checks_a_day, self.checks + 1
        lines = "".join(f" M src/file{number:05}.py\n" for number in range(self._output_bytes // 20))
        return {"exit": 0, "output": f"{lines}?? day{day}.txt\n"}

    async def begin(self) -> None:
        await self._start_host()
        settings = Settings(str(self._folder), "watcher", grants=("process.run", "runtime.schedule.create"))
        async with self._window(commands.Open(settings, SESSION, create=True, chat=True)) as window:
            await window.client.request(commands.Send(SESSION, f"git status --short every {INTERVAL_SECONDS}s"))
            await window.until(lambda: window.state.schedules and not window.state.runs)

    async def copy(self, folder: Path) -> "Year":
        """The same home at the same time, with a host of its own."""
        await self.host.close()
        other = Year(folder, checks_a_day=self.checks_a_day, output_bytes=self._output_bytes)
        shutil.copytree(self.home.data, other.home.data)
        other.checks, other._clock = self.checks, RacingClock(self._clock.now())
        for year in (self, other):
            await year._start_host()
            await year.host.restore()
        return other

    async def check(self, times: int) -> Figures:
        """What one check costs."""
        with _timed() as spent:
            self._clock.race(times * INTERVAL_SECONDS)
            await self._clock.at_horizon.wait()
        return {name: total / times for name, total in spent.items()}

    async def live_a_day(self) -> Figures:
        """The day's last check finds the change, and the watcher's question is left open."""
        cost = await self.check(self.checks_a_day)
        async with self._window() as window:
            await window.until(lambda: window.state.requests and window.stalled)
        return cost

    async def answer(self) -> None:
        async with self._window() as window:
            (request,) = window.state.requests
            await window.client.request(commands.Answer(SESSION, request, "keep"))
            await window.until(lambda: not window.state.runs)

    async def restart(self) -> dict[str, Figures]:
        """Start the host again, and time what comes first."""
        await self.host.close()
        async with AsyncExitStack() as stack:
            with _timed() as opening:
                await self._start_host()
                window = await stack.enter_async_context(self._window())
            with _timed() as restoring:
                await self.host.restore()
                await window.until(lambda: window.stalled)
            with _timed() as commit:
                await window.client.request(commands.Rename(SESSION, "A year"))
        return {"opening": opening, "restoring": restoring, "commit": commit}

    async def stored(self) -> Figures:
        """`mb` is the size on the disk, with the write-ahead log. `pages_mb` is without it."""
        counts = {"events": 0, "whole_checks": 0, "pruned_checks": 0}
        async for event in History(self.host.services.database, SESSION).since(1):
            counts["events"] += 1
            counts["whole_checks"] += isinstance(event, events.RunStarted) and bool(event.schedule)
            counts["pruned_checks"] += event.count if isinstance(event, events.Pruned) else 0
        if (accounted := counts["whole_checks"] + counts["pruned_checks"]) != self.checks - 1:
            raise Unfinished(f"the journal accounts for {accounted} checks, and {self.checks - 1} were made")
        pages = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        ((size,),) = await self.host.services.database.read(pages)
        return {"mb": self.megabytes(), "pages_mb": size / 1e6, **counts}

    def megabytes(self) -> float:
        return sum(file.stat().st_size for file in self.home.data.glob(f"{self.home.database.name}*")) / 1e6

    async def _start_host(self) -> None:
        self.host = await Host.open(self.home, hosted=True, tools=self._tools, clock=self._clock)

    @asynccontextmanager
    async def _window(self, opening: commands.Open | None = None) -> AsyncIterator[Follower]:
        window = Follower(LocalClient(self.host), lambda frame: None)
        try:
            await window.open(opening or commands.Open(session=SESSION))
            yield window
        finally:
            await window.close()


@contextmanager
def _timed() -> Iterator[Figures]:
    spent: Figures = {}
    began, cpu = time.perf_counter(), time.process_time()
    yield spent
    spent |= {"ms": 1000 * (time.perf_counter() - began), "cpu_ms": 1000 * (time.process_time() - cpu)}


async def live(year: Year, days: int, rounds: int, results: Results) -> None:
    years, largest = {}, 0.0
    await year.begin()
    try:
        for day in range(1, days + 1):
            cost = await year.live_a_day()
            largest = max(largest, year.megabytes())
            print(f"Day {day}: {year.megabytes():.2f} MB, {cost['ms']:.2f} ms a check", file=sys.stderr)
            if day in (1, days):
                results.add("database", f"day {day}", await year.stored() | {"largest_mb": largest})
                years[f"day {day}"] = year if day == days else await year.copy(year.home.data.with_name("first"))
            if day < days:
                await year.answer()
        print(f"{year.checks - 1:,} checks.\n")
        await compare(years, rounds, results)
    finally:
        for one in {year, *years.values()}:
            await one.host.close()


async def compare(years: dict[str, Year], rounds: int, results: Results) -> None:
    """Time the homes in turns. Each has its question open."""
    for column, year in [*years.items()] * rounds:
        for name, figures in (await year.restart()).items():
            results.add(name, column, figures)
    for year in years.values():
        await year.answer()
    for column, year in [*years.items()] * rounds:
        # These must all come before the next day's change.
        results.add("check", column, await year.check(min(TIMED_CHECKS, (year.checks_a_day - 1) // rounds)))


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.year", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--checks-a-day", type=int, default=CHECKS_A_DAY, help="fewer make a day shorter")
    parser.add_argument("--output-bytes", type=int, default=200, help="of the watched command")
    parser.add_argument("--rounds", type=int, default=25, help="of timing the first and the last day")
    parser.add_argument("--json", type=Path, default=RESULTS / "year.json")
    options = parser.parse_args()
    if options.days < 1 or not 0 < options.rounds < options.checks_a_day:
        parser.error("give at least one day and one round, and more checks a day than rounds")
    if hasattr(os, "sched_setaffinity"):
        # The host, its database threads and its worker take turns, and waking another core costs more than it gives.
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    gc.freeze()  # As the background host does.
    results, first, last = Results(options.json), "day 1", f"day {options.days}"
    with TemporaryDirectory() as folder:
        variables = environment(Path(folder))
        os.environ.clear()
        os.environ.update(variables)
        year = Year(Path(folder), checks_a_day=options.checks_a_day, output_bytes=options.output_bytes)
        try:
            asyncio.run(live(year, options.days, options.rounds, results))
        except Unfinished as error:
            results.fail("The year", error)
    results.print_medians(list(dict.fromkeys([first, last])))
    results.bound("The database at its largest, MB", ("database.largest_mb", last), MOST_MEGABYTES)
    for figure, title in COSTS.items():
        results.compare(f"{title} on {last}, ms", (figure, last), [(figure, first)], NOISE)
    return results.finish()


if __name__ == "__main__":
    sys.exit(main())
