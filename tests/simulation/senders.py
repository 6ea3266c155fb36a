"""The kinds of step that make a trigger, and the world that then sends to it.

A sender repeats a delivery until it is acknowledged, as real ones do. It hands deliveries to the host as the webhook
server does, and has a watch look as the file watcher does, since neither runs on a simulated clock.
"""

import asyncio
import json
import os
from functools import partial
from unittest.mock import patch

from berry_tui.host.triggers import watch
from berry_tui.protocol import commands
from berry_tui.protocol.events import Posted, RunStarted
from tests.simulation.leaves import PAY
from tests.simulation.surroundings import drop
from tests.simulation.window import SESSION
from tests.support.harness import js

SENT = ("first", "second", "third")


def _hook(name):
    """Not the step's own name, which a summary would keep or not, by when the deliveries came."""
    return name.replace("_", "-")


def _triggering(plan, name, **trigger):
    create = f"await tools['runtime.trigger.create']({json.dumps({**trigger, 'key': name})}); return 'waiting';"
    plan.routines[name] = js(create, "runtime.trigger.create", *filter(None, [trigger.get("entry")]))
    if entry := trigger.get("entry"):
        plan.routines[entry] = js(f"{PAY} return pay('{name} ' + (input.body ?? input.paths));", "web.pay")
    plan.starts[entry or f"webhook {_hook(name)}"] = len(SENT) if entry else 0


def webhook(plan, name):
    _triggering(plan, name, webhook=_hook(name), secret="hook", entry=f"{name}_due")


def woken(plan, name):
    """Its deliveries are messages, which the desk passes over."""
    _triggering(plan, name, webhook=_hook(name), secret="hook", session="current")


def watched(plan, name):
    _triggering(plan, name, files=f"drop/{name}/*", entry=f"{name}_due")


TRIGGERS = [webhook, woken, watched]


def handled(journal, name):
    """What has reached the work of a step's trigger, in order."""
    origins = f"webhook {_hook(name)}", f"files drop/{name}/*"
    events = (one for one in journal if isinstance(one, Posted) or (isinstance(one, RunStarted) and one.schedule))
    inputs = [getattr(one, one.BULK) for one in events if one.origin in origins]
    return [one["body"] if "body" in one else ",".join(map(os.path.basename, one["paths"])) for one in inputs]


class Sender:
    def __init__(self, host, world, window):
        self._host = host
        self._world = world
        self._window = window

    def chore(self):
        for schedule in [one for one in self._window.state.schedules.values() if one.trigger]:
            done = handled(self._world.journal(SESSION), schedule.key)
            unsent = [one for one in SENT if f"{schedule.key} {one}" not in self._world.noted("delivered")]
            if schedule.trigger.webhook and unsent:
                return partial(self._call, schedule, unsent[0])
            if len(done) >= len(SENT) and not schedule.running:
                return partial(self._window.do, commands.ChangeSchedule, schedule.id, "delete")
            if schedule.trigger.files and not schedule.running:
                return partial(self._write, schedule, SENT[len(done)])
        return None

    async def _standing(self, schedule):
        await self._host.triggers.current()
        return self._host.triggers.standing[schedule.trigger.queue]

    async def _call(self, schedule, body):
        """Each comes together with a repeat of the first."""
        accept = partial(self._host.triggers.intake.accept, await self._standing(schedule))
        await asyncio.gather(*(accept({"body": one, "headers": {}}, one) for one in (body, SENT[0])))
        self._world.note("delivered", f"{schedule.key} {body}")

    async def _write(self, schedule, name):
        standing, triggers = await self._standing(schedule), self._host.triggers
        looking = watch.Watch(self._host.services, self._host._owned, triggers._pumps, standing, 0)
        if (path := f"drop/{schedule.key}/{name}") not in self._world.noted("dropped"):
            self._world.note("dropped", path)
            drop(looking.root / name)
        with patch.object(watch, "QUIET_SECONDS", 0):
            await looking.look()
        self._window.catch_up()
