"""The conversations of a session's residents, kept in memory from one run to the next."""

from berry_tui.protocol.events import Summarised, run_of
from berry_tui.runtime.ledger import Ledger
from berry_tui.runtime.talking.conversation import Conversation


class Conversations:
    def __init__(self, journal: Ledger) -> None:
        self._journal = journal
        self._kept: dict[str, Conversation] = {}

    async def of(self, thread: str, *, before: int, run: str) -> Conversation:
        if thread not in self._kept:
            conversation = self._kept[thread] = await self.stored(thread, before=before)
            # A restored call goes through its own steps again, and /compact may have come between them.
            await self._journal.flush()
            async for summary in self._journal.history.since(before, "thread = ? AND kind = 'summarised'", thread):
                if isinstance(summary, Summarised) and run_of(summary.call) != run:
                    conversation.expect(summary)
            return conversation
        return self._kept[thread]

    async def stored(self, thread: str, *, before: int) -> Conversation:
        """Read a resident's conversation from the journal, from its last summary up to the event `before`."""
        await self._journal.flush()
        conversation = Conversation(thread)
        for event in await self._journal.history.thread(thread, before):
            conversation.apply(event)
        return conversation

    def extend(self, summary: Summarised) -> None:
        """Add a summary that another run has made to the conversation in memory."""
        if summary.thread in self._kept:
            self._kept[summary.thread].expect(summary)

    def forget(self) -> None:
        self._kept.clear()
