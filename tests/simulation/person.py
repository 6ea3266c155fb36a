"""The person in a simulation, who never repeats what Berry has accepted, before a crash or after it."""

from contextlib import suppress

from berry_tui.base.failure import Failure
from berry_tui.protocol import commands
from berry_tui.protocol.events import Posted, RunStarted, parent_of


class Person:
    def __init__(self, berry, world):
        self._berry = berry
        self._world = world

    async def converse(self, messages):
        """Send all but the last at once, and attend to the session until its work is done."""
        berry, world = self._berry, self._world
        for number, message in enumerate(messages):
            if message not in world.noted("sent"):
                if message == messages[-1] or message.startswith("interrupted"):
                    await self._attend_until(self._idle)
                await berry.send(message, key=message, queued=number % 2 == 1)
                world.note("sent", message)
                await berry.event(Posted, content=message)
        await self._attend_until(self._finished)

    async def run(self):
        """Start the one run, or resume what a crash left of it."""
        berry = self._berry
        if not berry.events(RunStarted):
            await berry.do(commands.Start, "desk", "go")
        elif berry.state.runs:
            await berry.do(commands.Resume)
        await self._attend_until(self._finished)

    def _finished(self):
        return self._idle() and not (self._berry.state.runs or self._berry.state.schedules)

    def _idle(self):
        state = self._berry.state
        return not (state.busy or state.mail or state.requests or self._unpressed())

    def _questions(self):
        return [one for one in self._berry.state.requests.values() if not one.prompt.startswith("expiring")]

    def _unpressed(self):
        return [one for one in self._berry.state.surfaces.values() if one.surface not in self._world.noted("pressed")]

    async def _attend_until(self, done):
        while not done():
            await self._berry.until(lambda: done() or self._questions() or self._unpressed())
            for published in self._unpressed():
                name = published.surface
                await self._berry.do(commands.Press, name, published.version, "root", key=f"press {name}")
                self._world.note("pressed", name)
            for request in self._questions()[:1]:
                await self._reply_to(request)

    async def _reply_to(self, request):
        berry, prompt = self._berry, request.prompt
        if request.reason == "limit":
            with suppress(Failure):  # What waited at the limit may have been cancelled meanwhile.
                await berry.do(commands.Answer, request.call, "continue")
        else:
            assert prompt not in self._world.noted("answered"), f"An answer was lost: {prompt} was asked again"
            await self._answer(request)
            self._world.note("answered", prompt)
        await berry.until(lambda: berry.state.requests.get(request.call) != request)

    async def _answer(self, request):
        berry, prompt = self._berry, request.prompt
        if request.reason == "permission":
            await berry.do(commands.Answer, request.call, prompt.removesuffix("?").rpartition("-")[2])
        elif prompt.startswith("cancelled"):
            await berry.do(commands.Cancel, parent_of(request.call))
        elif prompt.startswith("interrupted"):
            await berry.do(commands.Interrupt)
            # In a run that is being restored, the question stays until the interrupt reaches its step.
            await berry.until(lambda: request.call not in berry.state.requests)
        else:
            await berry.do(commands.Answer, request.call, f"yes to {prompt}")
