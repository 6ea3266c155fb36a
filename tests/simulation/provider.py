"""The simulated model provider. A reply is a function of its request, and costs the same as any other."""

import asyncio
import re
from typing import NamedTuple

from berry_tui.base.environment import Environment
from berry_tui.models.connection import ModelFailure, ModelInfo, Reply
from berry_tui.protocol.values import ToolCall, Usage
from berry_tui.runtime.talking.summariser import SUMMARY_INSTRUCTIONS, SUMMARY_REQUEST
from tests.simulation.minds import digest, results_in

KEY = "SIMULATED_API_KEY"
PRICE = 1 / 64
"""In dollars. Sums of it are exact."""
NAMED_SECONDS = 45
"""How long the provider asks Berry to wait, when it does."""
WINDOWS = (2000, 1500, 8000)
CHANGING = "changing"
"""The id of a model whose window may be another after each crash."""
MEMORABLE = r"round-\d|\b[a-z_]+_\d+\b"
"""What a summary keeps: the rounds of a long conversation, and the names of steps."""


class Outage(NamedTuple):
    """A routine's first request, or its `later` one, fails so many times."""

    code: str
    tries: int
    later: bool = False


class Provider:
    """It stands in for the host's pool of models."""

    def __init__(self, composition, world, window):
        self.composition = composition
        self.world = world
        self.window = window

    def catalog(self, config, variables, *, missing, **options):
        return _Model(self, Environment(variables, missing=missing))

    async def close(self):
        pass


class _Model:
    """The catalog and the connection in one."""

    def __init__(self, provider, environment, model="mind"):
        context = provider.window if model == CHANGING else WINDOWS[0]
        self.info = ModelInfo(provider="simulated", id=model, context=context, supported_parameters=("effort",))
        self._provider = provider
        self._composition = provider.composition
        self._world = provider.world
        self._environment = environment

    async def current(self):
        return await self.select(None)

    async def select(self, need):
        self._environment.require([KEY])
        return _Model(self._provider, self._environment, need.id) if need and need.id else self

    async def complete(self, request, on_delta):
        self._world.note("key", self._environment.variables.get(KEY))
        await self._refuse_if_down(request)
        fingerprint = f"{request.routine}-{digest(repr(request.messages))}"
        self._world.note("asked", fingerprint)
        await asyncio.sleep(0)
        try:
            thought = self._think(request)
        except ModelFailure as failure:
            on_delta("Half a", "")
            failure.opaque = fingerprint
            raise
        if isinstance(thought, str):
            on_delta(thought, "")
            return Reply(text=thought, usage=Usage(cost=PRICE), opaque=fingerprint)
        calls = tuple(ToolCall(f"{digest(fingerprint)}{slot}", *call) for slot, call in enumerate(thought))
        return Reply(calls=calls, usage=Usage(cost=PRICE), opaque=fingerprint)

    async def _refuse_if_down(self, request):
        world, name = self._world, request.routine
        outage, refused = self._composition.outages.get(name), world.noted("refused").count(name)
        if outage and refused < outage.tries and outage.later == bool(results_in(request.messages)):
            world.note("refused", name)
            world.note("asked", f"{name}-refused-{refused}")
            await asyncio.sleep(0)
            raise ModelFailure(
                outage.code,
                "Not now.",
                retryable=outage.code != "no_credit",
                retry_after=NAMED_SECONDS if outage.code == "rate_limited" else None,
                usage=Usage(cost=PRICE if outage.code == "connection" else None),
            )

    def _think(self, request):
        if request.instructions == SUMMARY_INSTRUCTIONS or SUMMARY_REQUEST in repr(request.messages[-1]):
            return " ".join(sorted(set(re.findall(MEMORABLE, repr(request.messages)))))
        return self._composition.minds[request.routine](request.messages)
