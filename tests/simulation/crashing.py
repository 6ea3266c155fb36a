"""Living a composition through, from nothing or from a crash."""

import asyncio
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from berry_tui.base.home import Home
from berry_tui.host.host import Host
from berry_tui.protocol.commands import Open
from berry_tui.protocol.values import Settings
from berry_tui.runtime.builtin.mcp import WithMcp
from berry_tui.runtime.builtin.registry import ALL_TOOLS
from berry_tui.runtime.services import Services
from berry_tui.scripts.interpreters import Interpreters
from berry_tui.tools.mcp.servers import Servers
from tests.simulation import checks, neighbour, store_checks
from tests.simulation.clock import BEGINNING, Clock
from tests.simulation.disk import IN_MEMORY, Disk
from tests.simulation.life import Life
from tests.simulation.person import Person
from tests.simulation.provider import WINDOWS, Provider
from tests.simulation.surroundings import Surroundings
from tests.simulation.window import SESSION
from tests.simulation.world import World
from tests.support.harness import write_routines

CRASHES_AGAIN = 0.3
"""How many recoveries are crashed in their turn."""
GRANTS = ("runtime.schedule.*", "runtime.trigger.create", "process.start", "mcp.bank.*", "files.write")
GRANTS += ("runtime.session.send",)
ARRIVALS = ({}, {"again": True}, {"again": True, "secrets": False}, {"again": True, "secrets": False})
"""The ways in which the person comes back to a background host that has restarted."""
PATIENCE_SECONDS = 60


async def simulate(composition, *, stride=1):
    """Crash a composition at every `stride`th boundary, last first, and return how many crashes that made."""
    random, crashes, points = Random(composition.seed), 0, []
    with TemporaryDirectory(dir=IN_MEMORY) as folder:
        stage = _Stage(composition, Path(folder).resolve())
        try:
            whole = await stage.live(World(), random)
            checks.check_pruned_at_all(whole)
            for boundary in reversed(whole.world.boundaries[composition.seed % stride :: stride]):
                for world in whole.world.crashes_at(boundary):
                    random, points = Random(f"{composition.seed} {boundary} {len(world.acts)}"), [boundary]
                    while True:
                        await stage.live(world, random, whole)
                        crashes += 1
                        if not world.boundaries or random.random() > CRASHES_AGAIN:
                            break
                        points.append(random.choice(world.boundaries[:6]))
                        world = random.choice(world.crashes_at(points[-1]))
        except Exception as error:
            last = "\n".join(repr(event)[:300] for event in stage.surroundings.world.journal(SESSION)[-12:])
            error.add_note(f"Seed {composition.seed}, crashed after these many writes: {points}. It ends:\n{last}")
            raise
        finally:
            await stage.close()
    return crashes


class _KeptInterpreters(Interpreters):
    async def close(self):
        pass


class _KeptServers(Servers):
    async def close(self):
        pass


class _Stage:
    def __init__(self, composition, folder):
        self._composition = composition
        self._home, workspace, source = Home.at(folder / "home"), folder / "work", folder / "routines"
        self._home.folder()
        workspace.mkdir()
        write_routines(source, composition.routines)
        settings = Settings(
            folder=str(workspace), paths=(str(source),), agent="desk", grants=GRANTS, limits=composition.limits
        )
        self._opening = Open(settings, SESSION, create=True, chat=composition.chat)
        self.surroundings = Surroundings(composition, self._home, workspace)
        self._tools = WithMcp(ALL_TOOLS | self.surroundings.tools())
        self._disk = Disk(self._home.database)
        self._interpreters, self._servers, self._sources = _KeptInterpreters(), _KeptServers(self._home), None
        """These are kept across hosts, only to save starting processes and reading routines."""

    async def close(self):
        await asyncio.gather(Interpreters.close(self._interpreters), Servers.close(self._servers))
        self._disk.close()
        self.surroundings.close()

    async def live(self, world, random, uncrashed=None):
        composition, survived = self._composition, world.journal(SESSION)
        life = Life(composition, world, self._disk, survived, asked_before=len(world.noted("asked")))
        checks.check_accepted(life)
        self.surroundings.put_back(world)
        clock = Clock(max([BEGINNING, *world.noted("time"), *(event.at for event in survived[-1:])]))
        host = self._open_host(world, clock, random)
        person = Person(host, clock, self.surroundings, self._opening)
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                await person.arrive(**random.choice(ARRIVALS) if composition.hosted and survived else {})
                if has_neighbour := neighbour.NEIGHBOUR in composition.routines:
                    await neighbour.start(person.window, world, self._opening.settings)
                await (person.converse(composition.messages) if composition.chat else person.run())
                if has_neighbour:
                    await neighbour.check(host, world)
                await life.read_back(host.services.database, person.window)
        finally:
            await host.close()
            if person.window:
                await person.window.close()
        self.surroundings.look_around()
        for check in (*store_checks.CHECKS, *checks.CHECKS):
            check(life)
        checks.check_result(life, uncrashed or life)
        return life

    def _open_host(self, world, clock, random):
        composition, database = self._composition, self._disk.open(world.writes, Random(random.random()))
        world.take_over(database, self.surroundings.look_around)
        models = Provider(composition, world, random.choice(WINDOWS) if world.writes else WINDOWS[0])
        services = Services(self._home, database, models, self._interpreters, self._tools, clock, composition.hosted)
        services.mcp = self._servers
        services.sources = self._sources = self._sources or services.sources
        return Host(services)
