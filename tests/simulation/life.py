"""What is known of one life of a composition once it has ended, for the checks to look at."""

from collections import Counter
from dataclasses import dataclass, field

from berry_tui.protocol.events import Emitted, Ended, Replied, Started
from berry_tui.protocol.state import SessionState
from berry_tui.store.history import History
from berry_tui.store.listing import list_sessions
from tests.simulation.compositions import Composition
from tests.simulation.disk import Disk
from tests.simulation.window import SESSION
from tests.simulation.world import World


@dataclass
class Life:
    composition: Composition
    world: World
    disk: Disk
    """It holds this life's database only until the next begins."""
    survived: list
    """The events that the crash before it left."""
    asked_before: int
    """How many model requests had been sent by then."""
    journal: list = field(default_factory=list)
    """All the session's events, including those that have been pruned."""
    stored: dict = field(default_factory=dict)
    """For each listed session, the events that the database holds."""
    seen: SessionState | None = None
    """The state as the person's window has it."""
    opened: SessionState | None = None
    """The state as the next host would open it."""

    async def read_back(self, database, window):
        await database.flush()
        for info in await list_sessions(database, folder="", limit=-1):
            self.stored[info.id] = [event async for event in History(database, info.id).since(1)]
        self.opened = await History(database, SESSION).state()
        self.journal = self.world.journal(SESSION)
        window.catch_up()
        self.seen = window.state

    def events(self, kind, **fields):
        found = [event for event in self.journal if isinstance(event, kind)]
        for name, value in fields.items():
            found = [event for event in found if getattr(event, name) == value]
        return found

    @property
    def payments(self):
        """Whom each call set out to pay."""
        calls = (event for event in self.events(Started) if event.name.startswith(("web.pay", "mcp.bank.pay")))
        return {event.call: event.input if isinstance(event.input, str) else event.input["to"] for event in calls}

    @property
    def last_words(self):
        said = [event for event in self.events(Emitted | Replied, name="desk") if getattr(event, event.BULK)]
        return getattr(said[-1], said[-1].BULK) if said else ""

    @property
    def result(self):
        """The agent's last words, how each step ended, and whom it set out to pay."""
        ends = (event for event in self.events(Ended) if event.name in self.composition.steps)
        steps = [f"{event.name}: {event.error.code if event.error else event.value}" for event in ends]
        return Counter([f"desk: {self.last_words}", *steps, *(f"pay {payee}" for payee in self.payments.values())])
