"""The conversations of a session's residents, kept in memory from one run to the next."""

from berry_tui.protocol.events import Event
from berry_tui.runtime.ledger import Ledger
from berry_tui.runtime.talking.conversation import Conversation


class Conversations:
    def __init__(self, journal: Ledger) -> None:
        self._journal = journal
        self._kept: dict[str, Conversation] = {}

    async def of(self, thread: str, *, before: int) -> Conversation:
        if thread not in self._kept:
            self._kept[thread] = await self.stored(thread, before=before)
        return self._kept[thread]

    async def stored(self, thread: str, *, before: int) -> Conversation:
        """Read a resident's conversation from the journal, from its last summary up to the event `before`."""
        await self._journal.flush()
        conversation = Conversation(thread)
        for event in await self._journal.history.thread(thread, before):
            conversation.apply(event)
        return conversation

    def extend(self, event: Event) -> None:
        """Add an event that another run has recorded, such as a summary, to the conversation in memory."""
        if event.thread in self._kept:
            self._kept[event.thread].apply(event)

    def forget(self) -> None:
        self._kept.clear()
