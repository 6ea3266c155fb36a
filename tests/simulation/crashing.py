"""Living a composition through, from nothing or from a crash, and what must hold afterwards."""

from collections import Counter
from dataclasses import dataclass
from random import Random
from types import SimpleNamespace

from berry_tui.base.home import Home
from berry_tui.host.host import Host
from berry_tui.protocol import commands, events
from berry_tui.protocol.state import SessionState
from berry_tui.runtime.services import SystemClock
from berry_tui.scripts.sandbox import Sandbox
from berry_tui.store.database import Database
from berry_tui.store.history import History
from tests.simulation.compositions import Composition
from tests.simulation.world import Model, World
from tests.support.harness import Berry

CRASHES_AGAIN = 0.3
"""How many recoveries are crashed in their turn."""


@dataclass
class Life:
    world: World
    session: str
    result: str


async def simulate(seed, folder, *, kinds=None, stride=1):
    """Crash one composition at every `stride`th boundary, and return how many crashes that made."""
    stage, random, crashes = _Stage(Composition(seed, kinds), folder), Random(seed), 0
    points = []
    try:
        whole = await stage.live(World())
        for boundary in whole.world.boundaries[seed % stride :: stride]:
            life, points = whole, [boundary]
            while True:
                life = await stage.live(life.world.crashed_at(points[-1]), life)
                crashes += 1
                if not life.world.boundaries or random.random() > CRASHES_AGAIN:
                    break
                points.append(random.choice(life.world.boundaries[:6]))
    except Exception as error:
        error.add_note(f"Seed {seed}, crashed after these many writes: {points}")
        raise
    finally:
        await stage.sandbox.close()
    return crashes


class _Stage:
    def __init__(self, composition, folder):
        self.composition = composition
        self.sandbox = Sandbox()
        """Kept across hosts only to save starting workers."""
        self._berry = Berry(Home.at(folder / "home"), folder / "work")
        self._berry.routines(**composition.routines)

    async def live(self, world, before=None):
        berry = self._berry
        for path in berry.home.data.glob("berry.db*"):
            path.unlink()
        berry.home.folder()
        database = await Database.open(berry.home.database)
        await world.put_back(database)
        survived = [event async for event in History(database, before.session if before else "").since(1)]
        await database.close()
        # With any clock but the system's own, a host in this process fires schedules.
        clock = SimpleNamespace(now=SystemClock.now, sleep_until=SystemClock().sleep_until)
        host = berry.host = await Host.open(berry.home, tools=berry.tools | {"web.pay": world.bank()}, clock=clock)
        model = host.services.models = Model(self.composition, world)
        host.services.sandbox = SimpleNamespace(open=self.sandbox.open, close=model.close)
        try:
            world.take_over(host.services.database)
            asked_before = len(world.noted("asked"))
            await berry.chat("desk", session=before.session if before else "", grants=("runtime.schedule.*",))
            await self._be_the_person(world)
            life = Life(world, berry.session, berry.said[-1])
            errors = [event.error for event in berry.events(events.Ended) if "." not in event.call and event.error]
            assert all(error.code == "interrupted" for error in errors), errors
            assert life.result == (before or life).result, f"The result is {life.result}, not {before.result}"
            self._check_messages()
            _check_requests(berry, survived, world.noted("asked")[asked_before:])
            _check_effects(berry, survived, world)
            _check_schedules(berry)
            await _check_state(berry)
            return life
        finally:
            await berry.stop()

    async def _be_the_person(self, world):
        """Sends all but the last message at once, answers every question, and never repeats what was accepted."""
        berry, messages = self._berry, self.composition.messages

        def idle():
            return not (berry.state.busy or berry.state.mail or berry.state.requests)

        for number, message in enumerate(messages):
            if message not in world.noted("sent"):
                if message == messages[-1] or message.startswith("interrupted"):
                    await self._answer_until(idle, world)
                await berry.send(message, key=message, queued=number % 2 == 1)
                world.note("sent", message)
        await self._answer_until(lambda: idle() and not (berry.state.runs or berry.state.schedules), world)

    async def _answer_until(self, done, world):
        berry = self._berry
        while not done():
            await berry.until(lambda: done() or berry.state.requests)
            for request in list(berry.state.requests.values()):
                assert request.prompt not in world.noted("answered"), f"{request.prompt} was asked again"
                await self._reply_to(request)
                world.note("answered", request.prompt)

    async def _reply_to(self, request):
        berry = self._berry
        if request.prompt.startswith("cancelled"):
            await berry.do(commands.Cancel, events.parent_of(request.call))
        elif request.prompt.startswith("interrupted"):
            await berry.do(commands.Interrupt)
        else:
            await berry.do(commands.Answer, request.call, f"yes to {request.prompt}")
        await berry.until(lambda: request.call not in berry.state.requests)

    def _check_messages(self):
        berry = self._berry
        posted = berry.events(events.Posted)
        assert [event.content for event in posted] == self.composition.messages, "A message was lost or repeated"
        completions = berry.events(events.Ended, task=True)
        taken = Counter(event.mail for event in berry.events(events.RunStarted | events.Read))
        assert all(taken[event.seq] == 1 for event in posted + completions), "Mail was not read exactly once"


def _check_requests(berry, survived, sent):
    recorded = {event.opaque for event in survived if isinstance(event, events.Replied)}
    assert not recorded & set(sent), "A request with a recorded reply was sent again"
    assert len(sent) == len(set(sent)), "A request was sent twice"
    assert len(sent) == sum(isinstance(event, events.Asked) for event in berry.journal[len(survived) :])


def _check_effects(berry, survived, world):
    begun = {event.call for event in survived if isinstance(event, events.Acting)}
    in_flight = begun - {event.call for event in survived if isinstance(event, events.Ended) and not event.error}
    unknown = set(berry.state.unknown)
    assert unknown == in_flight, f"Unknown outcomes are {unknown}, but in flight were {in_flight}"
    paid = Counter(world.noted("paid"))
    for started in berry.events(events.Started, name="web.pay"):
        allowed = (0, 1) if started.call in unknown else (1,)
        assert paid[started.input] in allowed, f"{started.input} was paid {paid[started.input]} times"


def _check_schedules(berry):
    created = [event.schedule.id for event in berry.events(events.Scheduled, created=True)]
    assert len(created) == len(berry.events(events.Started, name="runtime.schedule.create")), "One was made twice"
    fired = [event.schedule for event in berry.events(events.RunStarted, source="timer")]
    assert sorted(fired) == sorted(created), "A schedule did not fire exactly once"


async def _check_state(berry):
    fresh, history = SessionState(berry.session), History(berry.host.services.database, berry.session)
    async for event in history.since(1):
        fresh.apply(event)
    assert fresh == berry.state == await history.state(), "The state is not the fold of the journal"
    assert not (fresh.work or fresh.streams or fresh.requests or fresh.mail), "Something was left open"
