"""The person in a simulation, who never repeats what Berry has accepted, before a crash or after it.

What they do about a question follows from the kind of step that asks it, which is the start of its prompt.
"""

from contextlib import contextmanager
from functools import partial

from msgspec.structs import replace

from berry_tui.base.failure import Failure
from berry_tui.protocol import commands
from berry_tui.protocol.events import Answered, Purpose, Read, RunStarted, parent_of
from berry_tui.runtime.limits.allowance import account_of
from tests.simulation.senders import Sender
from tests.simulation.turns import TURNS
from tests.simulation.window import SESSION, Window

_WHOLE_TURNS = tuple(kind.__name__ for kind in TURNS)


@contextmanager
def _unless_too_late(*codes):
    try:
        yield
    except Failure as failure:
        if failure.code not in codes:
            raise


class Person:
    def __init__(self, host, clock, surroundings, opening):
        self.window = None
        self._host = host
        self._clock = clock
        self._surroundings = surroundings
        self._world = surroundings.world
        self._opening = opening
        self._brought_secrets = False

    @property
    def _state(self):
        return self.window.state

    def _recorded(self, kind):
        return [event for event in self._world.journal(SESSION) if isinstance(event, kind)]

    async def arrive(self, *, again=False, secrets=True):
        """Start the host from a shell that may lack the session's `secrets`. Connecting `again` changes nothing."""
        self.window = Window(self._host, self._surroundings.shell(secrets=secrets))
        self._clock.on_sleep = self.window.stirred.set
        if self._host.services.hosted:
            await self.window.request(commands.Status())
            await self._host.restore()
        else:
            await self._mend()  # A command in the foreground does not start while the file is broken.
        if not again:
            self._hurry()
        await self.window.open(replace(self._opening, again=again))

    def _hurry(self):
        """Note that they are about to do something which lets Berry try again at once."""
        self._world.note("hurried", self._clock.now())

    async def converse(self, messages):
        """Send all but the last at once, and attend to the session until its work is done."""
        for number, message in enumerate(messages):
            if message not in self._world.noted("sent"):
                if message == messages[-1] or message.startswith(_WHOLE_TURNS):
                    await self._attend_until(self._idle)
                if message.startswith("compacted"):
                    await self._compact()
                if self._state.runs:
                    await self._bring_secrets()  # A first request that they watch would fail, and not wait.
                self._hurry()
                await self.window.do(commands.Send, message, key=message, queued=number % 2 == 1)
                self._world.note("sent", message)
        await self._attend_until(self._finished)

    async def run(self):
        """Start the one run, or resume what a crash left of it."""
        if not self._recorded(RunStarted):
            await self.window.do(commands.Start, "desk", "go")
        elif self._state.runs:
            with _unless_too_late("usage"):  # The run may be an occurrence that has ended meanwhile.
                await self.window.do(commands.Resume)
        await self._attend_until(self._finished)

    def _finished(self):
        state = self._state
        return self._idle() and not state.runs and all(one.status == "paused" for one in state.schedules.values())

    def _idle(self):
        state = self._state
        is_due = state.mail and not state.held  # After an interrupt, mail waits for their next message.
        return not (state.busy or is_due or state.requests or self._unpressed() or self._unrewound())

    def _unpressed(self):
        return [one for one in self._state.surfaces.values() if one.surface not in self._world.noted("pressed")]

    def _unrewound(self):
        return [name for name in self._world.noted("rewinding") if name not in self._world.noted("rewound")]

    async def _attend_until(self, done):
        while not done():
            await self.window.wait(lambda: done() or self._chore())
            if not done():
                await self._chore()()

    def _chore(self):
        """The next thing to do, if there is one. Time passes last, and not while it could hide a missed wake-up."""
        waits = {delay.problem.code for delay in self._state.delays.values()}
        for name in self._unrewound():
            return partial(self._rewind, name)
        for published in self._unpressed():
            return partial(self._press, published)
        for request in self._state.requests.values():
            if not request.prompt.startswith("expiring"):
                return partial(self._reply_to, request)
        if "config" in waits and self._surroundings.broken:
            return self._mend
        if "missing_secret" in waits and not self._brought_secrets:
            return self._bring_secrets
        if sending := Sender(self._host, self._world, self.window).chore():
            return sending
        is_held = waits & {"missing_secret", "allowance"} or ("prepare" in waits and self._is_forbidding())
        return self._pass_time if self._clock.ahead and not is_held else None

    def _is_forbidding(self):
        return any("forbidden" in rule for rule in self._surroundings.denied)

    async def _pass_time(self):
        await self._host.services.database.flush()
        self.window.catch_up()
        if self._chore() == self._pass_time:
            self._clock.jump()
            self._world.note("time", self._clock.now())

    async def _mend(self):
        self._surroundings.edit_config("mended")

    async def _bring_secrets(self):
        if not self._brought_secrets:
            self._brought_secrets = True
            self._hurry()
            async with Window(self._host, self._surroundings.other_shell()) as other:
                await other.request(commands.Status())

    async def _reopen(self, name):
        self._world.note("moved", name)
        self._hurry()
        async with Window(self._host, self._surroundings.shell()) as other:
            await other.open(self._opening)

    async def _press(self, published):
        name = published.surface
        await self.window.do(commands.Press, name, published.version, "root", key=f"press {name}")
        self._world.note("pressed", name)

    async def _compact(self):
        await self._bring_secrets()
        while not any(run.purpose is Purpose.COMPACTION for run in self._recorded(RunStarted)):
            await self._attend_until(self._idle)
            with _unless_too_late("busy"):  # The end of a process may have woken the agent.
                await self.window.do(commands.Compact)

    async def _rewind(self, name):
        """After a crash they ask again, since Berry has not said that it is done."""
        (message,) = (one for one in self._recorded(RunStarted | Read) if one.shown and getattr(one, one.BULK) == name)
        self._world.note("copy", (await self.window.do(commands.Rewind, message.seq, unsure=True)).session)
        self._world.note("rewound", name)

    async def _reply_to(self, request):
        prompt = request.prompt
        if prompt.startswith("rewound"):
            self._world.note("rewinding", prompt)
            return
        if request.reason == "limit":
            await self._answer_at_limit(request)
        else:
            assert prompt not in self._world.noted("answered"), f"An answer was lost: {prompt} was asked again"
            await self._answer(request)
            self._world.note("answered", prompt)
        await self.window.wait(lambda: self._state.requests.get(request.call) != request)

    async def _answer_at_limit(self, request):
        """An allowance is renewed once."""
        value = "continue"
        if account_of(request.call):
            self._hurry()
            if any((one.call, one.value) == (request.call, value) for one in self._recorded(Answered)):
                value = "stop"
        with _unless_too_late("usage"):  # What waited at the limit may have been cancelled meanwhile.
            await self.window.do(commands.Answer, request.call, value)

    async def _answer(self, request):
        window, prompt = self.window, request.prompt
        if request.reason == "permission":
            await window.do(commands.Answer, request.call, prompt.removesuffix("?").rpartition("-")[2])
        elif prompt.startswith("cancelled"):
            await window.do(commands.Cancel, parent_of(request.call))
        elif prompt.startswith("interrupted"):
            await window.do(commands.Interrupt)
            # In a run that is being restored, the question stays until the interrupt reaches its step.
            await window.wait(lambda: request.call not in self._state.requests)
        else:
            await self._do_as_asked(*prompt.split(maxsplit=2))
            await window.do(commands.Answer, request.call, f"yes to {prompt}")

    async def _do_as_asked(self, name, edit="", rule=""):
        if edit:
            self._surroundings.edit_config(edit, rule)
        if name.startswith("broken"):
            self._surroundings.edit_config("broke")
        elif name.startswith("reopened"):
            await self._reopen(name)
        elif name.startswith("forked") and name not in self._world.noted("forked"):
            self._world.note("copy", await self.window.do(commands.Fork))
            self._world.note("forked", name)
