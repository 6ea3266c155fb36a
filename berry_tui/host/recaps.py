"""Who has a session in view, and what they missed while nobody had."""

import asyncio
from collections.abc import Iterable

from berry_tui.host.watching import Peer
from berry_tui.protocol.frames import Recap
from berry_tui.protocol.state import SessionState
from berry_tui.runtime.services import Services
from berry_tui.runtime.session import Session
from berry_tui.store.history import History
from berry_tui.store.listing import missed

BRIEF_ABSENCE_SECONDS = 120
"""A person who comes back from another window sooner than this gets no recap."""
NAMED_FILES = 5


def look_away(session: Session, peers: Iterable[Peer]) -> None:
    if not session.journal.closed and not any(peer.session is session and peer.reading for peer in peers):
        session.journal.listing.watch(False)


async def refocus(services: Services, peer: Peer, peers: Iterable[Peer]) -> None:
    if session := peer.session:
        look_away(session, peers)
        await come_back(services, session, peer, tells_after=BRIEF_ABSENCE_SECONDS)


async def come_back(services: Services, session: Session, peer: Peer, *, tells_after: float | None) -> None:
    """Mark the session as read. The peer gets a recap if the session has been unread for `tells_after` seconds."""
    listing = session.journal.listing
    if listing.watched or not peer.reading:
        return
    recap = None
    if session.state.seq:
        await services.database.flush()
        recap = await missed(services.database, session.id)
    if peer.session is not session or not peer.reading or session.journal.closed:
        return
    listing.watch(True)
    if recap:
        listing.mark_seen()
        if tells_after is not None and services.clock.now() - recap.at >= tells_after:
            await add_details(services, session.state, recap)
            if peer.session is session:
                peer.send(recap)


async def add_details(services: Services, state: SessionState, recap: Recap) -> None:
    history = History(services.database, state.id)
    recap.fault = state.gist.fault if recap.failures else ""
    if await history.latest(1, "seq > ? AND kind = 'acting'", recap.after):
        from berry_tui.protocol.review import summary
        from berry_tui.runtime.commands.reviewing import Reviewer

        reviewer = await Reviewer(services.tracking, history, state).load()
        if files := await asyncio.to_thread(reviewer.files_since, recap.after + 1):
            recap.changes, recap.files = summary(files), [file.path for file in files[: NAMED_FILES + 1]]
