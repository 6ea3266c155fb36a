"""What lies outside Berry in a simulation: the disk, the model and a bank.

Each write to the database is noted, and each act outside is stamped with how many writes had been committed by then.
A crash is a prefix of those writes, together with all that could have happened outside before the next commit.
"""

import asyncio
import re
from dataclasses import dataclass, field

from berry_tui.models.connection import ModelFailure, ModelInfo, Reply
from berry_tui.protocol.values import ToolCall
from berry_tui.runtime.talking.summaries import SUMMARY_INSTRUCTIONS
from berry_tui.tools.tool import Access, Tool
from tests.simulation.minds import digest


@dataclass
class World:
    writes: list = field(default_factory=list)
    acts: list = field(default_factory=list)
    """(writes committed, what, which)."""
    boundaries: list = field(default_factory=list)
    """The lengths of `writes` at which a commit can end: the store keeps together only what one callback queues."""
    committed: int = 0

    def crashed_at(self, boundary):
        return World(self.writes[:boundary], [act for act in self.acts if act[0] <= boundary], committed=boundary)

    def note(self, what, which):
        self.acts.append((self.committed, what, which))

    def noted(self, what):
        return [which for _, kind, which in self.acts if kind == what]

    def take_over(self, database):
        """Note all that is written from now on."""
        write, writer = database.write, None

        def part():
            nonlocal writer
            writer = None

        def committed(count):
            self.committed = count

        def noting(*change):
            nonlocal writer
            if writer != [asyncio.current_task()]:
                writer = [asyncio.current_task()]
                asyncio.get_running_loop().call_soon(part)
                self.boundaries.append(0)
            self.writes.append(change)
            self.boundaries[-1] = count = len(self.writes)
            database.after_commit(lambda: committed(count))
            write(*change)

        database.write = noting

    def bank(self):
        async def pay(context, payee):
            self.note("paid", payee)
            await asyncio.sleep(0)
            return "paid"

        async def access(context, payee):
            account = payee.split()[0]
            return Access(asks=account.startswith("permitted"), subject=account, summary=f"pay {account}")

        return Tool(name="web.pay", description="Pay.", input=None, act=pay, access=access, effect="outside")


class Model:
    """The pool, the catalog and the connection in one. Its reply is a function of the request."""

    info = ModelInfo(provider="simulated", id="mind", context=2000, supported_parameters=("effort",))

    def __init__(self, composition, world):
        self._minds = composition.minds
        self._world = world

    def catalog(self, *arguments, **options):
        return self

    async def current(self):
        return self

    async def select(self, need):
        return self

    async def close(self):
        pass

    async def complete(self, request, on_delta):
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
            return Reply(text=thought, opaque=fingerprint)
        calls = tuple(ToolCall(f"{digest(fingerprint)}{slot}", *call) for slot, call in enumerate(thought))
        return Reply(calls=calls, opaque=fingerprint)

    def _think(self, request):
        if request.instructions == SUMMARY_INSTRUCTIONS:
            return " ".join(re.findall(r"round-\d", repr(request.messages)))
        return self._minds[request.routine](request.messages)
