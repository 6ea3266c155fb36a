"""Living a composition through, from nothing or from a crash."""

from collections import Counter
from dataclasses import dataclass
from random import Random
from types import SimpleNamespace

from berry_tui.base.home import Home
from berry_tui.host.host import Host
from berry_tui.runtime.clock import SystemClock
from berry_tui.scripts.sandbox import Sandbox
from berry_tui.store.database import Database
from berry_tui.store.history import History
from tests.simulation import checks
from tests.simulation.person import Person
from tests.simulation.world import Model, World
from tests.support.harness import Berry

CRASHES_AGAIN = 0.3
"""How many recoveries are crashed in their turn."""
GRANTS = ("runtime.schedule.*", "process.start")


@dataclass
class Life:
    world: World
    session: str
    result: Counter


async def simulate(composition, folder, *, stride=1):
    """Crash a composition at every `stride`th boundary, and return how many crashes that made."""
    stage, random, crashes = _Stage(composition, folder), Random(composition.seed), 0
    points = []
    try:
        whole = await stage.live(World())
        for boundary in whole.world.boundaries[composition.seed % stride :: stride]:
            life, points = whole, [boundary]
            while True:
                life = await stage.live(life.world.crashed_at(points[-1]), life)
                crashes += 1
                if not life.world.boundaries or random.random() > CRASHES_AGAIN:
                    break
                points.append(random.choice(life.world.boundaries[:6]))
    except Exception as error:
        error.add_note(f"Seed {composition.seed}, crashed after these many writes: {points}")
        raise
    finally:
        await stage.sandbox.close()
    return crashes


class _Stage:
    def __init__(self, composition, folder):
        self.sandbox, self._sources = Sandbox(), None
        """These are kept across hosts, only to save starting workers and reading routines."""
        self._composition = composition
        self._berry = Berry(Home.at(folder / "home"), folder / "work")
        self._berry.workspace.mkdir()
        self._berry.routines(**composition.routines)

    async def live(self, world, before=None):
        berry, composition, session = self._berry, self._composition, before.session if before else ""
        survived = await self._put_back(world, session)
        checks.check_accepted(survived, world)
        asked_before = len(world.noted("asked"))
        await self._open_host(world)
        try:
            await berry.open(session, chat=composition.chat, agent="desk", grants=GRANTS, limits=composition.limits)
            person = Person(berry, world)
            await (person.converse(composition.messages) if composition.chat else person.run())
            life = Life(world, berry.session, checks.result_of(berry, composition))
            checks.check_requests(berry, survived, world.noted("asked")[asked_before:])
            checks.check_effects(berry, survived, world)
            checks.check_mail(berry, composition)
            checks.check_result(life.result, (before or life).result)
            checks.check_no_run_failed(berry)
            checks.check_processes(berry)
            checks.check_schedules(berry)
            await checks.check_journal(berry)
            return life
        finally:
            await berry.stop()

    async def _put_back(self, world, session):
        """Make a database of the writes that survived, and give its events."""
        home = self._berry.home
        for path in home.folder().glob("berry.db*"):
            path.unlink()
        database = await Database.open(home.database)
        try:
            for change in world.writes:
                database.write(*change)
            await database.flush()
            return [event async for event in History(database, session).since(1)]
        finally:
            await database.close()

    async def _open_host(self, world):
        berry = self._berry
        # With any clock but the system's own, a host in this process fires schedules.
        clock = SimpleNamespace(now=SystemClock.now, sleep_until=SystemClock().sleep_until)
        host = berry.host = await Host.open(berry.home, tools=berry.tools | {"web.pay": world.bank()}, clock=clock)
        model = host.services.models = Model(self._composition, world)
        host.services.sandbox = SimpleNamespace(open=self.sandbox.open, close=model.close)
        host.services.sources = self._sources = self._sources or host.services.sources
        world.take_over(host.services.database)
