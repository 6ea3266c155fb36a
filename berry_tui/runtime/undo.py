"""Taking back the file changes that a session's journal holds. Its files, not a record, say what is undone already."""

import asyncio

import msgspec

from berry_tui.protocol.events import Acting, Noted
from berry_tui.runtime.session import Session
from berry_tui.runtime.shell import tell_idle_agent
from berry_tui.store.history import field
from berry_tui.tools.reversal import Change, Reversal, take_back


async def undo(session: Session, since: int) -> list[str]:
    """What became of each file, in reverse order of their first changes."""
    await session.flush()
    files: dict[bytes, list[Reversal]] = {}
    async for event in session.history.since(since, f"kind = 'acting' AND {field('note.change')} IS NOT NULL"):
        assert isinstance(event, Acting)
        change = msgspec.convert(event.note["change"], Change)
        files.setdefault(change.path, []).append(Reversal(change, event.replaced))
    # The file that was changed first may be the one that a folder was made for, so it goes last.
    outcomes = [await asyncio.to_thread(take_back, reversals) for reversals in reversed(files.values())]
    if done := " ".join(line for touched, line in outcomes if touched):
        session.record(Noted(f"Undid edits. {done}", code="undone", shown=True), synced=True)
        if not session.state.main_run:  # A busy agent is refused its next stale edit.
            tell_idle_agent(session, "runtime", f"The person undid your edits. {done}")
    return [line for _, line in outcomes]
